# OpenBLAS: opened at run time, linked, or left out. Sets ops_openblas to dlopen, link or no.

AC_DEFUN([OPS_OPENBLAS], [
AC_ARG_WITH([openblas],
  [AS_HELP_STRING([--with-openblas=dlopen|link|no],
    [how to reach OpenBLAS @<:@default: dlopen, if it is installed@:>@])],
  [], [with_openblas=auto])
AS_CASE([$with_openblas],
  [auto|yes|dlopen], [ops_openblas=dlopen],
  [link|no], [ops_openblas=$with_openblas],
  [AC_MSG_ERROR([--with-openblas is '$with_openblas'; valid values are dlopen, link and no])])

ops_openblas_summary="no (not asked for)"
AS_IF([test $ops_openblas != no], [
  AC_CHECK_LIB([openblas], [openblas_get_config], [:], [
    AS_IF([test "$with_openblas" != auto],
      [AC_MSG_ERROR([OpenBLAS was not found; install libopenblas-dev, or name its folder in LDFLAGS])])
    ops_openblas=no
    ops_openblas_summary="no (not found)"], [$LIBM])])

AS_CASE([$ops_openblas],
  [dlopen], [ops_openblas_summary="opened at run time"
             AC_DEFINE([OPENBLAS_OPENED], [1], [Define to open OpenBLAS at run time.])],
  [link], [ops_openblas_summary=linked
           LIBS="-lopenblas $LIBS"
           AC_DEFINE([OPENBLAS_LINKED], [1], [Define to link OpenBLAS.])])
AS_IF([test $ops_openblas != no],
  [AC_SEARCH_LIBS([pthread_atfork], [pthread],
    [AC_DEFINE([HAVE_PTHREAD_ATFORK], [1], [Define to keep fork and OpenBLAS apart.])])])
AM_CONDITIONAL([WITH_OPENBLAS], [test $ops_openblas != no])
AM_CONDITIONAL([WITH_OPENED_OPENBLAS], [test $ops_openblas = dlopen])
])
