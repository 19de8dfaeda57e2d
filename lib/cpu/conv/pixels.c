/* Turns finished pixels into a patch for the evaluator. */
#include "cpu/conv/pixels.h"

_Alignas(CACHE_LINE) char opsi_zeros[ZERO_BYTES];

static struct view part_of(const struct operand *operand, const struct finished *finished)
{
    struct view view = pixels_at(operand, finished->at);
    view.row_step *= finished->pixels > 1 ? finished->step : 1;
    return view;
}

void opsi_store_pixels(const struct kernels *kernels, const struct map *map, const struct finished *finished)
{
    struct patch patch;
    patch.rows = finished->pixels;
    patch.columns = finished->channels;
    patch.program = has_program(map) ? &map->program : NULL;
    patch.sums = finished->sums;
    patch.alpha = patch.beta = 1;
    patch.streaming = false;
    patch.count = map->count;
    patch.out = part_of(&map->out, finished);
    for (int i = 0; i < map->count; i++)
        patch.in[i] = part_of(&map->in[i], finished);
    if (finished->have_bias)
        patch.in[0].data = NULL;
    kernels->elements.evaluate(&patch);
}
