/* Tiled products of few rows, which stream the weights once. All warps split k, and two blocks fit a
 * multiprocessor, so that the next layer can fill its ring while this one drains. */
#include "cuda/device/catalog.h"
#include "cuda/product/kernels/tiled.cuh"

#define DEFINE(module, name, engine, a, b, rows, columns, depth) \
    DEFINE_TILED(name, 2, engine##Engine, OPS_##a, OPS_##b, rows, columns, depth, 1, 1, QUICK)

SKINNY_KERNELS(DEFINE)
