#!/bin/sh
# opstool's output and exit statuses. Nothing here depends on a time.
. "${srcdir:-.}/t/support/tap.sh"
unset OPS_DEVICE OPS_VENDOR OPS_ISA OPS_THREADS OPS_TEST_TARGET OPS_TEST_REQUIRE_CUDA
opstool=tools/opstool
samples=$srcdir/t/file/samples

# gives STATUS PATTERN COMMAND...
gives() {
    wanted=$1 pattern=$2
    shift 2
    "$@" > "$scratch/printed" 2>&1
    status=$?
    cat "$scratch/printed"
    [ $status = "$wanted" ] && grep -q -e "$pattern" "$scratch/printed"
}

every_operator_is_checked() {
    gives 0 '^1\.\.[1-9]' $opstool check --seed 7 && ! grep '^not ok' "$scratch/printed" || return
    for name in linear 'linear map' gemm gemv 'batch k scale' 'batch k scale plus' 'batch k minus scale' map add copy pack \
        reduce softmax 'log softmax' 'rms norm' 'layer norm' 'top k' rope gather scatter attention conv pool; do
        grep -q "^ok [0-9]* - $name \[cpu generic\]$" "$scratch/printed" || return
    done
}

the_suite_is_one_table() {
    gives 0 '^| token, bf16 .*% | cpu/' $opstool bench --suite --device cpu --threads 1 &&
        [ "$(grep -c '^|' "$scratch/printed")" = 17 ] && ! grep failed "$scratch/printed"
}

every_operator_is_timed() {
    for op in gemm,2x5x7 gemv,5x7 batch_k_scale,2x3 batch_k_scale_plus,2x3x4 batch_k_minus_scale,2x3 add,9 copy,2x9 \
        reduce,9x40 softmax,9x8x40 log_softmax,40 rms_norm,9x40 layer_norm,9x40 top_k,9x40x3 rope,9x8x6 gather,9x70 \
        scatter,9x70 attention,2x4x2x7x9x8 conv,2x3x9x8x5x3 pool,2x5x9x8x2; do
        gives 0 "^$op,f16,[f16]*,own kernels,[0-9.]*,cpu/" \
            $opstool bench --device cpu --threads 1 --csv --type F16 --op "${op%,*}" "${op#*,}" || return
    done
}

every_option_is_in_the_manual() {
    for option in $($opstool --help | grep -o -e '--[a-z-]*'); do
        sed 's/\\-/-/g' "$srcdir/man/opstool.1" | grep -q -e "$option" || { echo "$option"; return 1; }
    done
}

# for_expressions STATUS PATTERN [VARIABLE=VALUE]
# Each expression magnifies an error: by a slope, a step, a pole, a cancellation or an overflow.
for_expressions() {
    bench="env $3 $opstool bench --device cpu --threads 1"
    for expression in 'tanh(x0)' 'floor(x0) * x1' '1 / x0' 'sin(exp(x0))' 'log(1 - sigmoid(x0))'; do
        gives "$1" "$2" $bench --op linear_map --expr "$expression" --weights q8_0 --fast-math 4x64x4096 || return
    done
    for expression in '(x0 + 1e6) - 1e6' 'exp(99 * x0) / exp(98 * x0)'; do
        gives "$1" "$2" $bench --op map --expr "$expression" 4x64 || return
    done
}

every_type_passes_an_expression() {
    for types in '--weights q4_0 --fast-math' '--weights i8 --fast-math' '--type bf16' '--type f64'; do
        $opstool bench --device cpu --threads 1 --op linear_map --expr 'sin(x0) / x0' $types 3x40x1056 || return
    done
}

# Spoils the first moderate f32 that a contender hands in.
build_spoiler() {
    [ -f .libs/libops.so ] && ${CC:-cc} -shared -fPIC -I"$srcdir/include" -o "$scratch/spoiler.so" -xc - << 'END'
#include <ops.h>
#include <string.h>

ops_status ops_download(const ops_context *ctx, void *to, const void *from, size_t size)
{
    float *const values = memcpy(to, from, size);
    for (size_t i = 0; i < size / sizeof *values; i++)
        if (values[i] > -2 && values[i] < 2) {
            values[i] += 9;
            break;
        }
    return OPS_OK;
}
END
}

inspect_lists_a_file() {
    LC_ALL=C $opstool inspect "$samples/small.gguf" | tr -s ' ' | cut -c -75 > "$scratch/printed" &&
        diff - "$scratch/printed" << 'END'
keys: 15
 general.architecture "sample"
 i8 -128
 u8 255
 i16 -32768
 u16 65535
 i32 -2147483648
 u32 4294967295
 i64 -9223372036854775808
 u64 1.844674e+19
 f32 -0.25
 f64 0.1
 flag 1
 nested [[...], [...]]
 numbers [-3, -2, -1, 0, 1, 2, ...] (20 values)
 words ["caf\xc3\xa9", "", "\x1b[2J\x0a\x00\xc2\x9b", "\xc3\xa9\xc3\xa9\xc3
tensors: 4
 matrix f32 [2, 3]
 blocks q8_0 [2, 64]
 lacking tq2_0 [1, 256]
 halves f16 [2, 1, 8]
END
}

every_command_reports_a_full_disk() {
    for command in "inspect $samples/small.gguf" info --version 'bench --help' 'check --only reference' \
        'bench --device cpu --op add 8'; do
        gives 1 'cannot write' sh -c "$opstool $command > /dev/full" || return
    done
}

check "info says what is picked" gives 0 'device  *cpu: generic' env OPS_DEVICE=cpu OPS_ISA=generic $opstool info
check "info says why not" gives 0 'GPU  *no: .' env CUDA_VISIBLE_DEVICES= $opstool info
check "check covers every operator" every_operator_is_checked
check "check of a missing GPU fails" gives 1 '^not ok.*cuda' \
    env CUDA_VISIBLE_DEVICES= $opstool check --require-cuda --only reference
check "check of an absent backend says why" gives 3 'cuda.* SKIP .' env CUDA_VISIBLE_DEVICES= $opstool check --only cuda
check "check of nothing is no success" gives 3 'no backend' $opstool check --only sparc
check "bench prints a table" gives 0 '^own kernels packed .*% *cpu/' \
    $opstool bench --device cpu --op linear_map --expr 'gelu(x0) + x2' --weights bf16 3,40,64
if [ -z "${OPS_TEST_SAMPLE:-}" ]; then
    check "the suite is one table" the_suite_is_one_table
else
    skip "the suite is one table" "its layers are too large for a sample"
fi
check "the suite takes no shape" gives 2 'only --device and --threads' $opstool bench --suite 1x8x8
check "bench takes every operator" every_operator_is_timed
check "bench takes a causal prompt on a cold cache" gives 0 '^attention .* f32 on f16, causal, cold' \
    $opstool bench --device cpu --threads 1 --op attention --weights f16 --causal --cold 2x4x2x200x200x32
check "bench takes a strided depthwise layer" gives 0 '^own kernels packed .*/depthwise' \
    $opstool bench --device cpu --threads 1 --op conv --stride 2 --group-size 1 --channels-first 2x20x9x9x40x3
check "bench takes a layer with fast math" gives 0 '^own kernels packed .*/winograd' \
    $opstool bench --device cpu --threads 1 --op conv --fast-math 1x16x9x9x20x3
check "bench gathers from blocks" gives 0 '^own kernels  *[0-9]' \
    $opstool bench --device cpu --threads 1 --op gather --weights q8_0 9x96
check "bench accepts right results of any expression" for_expressions 0 '^own kernels  *[0-9]'
check "bench accepts an expression in any type" every_type_passes_an_expression
if build_spoiler 2> /dev/null; then
    check "bench refuses one wrong output of any expression" \
        for_expressions 1 'differs from the oracle' LD_PRELOAD="$scratch/spoiler.so"
else
    skip "bench refuses one wrong output of any expression" "it needs a shared library and a compiler"
fi
# A shell would catch SIGCHLD again, so libtool's script is passed by.
if env --ignore-signal=CHLD true 2> /dev/null; then
    check "bench works with SIGCHLD ignored" gives 0 '^own kernels  *[0-9]' \
        ./libtool --mode=execute env --ignore-signal=CHLD $opstool bench --device cpu --op add 8
else
    skip "bench works with SIGCHLD ignored" "it needs GNU env"
fi
check "inspect lists a file" inspect_lists_a_file
if [ "$(LC_ALL=C.UTF-8 locale charmap 2> /dev/null)" = UTF-8 ]; then
    check "inspect prints UTF-8, but not its controls" gives 0 '"café", .*\\xc2\\x9b", "é*"\.\.\. (198 bytes)]$' \
        env LC_ALL=C.UTF-8 $opstool inspect "$samples/small.gguf"
else
    skip "inspect prints UTF-8, but not its controls" "there is no locale C.UTF-8"
fi
if grep -q '^#define HAVE_SAFETENSORS' config.h; then
    check "inspect follows an index" gives 0 '^  halves  *f16 \[2, 1, 8]$' $opstool inspect "$samples/shards.index.json"
else
    check "inspect says what safetensors needs" gives 2 libcjson-dev $opstool inspect "$samples/small.safetensors"
fi
check "inspect of what is no model" gives 1 'opstool.sh: it is neither' $opstool inspect "$srcdir/t/opstool.sh"
check "inspect of nothing" gives 2 'takes one file' $opstool inspect
check "lost output is a failure" every_command_reports_a_full_disk
check "bench on a missing GPU" gives 3 'ops_handle_create' env CUDA_VISIBLE_DEVICES= $opstool bench --device cuda 1x8x8
check "a bad variable" gives 2 'OPS_ISA' env OPS_ISA=mmx $opstool info
check "a bad command" gives 2 "no command 'test'" $opstool test
check "a bad option" gives 2 'no option --fast-mth' $opstool bench --fast-mth 1x8x8
check "a bad type" gives 2 'valid values are f32, f64, f16 and bf16' $opstool bench --type q8_0 1x8x8
check "a bad shape" gives 2 "'4x0x8' is not" $opstool bench 1x8x8 4x0x8
check "a short shape" gives 2 'takes MxNxK' $opstool bench 8x8
check "a shape that no memory holds" gives 2 'GB of memory' $opstool bench 9999999999x9999999999x9999999999
check "a bad expression" gives 2 'column 6' $opstool bench --op map --expr 'x0 + ' 8
check "an option that would do nothing" gives 2 'for products' $opstool bench --op add --cold 8
check "a mask that would do nothing" gives 2 'for attention' $opstool bench --op softmax --causal 8
check "a stride that would do nothing" gives 2 'for conv and pool' $opstool bench --stride 2 2x2x2
check "a stride that is no number" gives 2 "stride is 'two'" $opstool bench --op pool --stride two 1x1x4x4x2
check "channels that make no whole groups" gives 2 'channels on axis 1' $opstool bench --op conv --group-size 2 1x5x4x4x2x1
check "heads that cannot be shared" gives 2 '3 heads cannot share 2' $opstool bench --op attention 1x3x2x1x8x8
check "types that do not mix" gives 2 'f64' $opstool bench --weights f64 1x8x8
check "the manual has every option" every_option_is_in_the_manual
plan
