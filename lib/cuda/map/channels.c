/* Plans (x0 - shift) * scale + offset, or a part of it, with terms that vary along one axis. */
#include "cuda/map/channels.h"

#include "cuda/runtime/layout.h"

static bool varies_only_along(const struct map *map, const struct operand *operand, int channel_axis)
{
    for (int axis = 0; operand && axis < map->rank; axis++) {
        if (axis != channel_axis && operand->stride[axis] != 0)
            return false;
    }
    return true;
}

/* Up to the channel axis the elements are dense, and each such row starts on a chunk. */
static bool in_aligned_rows(const struct map *map, const struct view *view, int channel_axis)
{
    int64_t bytes = dtype_size(view->dtype);
    for (int axis = 0; axis <= channel_axis; bytes *= map->shape[axis++]) {
        if (map->shape[axis] > 1 && view->stride[axis] != bytes)
            return false;
    }
    return bytes % CHUNK == 0 && view->stride[channel_axis + 1] % CHUNK == 0 &&
           (uintptr_t)view->data % CHUNK == 0;
}

static bool match_layout(struct channel_arguments *arguments, const struct map *map,
                         const struct operand *term[AFFINE_TERMS], int channel_axis)
{
    const struct view out = view_of(&map->out, map->rank);
    const struct view in = view_of(&map->in[0], map->rank);
    if (map->rank > channel_axis + 2 || !in_aligned_rows(map, &out, channel_axis) ||
        !in_aligned_rows(map, &in, channel_axis))
        return false;

    const int64_t span = channel_axis == COLUMN ? 1 : map->shape[COLUMN];
    const int64_t row_length = span * map->shape[channel_axis];
    const int64_t rows = map->rank > channel_axis + 1 ? map->shape[channel_axis + 1] : 1;
    const int64_t chunks = row_length * dtype_size(out.dtype) / CHUNK;
    /* If this many dense rows are whole lines of cache, each of a warp's accesses is too. */
    const int64_t bands =
        round_up(divide_up(rows, CHANNEL_ROWS), rows >= WARP * CHANNEL_ROWS ? CACHE_LINE / CHUNK : 1);
    if (row_length > INDEX_LIMIT || chunks * bands > INDEX_LIMIT)
        return false;

    *arguments = (struct channel_arguments){.out = out.data,
                                            .in = in.data,
                                            .out_pitch = out.stride[channel_axis + 1],
                                            .in_pitch = in.stride[channel_axis + 1],
                                            .rows = rows,
                                            .bands = (uint32_t)bands,
                                            .chunks = divisor_of(chunks),
                                            .span = divisor_of(span)};
    for (int i = 0; i < AFFINE_TERMS; i++) {
        if (!varies_only_along(map, term[i], channel_axis) || (term[i] && is_integer(term[i]->dtype)))
            return false;
        if (term[i]) {
            arguments->term[i] = view_of(term[i], map->rank);
            arguments->term[i].stride[0] = arguments->term[i].stride[channel_axis];
        }
    }
    return true;
}

struct launch opsi_cuda_plan_channels(const struct map *map, struct channel_arguments *arguments)
{
    const struct form *form = &map->program.form;
    if (!form->is_affine)
        return (struct launch){.kernel = NULL};
    const struct kernel *kernel = opsi_cuda_find_kernel(MODULE_CHANNELS, map->in[0].dtype, map->out.dtype, 0);
    const struct operand *term[AFFINE_TERMS];
    for (int i = 0; i < AFFINE_TERMS; i++)
        term[i] = form->term[i] == NO_TERM ? NULL : &map->in[form->term[i]];
    /* A term with a value for every element, as in a plain sum of two tensors, is better streamed. */
    if (!kernel || !((map->shape[ROW] > 1 && match_layout(arguments, map, term, COLUMN)) ||
                     match_layout(arguments, map, term, ROW)))
        return (struct launch){.kernel = NULL};
    const int64_t threads = (int64_t)arguments->chunks.value * arguments->bands;
    return (struct launch){.kernel = kernel,
                           .blocks = divide_up(threads, BLOCK_THREADS),
                           .block_rows = 1,
                           .threads = BLOCK_THREADS};
}
