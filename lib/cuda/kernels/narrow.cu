/* Tiled products of few rows, which stream the weights once. All warps split k, and two blocks fit a
 * multiprocessor, so that the next layer can fill its ring while this one drains. */
#include "cuda/kernels/catalog.h"
#include "cuda/kernels/tiled.cuh"

#define DEFINE(name, engine, a, b, rows, columns, depth) \
    DEFINE_TILED(name, 2, engine##Engine, OPS_##a, OPS_##b, rows, columns, depth, 1, 1, QUICK)

NARROW_KERNELS(DEFINE)
