/* What follows is built for size, whatever CFLAGS says. An older GCC forgets its command line here, so
 * contraction is turned off again. */
#ifndef OPS_OS_FOR_SIZE_H
#define OPS_OS_FOR_SIZE_H

#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(__clang__)
#pragma GCC optimize("Os", "fp-contract=off")
#endif

#endif
