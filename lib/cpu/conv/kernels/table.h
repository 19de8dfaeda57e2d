/* Compiles the kernels of convolution and pooling, into the table conv_kernels.
 *
 * Parameters: a vocabulary. */
#include "cpu/conv/kernels/pool.h"
#if REAL_BITS == 32
#include "cpu/conv/kernels/depthwise.h"
#include "cpu/conv/kernels/winograd.h"
#endif

static const struct conv_kernels conv_kernels = {
    .pool = pool,
#if REAL_BITS == 32
    .depthwise = depthwise,
    .to_winograd = to_winograd,
    .from_winograd = from_winograd,
#endif
};
