AC_PREREQ([2.69])
AC_INIT([libops], [0.1.0])
AC_CONFIG_SRCDIR([include/ops.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
OPS_IEEE
AC_USE_SYSTEM_EXTENSIONS
AC_ARG_VAR([WARNING_CFLAGS], [more warnings for the library alone, such as -Wconversion -Werror])
AC_PROG_AWK
AC_PROG_SED
AM_PROG_AR
# The static library can go into a shared one of its user.
LT_INIT([pic-only])
LT_LIB_M

OPS_THREADS
OPS_ARM_LINUX
OPS_NEWLIB
OPS_DOUBLE
OPS_BLOCK_TYPES
OPS_OPERATORS
OPS_SIMD
OPS_OPENBLAS
OPS_CUDA
OPS_DLOPEN
OPS_FILE
OPS_BENCH
OPS_TOOLS

AC_CONFIG_FILES([Makefile ops.pc ops-file.pc])
AC_OUTPUT

cat <<END

libops $PACKAGE_VERSION
  prefix        $prefix
  kernel sets   $ops_kernel_sets
  block types  $ops_block_types
  operators    $ops_families
  threads       $enable_threads
  double        $enable_double
  OpenBLAS      $ops_openblas_summary
  CUDA          $ops_cuda_summary
  model files   $ops_file_summary

END
