#!/bin/sh
# The small examples, which check their own results.
. "${srcdir:-.}/t/support/tap.sh"

python_example() {
    LD_LIBRARY_PATH=.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "${PYTHON:-python3}" "$srcdir/examples/python/layer.py" "$@"
}

python_runs() {
    "${PYTHON:-python3}" -c "$1" 2> /dev/null
}

has_gpu() {
    [ -x examples/cuda/graph ] && { examples/cuda/graph > /dev/null 2>&1; [ $? != 77 ]; }
}

reports_a_full_disk() {
    ! "$@" > /dev/full 2> "$scratch/error" && grep 'cannot write' "$scratch/error"
}

check "digits fails if its output is lost" reports_a_full_disk examples/digits/digits
if [ -f .libs/libops.so ] && python_runs 'import ctypes, numpy; ctypes.CDLL(".libs/libops.so")'; then
    check "ctypes on NumPy arrays" python_example
else
    skip "ctypes on NumPy arrays" "it needs NumPy, and a shared library that Python can load"
fi
if [ -f .libs/libops.so ] && has_gpu && python_runs 'import torch; assert torch.cuda.is_available()'; then
    check "ctypes on PyTorch's CUDA tensors and stream" python_example cuda
else
    skip "ctypes on PyTorch's CUDA tensors and stream" "it needs a GPU and PyTorch"
fi
if has_gpu || [ "${OPS_TEST_REQUIRE_CUDA:-}" = 1 ]; then
    check "a graph on the caller's stream and memory" examples/cuda/graph
    check "graph fails if its output is lost" reports_a_full_disk examples/cuda/graph
else
    skip "a graph on the caller's stream and memory" "it needs a GPU"
fi
plan
