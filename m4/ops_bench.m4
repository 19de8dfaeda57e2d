# What only `make bench` needs: the peers, and a compiler flag to measure this machine's own limits.

AC_DEFUN([OPS_BENCH], [
AC_ARG_WITH([peers],
  [AS_HELP_STRING([--with-peers=DIR], [a prefix that holds the oneDNN and OpenBLAS for `make bench' to race])],
  [], [with_peers=no])
AS_CASE([$with_peers], [no|yes], [],
  [PEERS_CPPFLAGS="-isystem $with_peers/include"
   PEERS_LIBS="-L$with_peers/lib -Wl,-rpath,$with_peers/lib"])

ops_saved_LIBS=$LIBS ops_saved_CPPFLAGS=$CPPFLAGS
LIBS="$PEERS_LIBS -ldnnl $LIBS" CPPFLAGS="$PEERS_CPPFLAGS $CPPFLAGS"
AC_MSG_CHECKING([for oneDNN 3, to race in benchmarks])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <dnnl.h>]], [[return dnnl_memory_desc_destroy(0);]])],
  [ops_onednn=yes PEERS_LIBS="$PEERS_LIBS -ldnnl"
   AC_DEFINE([HAVE_ONEDNN], [1], [Define to race oneDNN in benchmarks.])],
  [ops_onednn=no])
AC_MSG_RESULT([$ops_onednn])
LIBS=$ops_saved_LIBS CPPFLAGS=$ops_saved_CPPFLAGS
AS_IF([test $ops_onednn = no && test "$with_peers" != no],
  [AC_MSG_ERROR([--with-peers=$with_peers has no oneDNN 3])])

ops_saved_CFLAGS=$CFLAGS
CFLAGS="$CFLAGS -march=native"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM], [NATIVE_CFLAGS=-march=native])
CFLAGS=$ops_saved_CFLAGS
AC_SUBST([PEERS_CPPFLAGS])
AC_SUBST([PEERS_LIBS])
AC_SUBST([NATIVE_CFLAGS])
])
