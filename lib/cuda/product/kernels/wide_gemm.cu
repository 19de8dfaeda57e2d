/* Tiled products of many rows, for what cuBLAS cannot take and for machines without it. The scalar ones have
 * the order of OPS_REPRODUCIBLE, and one of each type has every function, so that no product is left without
 * a kernel. */
#include "cuda/device/catalog.h"
#include "cuda/product/kernels/tiled.cuh"

/* Small is the scalar engine on a smaller tile, for products with too few large ones to fill the GPU. It
 * lacks libm's functions, and two of its blocks fit on a multiprocessor. */
#define DEFINE_Tensor(name, ...) DEFINE_TILED(name, 2, TensorEngine, __VA_ARGS__, 2, 4, QUICK)
#define DEFINE_Scalar(name, ...) DEFINE_TILED(name, 1, ScalarEngine, __VA_ARGS__, 4, 2, EVERY)
#define DEFINE_Small(name, ...) DEFINE_TILED(name, 2, ScalarEngine, __VA_ARGS__, 4, 2, EXACT)
#define DEFINE(module, name, engine, a, b, rows, columns, depth) \
    DEFINE_##engine(name, OPS_##a, OPS_##b, rows, columns, depth)

WIDE_KERNELS(DEFINE)
