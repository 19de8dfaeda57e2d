#!/bin/sh
# A static program cannot load libraries: it must say so, and do without them.
. "${srcdir:-.}/t/support/tap.sh"

cat > "$scratch/program.c" <<'END'
#include <ops.h>
#include <stdio.h>

int main(void)
{
    float a[] = {1, 2, 3, 4}, out[4];
    ops_context ctx;
    const ops_tensor matrix = ops_matrix(a, OPS_F32, 2, 2);
    if (ops_open(&ctx, NULL) || ops_linear(&ctx, ops_matrix(out, OPS_F32, 2, 2), matrix, matrix, ops_none(), 0))
        printf("error: %s\n", ops_last_error());
    else
        printf("result: %g, %s\n", out[3], ops_handle_describe(ctx.handle));
}
END

is_built() {
    grep -q "^#define $1 " config.h
}

# link NAME FLAGS...: with the libraries that pkg-config would name.
link() {
    output=$scratch/$1
    shift
    ${CC:-cc} $CFLAGS $LDFLAGS "$@" -I"$srcdir/include" -o "$output" "$scratch/program.c" .libs/libops.a \
        $(sed -n 's/^Libs.private://p' ops.pc)
}

# prints PATTERN COMMAND...
prints() {
    pattern=$1
    shift
    env OPS_DEVICE=cpu OPS_VENDOR= OPS_THREADS= "$@" > "$scratch/printed" && cat "$scratch/printed" &&
        grep -q "$pattern" "$scratch/printed"
}

does_without_libraries() {
    link static "$1" && prints '^result: 22' OPS_ISA=generic "$scratch/static" || return
    if is_built OPENBLAS_OPENED; then
        prints "^error: .*$refusal" OPS_VENDOR=always "$scratch/static" || return
    elif is_built OPENBLAS_LINKED; then
        prints '^result: 22, .*, OpenBLAS' OPS_VENDOR=always "$scratch/static" || return
    fi
    ! is_built HAVE_CUDA || prints "^result: 22, .*not the GPU: .*$refusal" OPS_DEVICE=auto "$scratch/static"
}

# Run in this way, a dynamic program has no interpreter in the kernel's eyes.
is_not_taken_for_static() {
    link dynamic && loader=$(readelf -l "$scratch/dynamic" | sed -n 's/.*interpreter: \(.*\)]/\1/p') &&
        prints '^result: 22, .*, OpenBLAS' OPS_VENDOR=always "$loader" "$scratch/dynamic"
}

# The second is musl's wording.
refusal='\(statically linked program cannot load\|Dynamic loading not supported\)'
echo 'int main(void) { return 0; }' > "$scratch/empty.c"
for flag in -static -static-pie; do
    if [ -f .libs/libops.a ] && ${CC:-cc} $CFLAGS $LDFLAGS $flag -o "$scratch/empty" "$scratch/empty.c" 2> /dev/null &&
        "$scratch/empty"; then
        check "a program linked with $flag gives a result or an error" does_without_libraries $flag
    else
        skip "a program linked with $flag" "this build cannot make one"
    fi
done
if [ -f .libs/libops.a ] && is_built OPENBLAS_OPENED; then
    check "a program that is run through the loader can load libraries" is_not_taken_for_static
fi
plan
