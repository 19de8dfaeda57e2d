/* The sink that ends a product: sums get their scales, bias and expression, and are stored once. */
#ifndef OPS_CPU_PRODUCT_EPILOGUE_H
#define OPS_CPU_PRODUCT_EPILOGUE_H

#include "cpu/product/loops.h"

struct epilogue {
    struct sink sink;
    const struct nest *nest;
    const struct map *map;
    char *out, *in[MAX_INPUTS]; /* where each operand's matrix starts, or the top one of its stack */
    struct patch patch;
};

extern const struct sink opsi_plain_epilogue, opsi_stacked_epilogue;

/* For the region that the nest holds. */
static inline void open_epilogue(struct epilogue *epilogue, const struct nest *nest,
                                 const struct product *product)
{
    const struct map *const map = &product->map;
    struct patch *const patch = &epilogue->patch;
    epilogue->sink = nest->plan->extent.stacked > 1 ? opsi_stacked_epilogue : opsi_plain_epilogue;
    epilogue->nest = nest;
    epilogue->map = map;
    patch->program = has_program(map) ? &map->program : NULL;
    patch->alpha = product->alpha;
    patch->beta = product->beta;
    patch->streaming = false;
    patch->count = map->count;
    epilogue->out = batch_start(map, &map->out, nest->region.batch);
    patch->out = view_of_elements(&map->out, NULL);
    for (int i = 0; i < map->count; i++) {
        epilogue->in[i] = batch_start(map, &map->in[i], nest->region.batch);
        patch->in[i] = view_of_elements(&map->in[i], NULL);
    }
}

#endif
