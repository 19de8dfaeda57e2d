/* The sink that ends a product: sums get their scales, bias and expression, and are stored once. */
#ifndef OPS_CPU_PRODUCT_EPILOGUE_H
#define OPS_CPU_PRODUCT_EPILOGUE_H

#include "cpu/product/loops.h"

struct epilogue {
    struct sink sink;
    const struct nest *nest;
    const struct map *map;
    struct patch
        corner; /* the operands at column 0, and the region's first row or else the top of its stack */
    struct patch patch;
};

/* For the region that the nest holds. */
void opsi_open_epilogue(struct epilogue *epilogue, const struct nest *nest, const struct product *product);

#endif
