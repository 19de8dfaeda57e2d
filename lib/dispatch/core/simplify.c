/* Swaps, flips and merges the axes of a problem, in all its operands at once. */
#include "config.h"

#include "dispatch/core/simplify.h"

struct axes {
    struct map *map;
    int count;
    struct operand *operand[MAX_INPUTS + 3];
};

static void collect(struct axes *axes, struct map *map)
{
    axes->map = map;
    axes->count = 0;
    axes->operand[axes->count++] = &map->out;
    for (int i = 0; i < map->count; i++)
        axes->operand[axes->count++] = &map->in[i];
}

static void swap_axes(const struct axes *axes, int first, int second)
{
    swap_sizes(&axes->map->shape[first], &axes->map->shape[second]);
    for (int i = 0; i < axes->count; i++)
        swap_sizes(&axes->operand[i]->stride[first], &axes->operand[i]->stride[second]);
}

static void flip_axis(const struct axes *axes, int axis)
{
    for (int i = 0; i < axes->count; i++) {
        struct operand *const operand = axes->operand[i];
        operand->data += (axes->map->shape[axis] - 1) * operand->stride[axis] * dtype_size(operand->dtype);
        operand->stride[axis] = -operand->stride[axis];
    }
}

/* Makes one axis of two if the outer carries on where the inner ends. The outer is left with size 1. */
static bool merge_axes(const struct axes *axes, int inner, int outer)
{
    int64_t *const shape = axes->map->shape;
    if (shape[inner] == 1 || shape[outer] == 1) {
        if (shape[inner] == 1)
            swap_axes(axes, inner, outer);
        return true;
    }
    for (int i = 0; i < axes->count; i++)
        if (axes->operand[i]->stride[outer] != axes->operand[i]->stride[inner] * shape[inner])
            return false;
    for (int i = 0; i < axes->count; i++)
        axes->operand[i]->stride[outer] = 0;
    shape[inner] *= shape[outer];
    shape[outer] = 1;
    return true;
}

/* Merges what it can from this axis outwards, and closes the gaps. */
static void merge_from(const struct axes *axes, int first)
{
    struct map *const map = axes->map;
    int last = first;
    for (int axis = first + 1; axis < map->rank; axis++)
        if (!merge_axes(axes, last, axis))
            swap_axes(axes, ++last, axis);
    while (map->rank > 2 && map->shape[map->rank - 1] == 1)
        map->rank--;
}

/* The batch axis along which an input is contiguous, if it is scattered along COLUMN; otherwise ROW. */
static int transposed_axis(const struct map *map)
{
    for (int i = 0; i < map->count; i++) {
        const int64_t *const stride = map->in[i].stride;
        for (int axis = ROW; axis < map->rank; axis++)
            if (stride[axis] == 1 && (stride[COLUMN] > 1 || stride[COLUMN] < -1))
                return axis;
    }
    return ROW;
}

void opsi_merge_axes(struct map *map)
{
    struct axes axes;
    collect(&axes, map);
    merge_from(&axes, COLUMN);
}

void opsi_map_simplify(struct map *map)
{
    if (map->rank == 2 && map->shape[ROW] == 1 && map->out.stride[COLUMN] > 0)
        return;
    if (map_has_blocks(map)) {
        opsi_merge_axes(map);
        return;
    }
    struct axes axes;
    collect(&axes, map);
    const int64_t *const stride = map->out.stride;
    for (int axis = 0; axis < map->rank; axis++) {
        if (stride[axis] < 0)
            flip_axis(&axes, axis);
        for (int at = axis; at > 0 && stride[at] < stride[at - 1]; at--)
            swap_axes(&axes, at, at - 1);
    }
    merge_from(&axes, COLUMN);
    if (map->rank > 2)
        swap_axes(&axes, ROW, transposed_axis(map));
}

static void collect_rows(struct axes *axes, struct rows *rows)
{
    collect(axes, &rows->map);
    if (rows->operation == ROW_TOP_K)
        axes->operand[axes->count++] = &rows->top.values;
}

void opsi_rows_move_axis(struct rows *rows, int from, int to)
{
    struct axes axes;
    collect_rows(&axes, rows);
    for (; from > to; from--)
        swap_axes(&axes, from, from - 1);
    if (rows->map.rank < OPS_MAX_RANK && rows->map.shape[rows->map.rank] != 1)
        rows->map.rank++;
}

int opsi_rows_simplify(struct rows *rows, int inner)
{
    struct axes axes;
    collect_rows(&axes, rows);
    int last = COLUMN;
    for (int axis = ROW; axis < inner; axis++)
        if (!merge_axes(&axes, last, axis))
            swap_axes(&axes, ++last, axis);
    merge_from(&axes, is_reduction(rows->operation) ? last + 1 : ROW);
    return last + 1;
}

#ifdef HAVE_CONV
void opsi_merge_pixels(struct map *map)
{
    struct axes axes;
    collect(&axes, map);
    map->rank = CHANNEL_GROUP;
    merge_from(&axes, ACROSS);
    map->rank = CONV_AXES;
}

void opsi_swap_groups_and_filters(struct product *product)
{
    struct axes axes;
    collect(&axes, &product->map);
    axes.operand[axes.count++] = &product->a;
    axes.operand[axes.count++] = &product->b;
    swap_axes(&axes, COLUMN, CHANNEL_GROUP);
}
#endif

void opsi_swap_axes(struct map *map, int first, int second)
{
    struct axes axes;
    collect(&axes, map);
    swap_axes(&axes, first, second);
}

void opsi_product_transpose(struct product *product)
{
    struct axes axes;
    collect(&axes, &product->map);
    axes.operand[axes.count++] = &product->a;
    axes.operand[axes.count++] = &product->b;
    swap_axes(&axes, COLUMN, ROW);
    const struct operand a = product->a;
    product->a = product->b;
    product->b = a;
}

static void fold_batches(struct product *product)
{
    struct axes axes;
    collect(&axes, &product->map);
    axes.operand[axes.count++] = &product->a;
    /* b stays out of this: its ROW is k, not m. */
    for (int axis = FIRST_BATCH; axis < product->map.rank; axis++)
        if (product->b.stride[axis] == 0)
            merge_axes(&axes, ROW, axis);
    axes.operand[axes.count++] = &product->b;
    merge_from(&axes, FIRST_BATCH);
}

void opsi_product_simplify(struct product *product)
{
    if (product->map.rank > 2)
        fold_batches(product);
    if (product->map.shape[COLUMN] == 1 && product->map.shape[ROW] > 1 && may_transpose(product))
        opsi_product_transpose(product);
}
