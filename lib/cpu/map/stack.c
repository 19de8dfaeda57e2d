/* Makes one patch of a stack, with a row for each matrix. An operand whose matrices are no rows as they lie
 * is staged. */
#include "os/for_size.h"

#include "cpu/map/stack.h"

#include "cpu/elements/move.h"
#include "cpu/runtime/integers.h"

struct stack {
    struct view first;
    ptrdiff_t matrix_step;
};

static struct stack stack_of(const struct operand *operand, struct view first, ptrdiff_t skipped)
{
    const ptrdiff_t step = (ptrdiff_t)(operand->stride[FIRST_BATCH] * dtype_size(operand->dtype));
    first.data += skipped * step;
    return (struct stack){first, step};
}

static struct stack dense_stack(char *room, int32_t dtype, const struct patch *shape)
{
    const ptrdiff_t size = (ptrdiff_t)dtype_size(dtype), pitch = shape->columns * size;
    return (struct stack){{room, dtype, pitch, size}, shape->rows * pitch};
}

static bool has_flat_matrices(const struct view *view, const struct patch *shape)
{
    return view->row_step == view->column_step * shape->columns;
}

/* One row of each matrix; or all of it, if it is flat. */
static struct view across(struct stack stack, ptrdiff_t row)
{
    struct view view = view_at(stack.first, row, 0);
    view.row_step = stack.matrix_step;
    return view;
}

static void move_matrices(struct stack to, struct stack from, const struct patch *shape, ptrdiff_t matrices)
{
    enum { FEW_ELEMENTS = 32 };
    const bool by_rows = shape->rows * shape->columns < FEW_ELEMENTS;
    for (ptrdiff_t row = 0; by_rows && row < shape->rows; row++) {
        const struct view out = across(to, row), in = across(from, row);
        opsi_move_elements(&out, &in, matrices, shape->columns);
    }
    for (; !by_rows && matrices > 0;
         matrices--, to.first.data += to.matrix_step, from.first.data += from.matrix_step)
        opsi_move_elements(&to.first, &from.first, shape->rows, shape->columns);
}

void opsi_move_stack(const struct map *map, const struct patch *first, ptrdiff_t matrices)
{
    enum { AT_ONCE = 64 };
    for (ptrdiff_t done = 0; done < matrices; done += AT_ONCE)
        move_matrices(stack_of(&map->out, first->out, done), stack_of(&map->in[0], first->in[0], done), first,
                      (ptrdiff_t)least(AT_ONCE, matrices - done));
}

/* Vectors do it where the rows of all matrices are evenly spaced, unless reals would round the elements. */
static struct view staged(const struct kernels *kernels, char *room, struct stack from,
                          const struct patch *shape, ptrdiff_t matrices)
{
    const bool loads =
        from.matrix_step == from.first.row_step * shape->rows && !is_index_type(from.first.dtype);
    struct stack to = dense_stack(room, loads ? real_dtype(kernels) : from.first.dtype, shape);
    if (loads)
        kernels->elements.load(room, to.first.row_step, &from.first, (int)(matrices * shape->rows),
                               (int)shape->columns);
    else
        move_matrices(to, from, shape, from.matrix_step == 0 ? 1 : matrices);
    to.matrix_step = from.matrix_step == 0 ? 0 : to.matrix_step;
    return across(to, 0);
}

static ptrdiff_t staged_bytes(const struct kernels *kernels, const struct view *view,
                              const struct patch *shape)
{
    return has_flat_matrices(view, shape)
               ? 0
               : shape->rows * shape->columns *
                     (ptrdiff_t)greatest(kernels->real_size, dtype_size(view->dtype));
}

void opsi_evaluate_stack(const struct kernels *kernels, const struct map *map, const struct patch *first,
                         ptrdiff_t matrices)
{
    /* Each operand starts on a line, and a load writes past its end. */
    _Alignas(CACHE_LINE) char room[STAGED_BYTES + (MAX_INPUTS + 1) * 2 * CACHE_LINE];
    ptrdiff_t bytes = staged_bytes(kernels, &first->out, first);
    for (int i = 0; i < first->count; i++)
        bytes += staged_bytes(kernels, &first->in[i], first);
    const ptrdiff_t at_once = bytes ? STAGED_BYTES / bytes : matrices;
    struct patch patch = *first;
    patch.columns *= first->rows;
    for (ptrdiff_t done = 0; done < matrices; done += at_once) {
        char *free = room;
        patch.rows = (ptrdiff_t)least(at_once, matrices - done);
        for (int i = 0; i < first->count; i++) {
            const struct stack in = stack_of(&map->in[i], first->in[i], done);
            const ptrdiff_t taken = staged_bytes(kernels, &in.first, first) * at_once;
            patch.in[i] = taken ? staged(kernels, free, in, first, patch.rows) : across(in, 0);
            free += round_up(taken, CACHE_LINE) + CACHE_LINE;
        }
        const struct stack out = stack_of(&map->out, first->out, done),
                           result = dense_stack(free, out.first.dtype, first);
        patch.out = across(has_flat_matrices(&out.first, first) ? out : result, 0);
        kernels->elements.evaluate(&patch);
        if (!has_flat_matrices(&out.first, first))
            move_matrices(out, result, first, patch.rows);
    }
}
