# ops-file is built where files can be mapped and their numbers need no swapping. Its safetensors reader needs cJSON.
AC_DEFUN([OPS_FILE], [
AC_REQUIRE([AC_SYS_LARGEFILE])
AC_ARG_WITH([cjson],
  [AS_HELP_STRING([--without-cjson], [leave safetensors out of ops-file @<:@default: read if cJSON is found@:>@])],
  [], [with_cjson=auto])
AS_CASE([$with_cjson], [yes | no | auto], [],
  [AC_MSG_ERROR([--with-cjson is '$with_cjson'; valid values are yes, no and auto])])

AC_MSG_CHECKING([for mmap on a little-endian machine, which ops-file needs])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <sys/mman.h>
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error
#endif]], [[return madvise(mmap(0, 1, PROT_READ, MAP_PRIVATE, 0, 0), 1, MADV_DONTNEED);]])],
  [ops_file=yes], [ops_file=no])
AC_MSG_RESULT([$ops_file])

ops_safetensors=no
AS_IF([test $ops_file = yes && test "$with_cjson" != no], [
  AC_CHECK_HEADER([cjson/cJSON.h], [AC_CHECK_LIB([cjson], [cJSON_ParseWithLengthOpts], [ops_safetensors=yes])])])

ops_get_cjson="cJSON 1.7.13 or later (libcjson-dev on Debian)"
AS_IF([test $ops_file = no], [ops_file_summary="no: ops-file needs mmap and a little-endian machine"],
  [test $ops_safetensors = yes], [ops_file_summary="GGUF and safetensors"],
  [test "$with_cjson" = no], [ops_file_summary="GGUF; safetensors is left out by --without-cjson"],
  [ops_file_summary="GGUF; safetensors is left out, as it needs $ops_get_cjson"])
AS_IF([test "$with_cjson" = yes && test $ops_safetensors = no],
  [AC_MSG_ERROR([--with-cjson needs mmap and $ops_get_cjson])])

AS_IF([test $ops_file = yes], [AC_DEFINE([HAVE_OPS_FILE], [1], [Define if ops-file is built.])])
AS_IF([test $ops_safetensors = yes], [
  AC_SUBST([CJSON_LIBS], [-lcjson])
  AC_DEFINE([HAVE_SAFETENSORS], [1], [Define if ops-file reads safetensors.])])
AM_CONDITIONAL([WITH_FILE], [test $ops_file = yes])
AM_CONDITIONAL([WITH_SAFETENSORS], [test $ops_safetensors = yes])
])
