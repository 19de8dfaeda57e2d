#!/bin/sh
# Which GPU architectures configure builds for. nvidia-smi is a stand-in that names a compute capability.
. "${srcdir:-.}/t/support/tap.sh"
source=$(cd "$srcdir" && pwd)

# configure refuses a source folder that is configured itself, so it gets links to the few files that it reads.
mkdir "$scratch/bin" "$scratch/source"
ln -s "$source/build-aux" "$source/include" "$source/lib" "$source/configure" "$source"/*.in "$scratch/source"

# builds_for CAPABILITIES WANTED OPTION...
builds_for() (
    printf '#!/bin/sh\nprintf "%s"\n' "$1" > "$scratch/bin/nvidia-smi"
    chmod +x "$scratch/bin/nvidia-smi"
    wanted=$2
    shift 2
    cd "$scratch/source"
    unset with_cuda_arch
    PATH=$scratch/bin:$PATH ./configure -C --disable-dependency-tracking --with-cuda NVCC="$NVCC" "$@" > out 2>&1
    grep -E "CUDA  |WARNING" out
    grep -q "$wanted" out
)

if "$NVCC" --list-gpu-code | grep -q sm_120; then
    check "a newer GPU of this machine is added" builds_for '8.6\n12.0\n' "sm_87 sm_90 sm_120 and later"
else
    skip "a newer GPU of this machine is added" "this toolkit has none"
fi
check "one that the toolkit lacks gets a warning" builds_for '99.0\n' "WARNING.*sm_990"
check "a list that was given is kept" builds_for '12.0\n' "for sm_80 and later" --with-cuda-arch=80
plan
