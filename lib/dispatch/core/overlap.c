/* Overlap as an equation in whole numbers: can the sum of step[i] * x[i], each x[i] from 0 to its limit, hit
 * a target? That is NP-hard in general, but real views have nested strides and take a few trials. */
#include "dispatch/core/overlap.h"

#include "dispatch/core/report.h"

enum { MAX_TERMS = 2 * OPS_MAX_RANK + 2 };

/* Trials before the search gives up: some tens of microseconds. */
enum { SEARCH_BUDGET = 4096 };

struct equation {
    int count;
    int budget;
    struct term {
        int64_t step, limit;    /* steps are positive and fall from term to term */
        int64_t reach, divisor; /* the largest sum and the common divisor of this term and those after it */
    } term[MAX_TERMS];
};

static int64_t magnitude(int64_t x)
{
    return x < 0 ? -x : x;
}

static int64_t common_divisor(int64_t x, int64_t y)
{
    while (y != 0) {
        x %= y;
        swap_sizes(&x, &y);
    }
    return x;
}

static void add_term(struct equation *equation, int64_t step, int64_t limit)
{
    if (step == 0 || limit == 0)
        return;
    int at = 0;
    while (at < equation->count && equation->term[at].step > step)
        at++;
    if (at < equation->count && equation->term[at].step == step) {
        equation->term[at].limit += limit;
        return;
    }
    for (int i = equation->count++; i > at; i--)
        equation->term[i] = equation->term[i - 1];
    equation->term[at] = (struct term){.step = step, .limit = limit};
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TERMS deep */
static bool search(struct equation *equation, int first, int64_t target)
{
    if (target == 0)
        return true;
    const struct term *const term = &equation->term[first];
    if (first == equation->count || target < 0 || target > term->reach || target % term->divisor != 0)
        return false;
    const int64_t rest = term->reach - term->step * term->limit;
    for (int64_t x = target / term->step < term->limit ? target / term->step : term->limit;
         x >= 0 && target - x * term->step <= rest && equation->budget-- > 0; x--)
        if (search(equation, first + 1, target - x * term->step))
            return true;
    return false;
}

static bool solvable(struct equation *equation, int64_t target)
{
    int64_t reach = 0, divisor = 0;
    for (int i = equation->count - 1; i >= 0; i--) {
        struct term *const term = &equation->term[i];
        term->reach = reach += term->step * term->limit;
        term->divisor = divisor = common_divisor(term->step, divisor);
    }
    equation->budget = SEARCH_BUDGET;
    return search(equation, 0, target);
}

/* The same view with blocks for its elements, if its type has them. */
static ops_tensor in_blocks(const ops_tensor *tensor)
{
    ops_tensor blocks = *tensor;
    for (int axis = 0; has_blocks(blocks.dtype) && axis < blocks.rank; axis++) {
        int64_t *const elements = axis + 1 < blocks.rank ? &blocks.stride[axis] : &blocks.shape[axis];
        *elements = blocks_of(blocks.dtype, *elements);
    }
    return blocks;
}

/* The offsets of the argument's bytes from its lowest. */
static void add_bytes(struct equation *equation, const struct argument *argument)
{
    const ops_tensor *const tensor = argument->tensor;
    if (!tensor || tensor->layout != 0) {
        add_term(equation, 1, (int64_t)(argument->end - argument->begin - 1));
        return;
    }
    const int64_t element = dtype_size(tensor->dtype);
    const ops_tensor units = in_blocks(tensor);
    add_term(equation, 1, element - 1);
    for (int axis = 0; axis < units.rank; axis++)
        add_term(equation, magnitude(stride_from_end(&units, axis)) * element,
                 size_from_end(&units, axis) - 1);
}

/* Counting up from out's lowest byte and down from the other's highest, can the two meet? */
ops_status opsi_check_interleaved(const struct argument *out, const struct argument *other)
{
    if (is_empty(out) || is_empty(other))
        return OPS_OK;
    struct equation equation = {0};
    add_bytes(&equation, out);
    add_bytes(&equation, other);
    if (!solvable(&equation, (int64_t)(other->end - 1 - out->begin)))
        return OPS_OK;
    return opsi_fail(OPS_ERR_ARGUMENT, "%s overlaps %s", out->name, other->name);
}

static bool same_elements(const ops_tensor *out, const ops_tensor *input)
{
    if (out->data != input->data || dtype_size(out->dtype) != dtype_size(input->dtype))
        return false;
    for (int axis = 0; axis < out->rank; axis++)
        if (stride_from_end(out, axis) != stride_from_end(input, axis))
            return false;
    return true;
}

ops_status opsi_check_apart_or_same(const struct argument *out, const struct argument *input)
{
    return same_elements(out->tensor, input->tensor) ? OPS_OK : check_apart(out, input);
}

/* Does each axis step over all that the axes inside it span, as in any slice of a row-major array? */
static bool is_nested(const ops_tensor *tensor)
{
    int64_t spanned = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] == 1)
            continue;
        const int64_t step = magnitude(tensor->stride[axis]);
        if (step <= spanned)
            return false;
        spanned += step * (tensor->shape[axis] - 1);
    }
    return true;
}

/* Can two indices that agree before this axis, and differ on it, name one element? Their difference is from 1
 * to size - 1 here, and from 1 - size to size - 1 on each later axis. */
static bool collides_at(const ops_tensor *tensor, int axis)
{
    struct equation equation = {0};
    const int64_t step = magnitude(tensor->stride[axis]);
    int64_t target = -step;
    add_term(&equation, step, tensor->shape[axis] - 2);
    for (int later = axis + 1; later < tensor->rank; later++) {
        const int64_t last = tensor->shape[later] - 1;
        if (last == 0)
            continue;
        add_term(&equation, magnitude(tensor->stride[later]), 2 * last);
        target += magnitude(tensor->stride[later]) * last;
    }
    return solvable(&equation, target);
}

ops_status opsi_check_distinct_elements(const struct argument *out)
{
    const ops_tensor *const tensor = out->tensor;
    if (is_empty(out) || is_nested(tensor))
        return OPS_OK;
    for (int axis = tensor->rank - 1; axis >= 0; axis--)
        if (tensor->shape[axis] > 1 && (tensor->stride[axis] == 0 || collides_at(tensor, axis)))
            return opsi_fail(OPS_ERR_ARGUMENT, "%s overlaps itself: it is %s, with stride %lld on axis %d",
                             out->name, opsi_shape_text(tensor).text, (long long)tensor->stride[axis], axis);
    return OPS_OK;
}
