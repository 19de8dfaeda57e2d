# Flags that change what floating-point code computes. The library relies on NaN, on infinity and on the order
# of its operations, and the user's flags come after its own. At link time some of these also add start-up code
# that changes the mode of every process that loads the result.
m4_define([OPS_INEXACT_FLAGS], [m4_join([|],
  [-Ofast], [-ffast-math], [-funsafe-math-optimizations], [-fassociative-math], [-freciprocal-math],
  [-ffinite-math-only], [-fno-signed-zeros], [-fno-honor-nans], [-fno-honor-infinities], [-fapprox-func],
  [-ffp-contract=fast*], [-ffp-contract=on], [-ffp-model=fast], [-ffp-model=aggressive], [-ffp-model=precise],
  [-ffp-eval-method=double], [-ffp-eval-method=extended], [-fdenormal-fp-math=p*], [-fsingle-precision-constant],
  [-mdaz-ftz], [-mfpmath=*387*], [-mfpmath=both], [-mpc32], [-mpc64], [-mpc80])])

# OPS_DROP_INEXACT_FLAGS(VARIABLE)
AC_DEFUN([OPS_DROP_INEXACT_FLAGS], [
ops_kept= ops_dropped=
for ops_flag in $$1; do
  AS_CASE([$ops_flag],
    [-Ofast], [ops_dropped="$ops_dropped $ops_flag" ops_kept="$ops_kept -O3"],
    [OPS_INEXACT_FLAGS], [ops_dropped="$ops_dropped $ops_flag"],
    [ops_kept="$ops_kept $ops_flag"])
done
AS_IF([test -n "$ops_dropped"], [
  $1=${ops_kept@%:@ }
  AC_MSG_WARN([libops would give wrong results with$ops_dropped, so $1 is now '$$1'])])
])

# Makefile.am refuses the same flags if they are given to make, where they cannot be dropped.
AC_DEFUN([OPS_IEEE], [
m4_foreach_w([ops_variable], [CC CPPFLAGS CFLAGS LDFLAGS], [OPS_DROP_INEXACT_FLAGS(ops_variable)])
AC_SUBST([INEXACT_FLAGS], ['OPS_INEXACT_FLAGS'])
])
