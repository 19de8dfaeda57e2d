/* The ways to elements that vectors cannot reach. They are the same for every kernel set. */
#ifndef OPS_CPU_ELEMENTS_SCATTERED_H
#define OPS_CPU_ELEMENTS_SCATTERED_H

#include "config.h"

#include "cpu/elements/contract.h"

#ifdef WITHOUT_DOUBLE
typedef float widest_real;
#else
typedef double widest_real;
#endif

/* A value for a 16-bit type is one that f32 holds. */
void opsi_store_element(int32_t dtype, void *to, widest_real x);

/* Converts contiguous elements of a type to reals, in whole vectors; or reals to that type. */
typedef void convert_kernel(char *to, int32_t dtype, const char *from, int count);

/* Elements are moved together, and then converted as one row; or the other way. `reals` has contiguous rows,
 * with no gaps between them if it is read. */
void opsi_load_gathering(convert_kernel *widen, const struct view *reals, const struct view *from, int rows,
                         int columns);
void opsi_store_scattering(convert_kernel *narrow, const struct view *to, const struct view *reals, int rows,
                           int columns);

#endif
