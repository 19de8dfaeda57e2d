# The CPU kernel sets that are asked for, and that this compiler can build. Each probe compiles a real intrinsic with
# the set's flags. The user's flags come last, as they do in the Makefile, so -mno-avx512f leaves those sets out.
# A set builds on those before it, so the first that fails ends the list.

# OPS_KERNEL_SET(NAME, name, CPU, FLAGS, HEADER, CODE, [PRAGMAS])
AC_DEFUN([OPS_KERNEL_SET], [
ops_have_set=no
AS_CASE([$ops_wanted_sets], [*" $2 "*], [ops_wanted=yes], [ops_wanted=no])
AS_IF([test "$host_cpu" = $3 && test $ops_wanted = yes && test $ops_sets_ended = no], [
  AC_MSG_CHECKING([whether $CC builds $2 kernels])
  ops_saved_CFLAGS=$CFLAGS
  CFLAGS="$4 $CFLAGS"
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[$7
#include <$5>
$6]])], [ops_have_set=yes], [ops_sets_ended=yes])
  CFLAGS=$ops_saved_CFLAGS
  AC_MSG_RESULT([$ops_have_set])])
AS_IF([test $ops_have_set = yes], [
  AC_DEFINE([HAVE_$1], [1], [Define to build the $2 kernels.])
  ops_kernel_sets="$ops_kernel_sets $2"])
AC_SUBST([$1_CFLAGS], ["$4"])
AM_CONDITIONAL([WITH_$1], [test $ops_have_set = yes])
])

# OPS_ARM_EXTENSION(NAME, name, FEATURE+..., CODE)
# A -march here would lose to the user's, or clash with a -mcpu. Clang has a flag that adds to either, and GCC has
# the pragma that is in each vocabulary.
AC_DEFUN([OPS_ARM_EXTENSION], [
ops_arm_flags=
AS_IF([test "$ac_cv_have_decl___clang__" = yes],
  [ops_arm_flags="m4_bpatsubst([+$3], [\+], [ -Xclang -target-feature -Xclang +])"])
OPS_KERNEL_SET([$1], [$2], [aarch64], [$ops_arm_flags], [arm_neon.h], [$4], [#ifndef __clang__
#pragma GCC target("arch=armv8.2-a+$3")
#endif])
])

# Intel's Skylake family decodes a loop slowly if one of its jumps touches a 32-byte boundary, which costs a
# kernel up to 15%. GCC and Clang spell the remedy differently.
AC_DEFUN([OPS_JUMP_PADDING], [
AS_IF([test "$host_cpu" = x86_64], [
  AC_MSG_CHECKING([how $CC keeps jumps within 32 bytes])
  ops_saved_CFLAGS=$CFLAGS
  for ops_flag in -Wa,-mbranches-within-32B-boundaries -mbranches-within-32B-boundaries; do
    CFLAGS="$ops_saved_CFLAGS $ops_flag"
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [JUMP_CFLAGS=$ops_flag; break])
  done
  CFLAGS=$ops_saved_CFLAGS
  AC_MSG_RESULT([${JUMP_CFLAGS:-it cannot}])])
AC_SUBST([JUMP_CFLAGS])
])

# GCC copies the head of every unrolled kernel's loop, and gives each of its exits unwind entries of their own. That is
# up to a tenth of the library, for no speed that the benchmarks can see. On Arm, its scheduling before it gives out
# registers makes the kernels spill their vectors. Loops stay aligned, but functions need not be.
AC_DEFUN([OPS_COMPACT_CODE], [
AC_MSG_CHECKING([whether $CC can be kept from copying code])
COMPACT_CFLAGS="-fno-tree-ch -fno-thread-jumps -fno-shrink-wrap-separate -fno-schedule-insns -falign-functions=4"
# As on x86-64, the unwind tables stand in for frame pointers.
AS_IF([test "$host_cpu" = aarch64], [COMPACT_CFLAGS="$COMPACT_CFLAGS -fomit-frame-pointer"])
ops_saved_CFLAGS=$CFLAGS
CFLAGS="$CFLAGS -Werror $COMPACT_CFLAGS"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([int value;])], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no]); COMPACT_CFLAGS=])
CFLAGS=$ops_saved_CFLAGS
AC_SUBST([COMPACT_CFLAGS])
])

# Sets for other processors are ignored, so one list can serve several builds.
AC_DEFUN([OPS_WANTED_SETS], [
AC_ARG_WITH([kernel-sets],
  [AS_HELP_STRING([--with-kernel-sets=LIST],
    [the CPU kernel sets to build beside generic, such as avx2,avx512vnni, or no @<:@default: all@:>@])])
OPS_CHOICE([kernel-sets], [ops_wanted_sets], [generic avx2 avxvnni avx512 avx512vnni avx512bf16 amx neon neondot neoni8mm neonbf16], [kernel sets])
# A set that only adds instructions to another brings that one with it.
for ops_pair in amx:avx512bf16 avx512bf16:avx512vnni avx512vnni:avx512 avxvnni:avx2 \
    neonbf16:neoni8mm neoni8mm:neondot neondot:neon; do
  AS_CASE([$ops_wanted_sets], [*" ${ops_pair%:*} "*], [ops_wanted_sets="$ops_wanted_sets${ops_pair@%:@*:} "])
done
])

AC_DEFUN([OPS_SIMD], [
OPS_JUMP_PADDING
OPS_COMPACT_CODE
OPS_WANTED_SETS
ops_kernel_sets=generic ops_sets_ended=no
OPS_KERNEL_SET([AVX2], [avx2], [x86_64], [-mavx2 -mfma -mf16c], [immintrin.h],
  [__m256 f(__m256 x, __m128i h) { return _mm256_fmadd_ps(x, x, _mm256_cvtph_ps(h)); }
   __m256i g(__m256i x) { return _mm256_add_epi32(x, x); }])
# No set builds on this one, which a compiler may lack though it has AVX-512.
ops_ended_before=$ops_sets_ended
OPS_KERNEL_SET([AVX_VNNI], [avxvnni], [x86_64], [$AVX2_CFLAGS -mavxvnni], [immintrin.h],
  [__m256i f(__m256i x) { return _mm256_dpbusd_avx_epi32(x, x, x); }])
ops_sets_ended=$ops_ended_before
OPS_KERNEL_SET([AVX512], [avx512], [x86_64], [-mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c], [immintrin.h],
  [__m512 f(__m512 x, const void *p) { return _mm512_and_ps(x, _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(7, p))); }])
OPS_KERNEL_SET([AVX512_VNNI], [avx512vnni], [x86_64], [$AVX512_CFLAGS -mavx512vnni], [immintrin.h],
  [__m512i f(__m512i x) { return _mm512_dpbusd_epi32(x, x, x); }])
OPS_KERNEL_SET([AVX512_BF16], [avx512bf16], [x86_64], [$AVX512_VNNI_CFLAGS -mavx512bf16], [immintrin.h],
  [__m512 f(__m512 x) { return _mm512_dpbf16_ps(x, (__m512bh)x, (__m512bh)x); }])
OPS_KERNEL_SET([AMX], [amx], [x86_64], [$AVX512_BF16_CFLAGS], [sys/syscall.h],
  [int f(void) { __asm__ volatile("tdpbf16ps %tmm2, %tmm1, %tmm0"); return SYS_arch_prctl; }])
OPS_KERNEL_SET([NEON], [neon], [aarch64], [], [arm_neon.h],
  [float32x4_t f(float32x4_t x, float16x4_t h) { return vfmaq_f32(x, x, vcvt_f32_f16(h)); }])
AC_CHECK_DECL([__clang__])
OPS_ARM_EXTENSION([NEON_DOT], [neondot], [dotprod],
  [int32x4_t f(int32x4_t x, int8x16_t b) { return vdotq_s32(x, b, b); }])
OPS_ARM_EXTENSION([NEON_I8MM], [neoni8mm], [dotprod+i8mm],
  [int32x4_t f(int32x4_t x, int8x16_t b) { return vmmlaq_s32(x, b, b); }])
OPS_ARM_EXTENSION([NEON_BF16], [neonbf16], [bf16],
  [float32x4_t f(float32x4_t x, bfloat16x8_t b) { return vbfdotq_f32(x, b, b); }])
# GCC compiles + and * on vectors to NEON only if it may flush subnormals, and its flag for that brings others, which
# are turned off again.
ops_arm32=none
AS_IF([test $ops_arm_linux = yes && test "$host_cpu" != aarch64], [ops_arm32=$host_cpu])
AS_IF([test "$ac_cv_have_decl___clang__" = yes], [ops_arm_flags="-march=armv7-a -mfpu=neon-vfpv4"],
  [ops_arm_flags="-mfp16-format=ieee -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math"
   ops_arm_flags="$ops_arm_flags -fsigned-zeros -ftrapping-math"])
OPS_KERNEL_SET([NEON32], [neon], [$ops_arm32], [$ops_arm_flags], [arm_neon.h],
  [float32x4_t f(float32x4_t x, float16x4_t h) { return vfmaq_f32(x, x, vcvt_f32_f16(h)); }],
  [#ifndef __clang__
#pragma GCC target("fpu=neon-vfpv4")
#endif])
])
