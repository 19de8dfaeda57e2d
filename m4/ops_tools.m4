# What is built beside the library: opstool, and the examples and tests that need other people's headers.

# After the macros whose summaries opstool repeats.
AC_DEFUN([OPS_TOOLS], [
AC_ARG_ENABLE([opstool],
  [AS_HELP_STRING([--disable-opstool], [leave opstool out, as --disable-threads and --disable-double do])],
  [], [enable_opstool=auto])
ops_opstool=yes
AS_IF([test "$enable_opstool" = no || test "$enable_threads" = no || test "$enable_double" = no], [ops_opstool=no])
AS_IF([test "$enable_opstool" = yes && test $ops_opstool = no],
  [AC_MSG_ERROR([opstool needs threads and double])])
AM_CONDITIONAL([WITH_OPSTOOL], [test $ops_opstool = yes])
AC_DEFINE_UNQUOTED([BUILT_KERNEL_SETS], ["$ops_kernel_sets"], [For opstool info.])
AC_DEFINE_UNQUOTED([BUILT_OPENBLAS], ["$ops_openblas_summary"], [For opstool info.])
ops_built_cuda=${ops_cuda_summary@%:@"$NVCC, "}
AC_DEFINE_UNQUOTED([BUILT_CUDA], ["$ops_built_cuda"], [For opstool info.])
ops_left_out=
for ops_name in $ops_all_families; do
  AS_CASE([$ops_families], [*" $ops_name "*], [], [ops_left_out="$ops_left_out $ops_name"])
done
AC_DEFINE_UNQUOTED([LEFT_OUT_OPERATORS], ["$ops_left_out"], [For opstool info.])

AC_CHECK_HEADERS([dlpack/dlpack.h])

OPS_EXAMPLE([RESNET], [cJSON, libexif and stb], [-lcjson -lexif -lstb], [#include <libexif/exif-data.h>
#include <stb/stb_image.h>])
OPS_EXAMPLE([LLM], [cJSON, PCRE2 and utf8proc], [-lcjson -lpcre2-8 -lutf8proc], [#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>])
OPS_EXAMPLE([EMBED], [cJSON and utf8proc], [-lcjson -lutf8proc], [#include <utf8proc.h>])
])

# OPS_EXAMPLE(NAME, LIBRARIES IN WORDS, LINKER FLAGS, INCLUDES): sets NAME_LIBS and the conditional WITH_NAME.
# Each example reads safetensors, so this comes after OPS_FILE.
AC_DEFUN([OPS_EXAMPLE], [
AC_SUBST([$1_LIBS], ["$3 $LIBM"])
AC_MSG_CHECKING([for $2, which examples/m4_tolower([$1]) needs])
ops_saved_LIBS=$LIBS
LIBS="$$1_LIBS $LIBS"
ops_found=no
AS_IF([test $ops_safetensors = yes], [AC_LINK_IFELSE([AC_LANG_PROGRAM([[$4]])], [ops_found=yes])])
LIBS=$ops_saved_LIBS
AC_MSG_RESULT([$ops_found])
AM_CONDITIONAL([WITH_$1], [test $ops_found = yes])
])
