/* Skinny tiles that sum in the order of OPS_REPRODUCIBLE: each warp takes a whole run of k at a time. They
 * also serve f64, and quantised weights in any layout. */
#include "cuda/device/catalog.h"
#include "cuda/product/kernels/tiled.cuh"

#define DEFINE(module, name, engine, a, b, rows, columns, depth)                        \
    DEFINE_TILED(name, 2, engine##Engine, OPS_##a, OPS_##b, rows, columns, depth, 1, 1, \
                 OPS_##a == OPS_F64 ? EVERY : EXACT)

ORDERED_KERNELS(DEFINE)
