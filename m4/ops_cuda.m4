# CUDA: nvcc for the kernels, and the toolkit's headers for the host code. Nothing is linked.
# Sets ops_cuda to yes or no, and ops_cuda_summary.

# Turns ops_cuda_arch into nvcc's flags: machine code for each entry, and PTX for the newest.
AC_DEFUN([OPS_CUDA_GENCODE], [
CUDA_GENCODE=
ops_newest=0
ops_cuda_targets=
for ops_arch in `echo "$ops_cuda_arch" | tr ',;' '  '`; do
  ops_arch=${ops_arch#sm_}
  AS_CASE([$ops_arch],
    [7[[5-9]]|[[89]][[0-9]]|[[1-9]][[0-9]][[0-9]]], [],
    [AC_MSG_ERROR([--with-cuda-arch has '$ops_arch'; it takes numbers from 75 up, such as 75,87,90])])
  CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_$ops_arch,code=sm_$ops_arch"
  ops_cuda_targets="$ops_cuda_targets sm_$ops_arch"
  AS_IF([test $ops_arch -gt $ops_newest], [ops_newest=$ops_arch])
done
AS_IF([test $ops_newest = 0], [AC_MSG_ERROR([--with-cuda-arch names no architecture])])
# No later GPU can be fitted to an Orin, and with CUDA 12 the PTX is over half of the library.
ops_cuda_later=
AS_IF([test "$ops_cuda_targets" != " sm_87"],
  [CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_$ops_newest,code=compute_$ops_newest"
   ops_cuda_later=" and later"])
])

# The driver takes half a minute to compile PTX, so a GPU here that is newer than the default list joins it.
AC_DEFUN([OPS_CUDA_LOCAL_GPUS], [
for ops_arch in `nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
                 $SED -n 's/^ *\([[0-9]][[0-9]]*\)\.\([[0-9]]\) *$/\1\2/p' | sort -nu`; do
  AS_IF([test $ops_arch -le ${ops_cuda_arch@%:@@%:@*,}], [],
    [$NVCC --list-gpu-code 2>/dev/null | grep "^sm_$ops_arch\$" >/dev/null],
    [ops_cuda_arch=$ops_cuda_arch,$ops_arch],
    [AC_MSG_WARN([this toolkit cannot build for this machine's sm_$ops_arch, so the driver will compile PTX for it])])
done
])

# Sets ops_cuda_missing to what stands in the way, if anything does.
AC_DEFUN([OPS_CUDA_PROBE], [
AS_CASE([$with_cuda],
  [auto|yes], [ops_cuda_path=$PATH$PATH_SEPARATOR${CUDA_HOME:-/usr/local/cuda}/bin],
  [ops_cuda_path=$with_cuda/bin])
AC_PATH_PROG([NVCC], [nvcc], [], [$ops_cuda_path])
AS_IF([test -n "$NVCC" && test -z "${with_cuda_arch+given}" && test "$cross_compiling" != yes],
  [OPS_CUDA_LOCAL_GPUS])
OPS_CUDA_GENCODE
AS_IF([test -z "$NVCC"], [ops_cuda_missing="nvcc was not found"], [
  AC_MSG_CHECKING([whether $NVCC builds kernels for$ops_cuda_targets])
  cat >conftest.cu <<_END
#include <cuda_bf16.h>
static_assert(__CUDACC_VER_MAJOR__ >= 12, "libops needs CUDA 12 or later");
_END
  AS_IF([$NVCC -std=c++17 -fatbin $CUDA_GENCODE $NVCCFLAGS -o conftest.fatbin conftest.cu >&AS_MESSAGE_LOG_FD 2>&1],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     ops_cuda_missing="nvcc is older than 12.0 or cannot build for$ops_cuda_targets; see config.log"])
  # The smallest fatbins need a driver for CUDA 12.4, which only CUDA 13 and later are sure to have.
  AS_CASE([`$NVCC --version`], [*"release 12."*], [], [CUDA_COMPRESSION=-compress-mode=size])
  # nvcc knows where its toolkit is, however that was laid out. A system's own folders need no flag.
  ops_cuda_include=`$NVCC --dryrun -fatbin conftest.cu 2>&1 | $SED -n 's/^.. INCLUDES="-I\([[^"]]*\)".*/\1/p'`
  rm -f conftest.cu conftest.fatbin])

AS_IF([test -z "$ops_cuda_missing"], [
  AS_IF([test -n "$ops_cuda_include"], [
    CUDA_CPPFLAGS="-isystem $ops_cuda_include"
    CUDA_LIBDIR=`cd "$ops_cuda_include/.." && pwd`/lib
    CUDA_LDFLAGS="-L$CUDA_LIBDIR -R$CUDA_LIBDIR"])
  ops_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
  AC_CHECK_HEADER([cuda.h], [], [ops_cuda_missing="cuda.h was not found"])
  AC_CHECK_HEADER([cublasLt.h], [], [ops_cuda_missing="cublasLt.h was not found"])
  CPPFLAGS=$ops_saved_CPPFLAGS])
])

AC_DEFUN([OPS_CUDA], [
AC_ARG_VAR([NVCC], [CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [CUDA compiler flags])
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
    [build the CUDA backend, with the toolkit in DIR @<:@default: if nvcc is found@:>@])],
  [], [with_cuda=auto])
AC_ARG_WITH([cuda-arch],
  [AS_HELP_STRING([--with-cuda-arch=LIST],
    [GPU architectures to build for; later ones use the newest's PTX
     @<:@default: 75,80,87,90, and any newer one in this machine@:>@])],
  [ops_cuda_arch=$withval
   AS_IF([test "$with_cuda" = auto], [with_cuda=yes])],
  [ops_cuda_arch=75,80,87,90])

ops_cuda_missing=
AS_IF([test "$with_cuda" = no], [ops_cuda_missing="not asked for"],
  [test "$with_cuda" = auto && test "$cross_compiling" = yes], [ops_cuda_missing=cross-compiling],
  [OPS_CUDA_PROBE
   AS_IF([test -n "$ops_cuda_missing" && test "$with_cuda" != auto],
     [AC_MSG_ERROR([CUDA was asked for, but $ops_cuda_missing])])])

AS_IF([test -z "$ops_cuda_missing"],
  [ops_cuda=yes
   ops_cuda_summary="$NVCC, for$ops_cuda_targets$ops_cuda_later"
   AC_DEFINE([HAVE_CUDA], [1], [Define to build the CUDA backend.])],
  [ops_cuda=no
   ops_cuda_summary="no ($ops_cuda_missing)"])
AC_SUBST([CUDA_COMPRESSION])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_GENCODE])
AC_SUBST([CUDA_LDFLAGS])
AC_SUBST([CUDA_LIBDIR])
AM_CONDITIONAL([WITH_CUDA], [test "$ops_cuda" = yes])
])
