/* Finds the spans of each kind of problem. */
#include "dispatch/graph/spans.h"

#include <string.h>

static struct span span_of(const struct operand *operand, const int64_t shape[OPS_MAX_RANK])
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
    return span_of(operand, map->shape);
}

/* Over the map's shape, but for one axis. */
static struct span span_with(const struct map *map, const struct operand *operand, int axis, int64_t size)
{
    int64_t shape[OPS_MAX_RANK];
    memcpy(shape, map->shape, sizeof shape);
    shape[axis] = size;
    return span_of(operand, shape);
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

static bool meets_inputs(const struct map *map, int first, struct span span)
{
    for (int i = first; i < map->count; i++)
        if (meet(span, opsi_span_in(map, &map->in[i])))
            return true;
    return false;
}

/* Any row of the table may be picked. */
static struct span table_span(const ops_handle *handle, const struct rows *rows, const struct operand *table)
{
    if (rows->table.count == 0)
        return (struct span){0, 0};
    if (table->packed)
        return packed_span(handle, table, rows->map.shape[COLUMN], rows->table.count);
    struct span span = opsi_span_in(&rows->map, table);
    const int64_t reach = bytes_of(table->dtype, (rows->table.count - 1) * rows->table.stride);
    *(reach < 0 ? &span.begin : &span.end) += (uintptr_t)reach;
    return span;
}

/* As opsi_fate_in, for an output that is written whole, and no inputs. */
static enum fate fate_under(const struct operand *out, const int64_t shape[OPS_MAX_RANK], struct span span)
{
    const struct span written = span_of(out, shape);
    if (!meet(span, written))
        return IGNORED;
    int64_t elements = 1;
    for (int axis = 0; axis < OPS_MAX_RANK; axis++)
        elements *= out->stride[axis] != 0 ? shape[axis] : 1;
    const bool has_no_gaps = (uintptr_t)bytes_of(out->dtype, elements) == written.end - written.begin;
    return has_no_gaps && written.begin <= span.begin && span.end <= written.end ? OVERWRITTEN : NEEDED;
}

static enum fate fate_in_rows(const ops_handle *handle, const struct rows *rows, struct span span)
{
    const struct map *const map = &rows->map;
    const bool gathers = rows->operation == ROW_GATHER;
    if (meets_inputs(map, gathers ? ROW_INDEX : 0, span))
        return NEEDED;
    if (rows->operation == ROW_SCATTER)
        return meet(span, table_span(handle, rows, &map->out)) ? NEEDED : IGNORED;
    if (rows->operation == ROW_TOP_K)
        return meet(span, span_with(map, &map->out, COLUMN, rows->top.k)) ||
                       meet(span, span_with(map, &rows->top.values, COLUMN, rows->top.k))
                   ? NEEDED
                   : IGNORED;
    if (is_reduction(rows->operation) && map->shape[COLUMN] == 0)
        return meet(span, span_with(map, &map->out, COLUMN, 1)) ? NEEDED : IGNORED;
    if (gathers && meet(span, table_span(handle, rows, &map->in[ROW_X])))
        return NEEDED;
    if (rows->operation == ROW_ROPE) {
        const int64_t shape[OPS_MAX_RANK] = {rows->rope.pairs, rows->rope.places, 1, 1, 1, 1};
        if (meet(span, span_of(&rows->rope.cosines, shape)) || meet(span, span_of(&rows->rope.sines, shape)))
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
        if (meet(span, span_of(inputs[i].operand, shape)))
            return NEEDED;
    }
    return fate_under(&a->out, (const int64_t[]){a->value_size, a->queries, a->heads, a->sequences, 1, 1},
                      span);
}

enum fate opsi_fate_in(const ops_handle *handle, const struct problem *problem, struct span span)
{
    if (problem->family == FAMILY_ROWS)
        return fate_in_rows(handle, &problem->rows, span);
    if (problem->family == FAMILY_ATTENTION)
        return fate_in_attention(&problem->attention, span);
    const bool multiplies = problem->family == FAMILY_PRODUCT;
    const struct map *const map = multiplies ? &problem->product.map : &problem->map;
    if (meets_inputs(map, 0, span) || (multiplies && opsi_feeds_product(handle, &problem->product, span)))
        return NEEDED;
    return fate_under(&map->out, map->shape, span);
}
