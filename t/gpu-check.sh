#!/bin/sh
# Runs the tests on a GPU, where a skipped CUDA test is a failure.
#
# usage: t/gpu-check.sh [test] [memcheck] [racecheck]      (none means all three)
#
# Run it in the build folder after `make check`. The last two steps need compute-sanitizer. To test an older
# architecture's kernels, configure with that one alone: the driver then compiles their PTX for this GPU.
set -eu
export OPS_TEST_REQUIRE_CUDA=1
logs=${LOGS:-gpu-check-logs}
mkdir -p "$logs"
failed=0

# run STEP TARGETS PREFIX PROGRAM...
# Processes get the GPU in turns, so more than a few at once is slower.
run() {
    step=$1 targets=$2 prefix=$3
    shift 3
    # shellcheck disable=SC2016 # the inner shell expands these
    printf '%s\n' "$@" | OPS_TEST_TARGET=$targets xargs -n 1 -P "${JOBS:-4}" sh -c \
        '($1 "$2" || echo "not ok - exit status $?") >"$0-$(basename "$2" .t).log" 2>&1' "$logs/$step" "$prefix"
    for program; do
        log=$logs/$step-$(basename "$program" .t).log
        if grep -v '^ok.*OPS_TEST_LARGEST' "$log" | grep -Eq '^not ok|^Bail out|\[cuda.*# SKIP' || ! grep -q '^1\.\.' "$log"; then
            echo "$step $program: FAILED; see $log"
            grep -v '^ok [^#]*$' "$log" | head -n 20
            failed=1
        else
            echo "$step $program: $(grep -c '^ok' "$log") passed, $(grep -c '# SKIP' "$log") of them skipped"
        fi
    done
}

# Some tests make driver calls fail on purpose. The largest products would take minutes, and are left out.
sanitizer="compute-sanitizer --error-exitcode 1 --report-api-errors no"
kernels="t/cuda_kernels.t t/cuda_conv.t t/product.t t/quantised.t t/magnitudes.t t/map.t t/traps.t t/reproducible.t
t/integers.t t/rows.t t/indexing.t t/orders.t t/attention.t t/attention_order.t t/conv.t t/conv_order.t t/graph_conv.t t/graph_random.t t/graph_bundles.t"

[ $# -gt 0 ] || set -- test memcheck racecheck
# shellcheck disable=SC2086 # $kernels is a list
for step; do
    case $step in
    test)
        run test cuda "" t/*.t
        OPS_DEVICE=cuda examples/digits/digits || failed=1
        ;;
    memcheck)
        run memcheck cuda "env OPS_TEST_LARGEST=10000000000 $sanitizer --tool memcheck" \
            t/cuda_chains.t $kernels t/functions.t t/cuda_runtime.t
        ;;
    racecheck) run racecheck "cuda own" "env OPS_TEST_LARGEST=200000000 $sanitizer --tool racecheck" $kernels ;;
    *)
        echo "$0: '$step' is none of test, memcheck and racecheck" >&2
        exit 2
        ;;
    esac
done
[ $failed = 0 ] && echo "all passed"
