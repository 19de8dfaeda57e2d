/* Finds the spans of each kind of problem. */
#include "os/for_size.h"

#include "config.h"

#include "dispatch/graph/spans.h"

#include <string.h>

struct span opsi_span_of(const struct operand *operand, const int64_t shape[OPS_MAX_RANK])
{
    const int32_t dtype = operand->dtype;
    struct span span = {(uintptr_t)operand->data, (uintptr_t)operand->data + (uintptr_t)dtype_size(dtype)};
    for (int axis = 0; axis < OPS_MAX_RANK; axis++)
        if (shape[axis] == 0 || !operand->data)
            return (struct span){0, 0};
    for (int axis = 0; axis < OPS_MAX_RANK; axis++) {
        /* Along its blocks, this rounds down to the start of the last. */
        const int64_t reach = bytes_of(dtype, (shape[axis] - 1) * operand->stride[axis]);
        *(reach < 0 ? &span.begin : &span.end) += (uintptr_t)reach;
    }
    return span;
}

struct span opsi_span_in(const struct map *map, const struct operand *operand)
{
    return opsi_span_of(operand, map->shape);
}

/* Over the map's shape, but for one axis. */
static struct span span_with(const struct map *map, const struct operand *operand, int axis, int64_t size)
{
    int64_t shape[OPS_MAX_RANK];
    memcpy(shape, map->shape, sizeof shape);
    shape[axis] = size;
    return opsi_span_of(operand, shape);
}

static struct span packed_span(const ops_handle *handle, const struct operand *weights, int64_t k, int64_t n)
{
    const uintptr_t begin = (uintptr_t)weights->data;
    return (struct span){begin,
                         begin + (uintptr_t)handle->backend->packed_size(handle, weights->dtype, k, n)};
}

bool opsi_feeds_product(const ops_handle *handle, const struct product *product, struct span span)
{
    const struct map *const map = &product->map;
    return meet(span, span_with(map, &product->a, COLUMN, product->k)) ||
           meet(span, product->b.packed ? packed_span(handle, &product->b, product->k, map->shape[COLUMN])
                                        : span_with(map, &product->b, ROW, product->k)) ||
           meet(span, opsi_span_in(map, &map->in[0]));
}

static struct span filters_span(const ops_handle *handle, const struct conv *conv)
{
    const int64_t *const shape = conv->product.map.shape;
    struct operand filters = conv->product.b;
    const uintptr_t begin = (uintptr_t)filters.data;
    if (filters.packed)
        return (struct span){begin, begin + (uintptr_t)handle->backend->packed_filters_size(handle, conv)};
    filters.stride[DOWN] = conv->down.filter_stride;
    filters.stride[IMAGE] = conv->across.filter_stride;
    return opsi_span_of(&filters, (const int64_t[]){shape[COLUMN], conv->channels, conv->down.size,
                                                    conv->across.size, shape[CHANNEL_GROUP], 1});
}

bool opsi_feeds_sums(const ops_handle *handle, const struct problem *problem, struct span span)
{
    if (problem->family == FAMILY_PRODUCT || LEFT_OUT_FAMILIES >> FAMILY_CONV & 1)
        return opsi_feeds_product(handle, &problem->product, span);
    const struct conv *const conv = &problem->conv;
    const struct map *const map = &conv->product.map;
    const int64_t of_x[] = {conv->channels,    conv->across.input,        conv->down.input,
                            map->shape[IMAGE], map->shape[CHANNEL_GROUP], 1};
    return meet(span, opsi_span_of(&conv->product.a, of_x)) || meet(span, filters_span(handle, conv)) ||
           meet(span, opsi_span_in(map, &map->in[0]));
}

static bool meets_inputs(const struct map *map, int first, struct span span)
{
    for (int i = first; i < map->count; i++)
        if (meet(span, opsi_span_in(map, &map->in[i])))
            return true;
    return false;
}

/* Any row of the table may be picked. */
static struct span table_span(const struct rows *rows, const struct operand *table)
{
    if (rows->table.count == 0)
        return (struct span){0, 0};
    struct span span = opsi_span_in(&rows->map, table);
    const int64_t reach = bytes_of(table->dtype, (rows->table.count - 1) * rows->table.stride);
    *(reach < 0 ? &span.begin : &span.end) += (uintptr_t)reach;
    return span;
}

static struct span gathered_span(const ops_handle *handle, const struct rows *rows)
{
    const struct operand *const table = &rows->map.in[ROW_X];
    return table->packed && rows->table.count > 0
               ? packed_span(handle, table, rows->map.shape[COLUMN], rows->table.count)
               : table_span(rows, table);
}

struct span opsi_output_of(const struct problem *problem)
{
    const struct attention *const a = &problem->attention;
    const struct rows *const rows = &problem->rows;
    if (problem->family == FAMILY_ATTENTION)
        return opsi_span_of(&a->out,
                            (const int64_t[]){a->value_size, a->queries, a->heads, a->sequences, 1, 1});
    const struct map *const map = &problem->map; /* with which all the others start too */
    if (problem->family != FAMILY_ROWS)
        return opsi_span_in(map, &map->out);
    if (rows->operation == ROW_SCATTER)
        return table_span(rows, &map->out);
    return span_with(map, &map->out, COLUMN,
                     rows->operation == ROW_TOP_K    ? rows->top.k
                     : is_reduction(rows->operation) ? 1
                                                     : map->shape[COLUMN]);
}

bool opsi_writes(const struct problem *problem, struct span span)
{
    const struct rows *const rows = &problem->rows;
    return meet(span, opsi_output_of(problem)) ||
           (problem->family == FAMILY_ROWS && rows->operation == ROW_TOP_K &&
            meet(span, span_with(&rows->map, &rows->top.values, COLUMN, rows->top.k)));
}

/* As opsi_fate_in, for an output that is written whole, and no inputs. */
static enum fate fate_under(const struct operand *out, const int64_t shape[OPS_MAX_RANK], struct span span)
{
    const struct span written = opsi_span_of(out, shape);
    if (!meet(span, written))
        return IGNORED;
    int64_t elements = 1;
    for (int axis = 0; axis < OPS_MAX_RANK; axis++)
        elements *= out->stride[axis] != 0 ? shape[axis] : 1;
    const bool has_no_gaps = (uintptr_t)bytes_of(out->dtype, elements) == written.end - written.begin;
    return has_no_gaps && written.begin <= span.begin && span.end <= written.end ? OVERWRITTEN : NEEDED;
}

static enum fate fate_in_rows(const ops_handle *handle, const struct problem *problem, struct span span)
{
    const struct rows *const rows = &problem->rows;
    const struct map *const map = &rows->map;
    const bool gathers = rows->operation == ROW_GATHER;
    if (meets_inputs(map, gathers ? ROW_INDEX : 0, span) ||
        (gathers && meet(span, gathered_span(handle, rows))))
        return NEEDED;
    if (rows->operation == ROW_SCATTER || rows->operation == ROW_TOP_K || map->shape[COLUMN] == 0)
        return opsi_writes(problem, span) ? NEEDED : IGNORED;
    if (rows->operation == ROW_ROPE) {
        const int64_t shape[OPS_MAX_RANK] = {rows->rope.pairs, rows->rope.places, 1, 1, 1, 1};
        if (meet(span, opsi_span_of(&rows->rope.cosines, shape)) ||
            meet(span, opsi_span_of(&rows->rope.sines, shape)))
            return NEEDED;
    }
    return fate_under(&map->out, map->shape, span);
}

static enum fate fate_in_attention(const struct attention *a, struct span span)
{
    const struct {
        const struct operand *operand;
        int64_t columns, rows, heads;
    } inputs[] = {{&a->q, a->size, a->queries, a->heads},
                  {&a->k, a->size, a->keys, a->kv_heads},
                  {&a->v, a->value_size, a->keys, a->kv_heads},
                  {&a->bias, a->keys, a->queries, a->heads},
                  {&a->lengths, a->sequences, 1, 1},
                  {&a->starts, a->sequences, 1, 1},
                  {&a->sinks, a->heads, 1, 1}};
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
        const int64_t shape[] = {inputs[i].columns, inputs[i].rows, inputs[i].heads, a->sequences, 1, 1};
        if (meet(span, opsi_span_of(inputs[i].operand, shape)))
            return NEEDED;
    }
    return fate_under(&a->out, (const int64_t[]){a->value_size, a->queries, a->heads, a->sequences, 1, 1},
                      span);
}

enum fate opsi_fate_in(const ops_handle *handle, const struct problem *problem, struct span span)
{
    if (problem->family == FAMILY_ROWS)
        return fate_in_rows(handle, problem, span);
    if (problem->family == FAMILY_ATTENTION)
        return fate_in_attention(&problem->attention, span);
    const struct map *const map = &problem->map;
    if (meets_inputs(map, 0, span) ||
        (problem->family != FAMILY_MAP && opsi_feeds_sums(handle, problem, span)))
        return NEEDED;
    return fate_under(&map->out, map->shape, span);
}
