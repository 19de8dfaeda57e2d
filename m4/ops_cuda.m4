AC_DEFUN([OPS_CUDA], [
ops_cuda=no
ops_cuda_summary=no
AM_CONDITIONAL([WITH_CUDA], [test "$ops_cuda" = yes])
])
