# What the library needs from the operating system.

AC_DEFUN([OPS_THREADS], [
AC_SEARCH_LIBS([pthread_create], [pthread], [], [AC_MSG_ERROR([POSIX threads were not found])])
AC_CHECK_FUNCS([sched_getaffinity])
])

# After OPS_OPENBLAS and OPS_CUDA: only they open libraries.
AC_DEFUN([OPS_DLOPEN], [
ops_dlopen=no
AS_IF([test "$ops_openblas" = dlopen || test "$ops_cuda" = yes], [
  AC_SEARCH_LIBS([dlopen], [dl], [ops_dlopen=yes],
    [AC_MSG_ERROR([dlopen was not found; use --without-cuda and --with-openblas=link or no])])])
AM_CONDITIONAL([WITH_DLOPEN], [test "$ops_dlopen" = yes])
])
