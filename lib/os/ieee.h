/* Stops a compiler that was told to ignore NaN or to reorder sums in a way that configure could not see. */
#ifndef OPS_OS_IEEE_H
#define OPS_OS_IEEE_H

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error "libops would give wrong results with -ffast-math or any part of it"
#endif

#endif
