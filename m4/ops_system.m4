# What the library needs from the system, and what it can do without.

AC_DEFUN([OPS_THREADS], [
AC_ARG_ENABLE([threads],
  [AS_HELP_STRING([--disable-threads], [no thread pool or thread-local storage, for a system that has neither])],
  [], [enable_threads=yes])
AS_CASE([$enable_threads],
  [yes], [AC_SEARCH_LIBS([pthread_create], [pthread], [],
            [AC_MSG_ERROR([POSIX threads were not found; --disable-threads builds without them])])
          AC_CHECK_FUNCS([sched_getaffinity])
          AC_DEFINE([HAVE_THREADS], [1], [Define to use POSIX threads.])],
  [no], [],
  [AC_MSG_ERROR([--enable-threads is '$enable_threads'; valid values are yes and no])])
AM_CONDITIONAL([WITH_THREADS], [test "$enable_threads" = yes])
])

# There Linux is asked for the processor's features and caches.
AC_DEFUN([OPS_ARM_LINUX], [
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !defined(__linux__) || !(defined(__aarch64__) || defined(__arm__))
#error
#endif]])], [ops_arm_linux=yes], [ops_arm_linux=no])
AS_IF([test $ops_arm_linux = yes], [AC_DEFINE([ARM_LINUX], [1], [Define for Linux on an Arm processor.])])
AM_CONDITIONAL([WITH_ARM_LINUX], [test $ops_arm_linux = yes])
])

# See lib/os/libc.h.
AC_DEFUN([OPS_NEWLIB], [
AC_CHECK_DECL([__NEWLIB__])
AM_CONDITIONAL([WITH_NEWLIB], [test "$ac_cv_have_decl___NEWLIB__" = yes])
])

# Where a microcontroller has to do double in software, it would be most of the library's size.
AC_DEFUN([OPS_DOUBLE], [
AC_ARG_ENABLE([double],
  [AS_HELP_STRING([--disable-double],
    [leave out f64, the reference backend, and sin to pow in expressions
     @<:@default: left out only on a Cortex-M with no double-precision unit@:>@])],
  [], [AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if __ARM_ARCH_PROFILE == 'M' && !(__ARM_FP & 8)
#error
#endif]])], [enable_double=yes], [enable_double=no])])
AS_CASE([$enable_double],
  [yes], [],
  [no], [AC_DEFINE([WITHOUT_DOUBLE], [1], [Define to leave out all that computes in double.])],
  [AC_MSG_ERROR([--enable-double is '$enable_double'; valid values are yes and no])])
])

# After OPS_OPENBLAS and OPS_CUDA: only they open libraries.
AC_DEFUN([OPS_DLOPEN], [
ops_dlopen=no
AS_IF([test "$ops_openblas" = dlopen || test "$ops_cuda" = yes], [
  AC_SEARCH_LIBS([dlopen], [dl], [ops_dlopen=yes],
    [AC_MSG_ERROR([dlopen was not found; use --without-cuda and --with-openblas=link or no])])])
AM_CONDITIONAL([WITH_DLOPEN], [test "$ops_dlopen" = yes])
])
