/* Draws an operator, and then its sizes, types and layouts. */
#include "bench/sweep/calls.h"

#include "kit/families.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_OPERATIONS = 200000000 };

/* With about the vector operations that each takes for an element. */
static const struct formula {
    const char *text;
    double operations;
} formulas[] = {{"relu(x0)", 1},     {"x0 * x1", 1},  {"(x0 - x1) * x2", 2}, {"where(x0 < x1, x0, 0)", 4},
                {"pow(x0, 3)", 2},   {"exp(x0)", 20}, {"gelu(x0)", 35},      {"silu(x0) * x1", 30},
                {"x0 * cos(x1)", 30}};

static bool is(const struct work *work, const char *name)
{
    return strstr(work->op->name, name) == work->op->name;
}

static bool one_in(int count)
{
    return random_in(1, count) == 1;
}

/* Every octave is as likely as another. Networks favour multiples of 16. */
static int64_t size_in(int64_t low, int64_t high)
{
    const int64_t size = llround((double)low * pow((double)high / (double)low, fabs(random_real())));
    return size > 16 && one_in(2) ? round_up(size, 16) : size;
}

static struct shape any_shape(int rank)
{
    struct shape shape = {rank, {0}};
    const int64_t longest = random_in(0, rank - 1);
    int64_t left = size_in(FEWEST_ELEMENTS, one_in(8) ? 8000000 : 1000000);
    for (int axis = 0; axis < rank; axis++)
        if (axis != longest)
            left = left / (shape.size[axis] = size_in(2, left / 2 > 2 ? left / 2 : 2)) + 1;
    shape.size[longest] = left;
    return shape;
}

static void draw_product(struct work *work)
{
    work->weight_type = work->type != OPS_F64 && one_in(2) ? random_type(is_weight_type) : work->type;
    const int64_t m = size_in(1, 4096), n = size_in(1, 16384),
                  k = round_up(size_in(1, 16384), dtype_group(work->weight_type));
    work->shape = is(work, "gemv") ? SHAPE(n, k) : SHAPE(m, n, k);
    work->flags =
        (one_in(2) || has_blocks(work->weight_type) ? OPS_TRANS_B : 0) | (one_in(3) ? OPS_FAST_MATH : 0);
    work->packed = !is(work, "gemv") && one_in(3);
    work->alpha = 1;
}

static void draw_windows(struct work *work)
{
    const int64_t channels = size_in(1, 512), side = size_in(7, 256), taps = 2 * random_in(0, 2) + 1;
    const int64_t height = one_in(8) ? 1 : side, width = height == 1 ? side * side : side;
    const bool convolves = is(work, "conv");
    work->group_size = convolves && one_in(3);
    work->shape = convolves
                      ? SHAPE(1, channels, height, width, work->group_size ? channels : size_in(1, 512), taps)
                      : SHAPE(1, channels, height, width, taps + (taps == 1));
    work->sliding.stride[0] = work->sliding.stride[1] = random_in(1, 2);
    work->channels_first = one_in(3);
    work->packed = convolves && one_in(2);
}

static void draw_attention(struct work *work)
{
    const int64_t kv_heads = size_in(1, 16), keys = size_in(16, 8192), size = 8 * size_in(4, 16);
    work->shape = SHAPE(size_in(1, 4), kv_heads * size_in(1, 8), kv_heads, one_in(2) ? 1 : size_in(1, keys),
                        keys, size);
    work->weight_type = work->type != OPS_F64 && one_in(3) ? random_type(is_mixable) : work->type;
    work->flags = one_in(2) ? OPS_CAUSAL : 0;
}

static void draw_sizes_and_types(struct work *work)
{
    const struct op *const op = work->op;
    work->type = one_in(2) ? OPS_F32 : one_in(8) ? OPS_F64 : random_type(is_mixable);
    work->shape = any_shape(
        (int)random_in(op->least_rank < 4 ? op->least_rank : 4, op->most_rank < 4 ? op->most_rank : 4));
    work->epsilon = 1e-5;
    if (op->takes & TAKES_WEIGHTS) {
        draw_product(work);
    } else if (op->takes & TAKES_WINDOW) {
        draw_windows(work);
    } else if (op->takes & TAKES_CACHE) {
        draw_attention(work);
    } else if (is(work, "top_k")) {
        work->shape = any_shape(2);
        work->shape.size[work->shape.rank++] = one_in(2) ? 1 : size_in(1, 50);
    } else if (is(work, "rope")) {
        work->shape = SHAPE(size_in(16, 2048), size_in(1, 32), 8 * size_in(4, 16));
        work->flags = one_in(2) ? OPS_INTERLEAVED : 0;
    } else if (is(work, "copy") || is(work, "gather") || (is(work, "map") && one_in(4))) {
        work->out_type = random_type(is(work, "copy") && one_in(16) ? is_quantisable : is_number_type);
        work->type = work->weight_type =
            one_in(3) ? work->out_type : random_type(one_in(8) ? is_quantised : is_number_type);
        int64_t *const length = &work->shape.size[work->shape.rank - 1];
        *length = round_up(round_up(*length, dtype_group(work->type)), dtype_group(work->out_type));
    }
}

enum layout { AS_IT_IS, PERMUTED, WITH_GAPS, BROADCAST, REVERSED, STEPPED, LAYOUTS };

static void rearrange(ops_tensor *tensor, enum layout layout)
{
    const int64_t *const order = shuffled(tensor->rank), shared = random_in(1, (1 << tensor->rank) - 1);
    int64_t stride = layout == STEPPED ? 2 : 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        const int64_t axis = layout == PERMUTED ? order[i] : i;
        const bool innermost = i == tensor->rank - 1;
        if (layout == BROADCAST && shared >> axis & 1)
            tensor->shape[axis] = 1;
        tensor->stride[axis] = layout == REVERSED && innermost ? -stride : stride;
        stride *= tensor->shape[axis] + (layout == WITH_GAPS && innermost ? random_in(1, 16) : 0);
    }
}

/* In elements, with its gaps. */
static double span_of(const ops_tensor *tensor)
{
    double span = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        span += (double)(tensor->shape[axis] - 1) * fabs((double)tensor->stride[axis]);
    return span;
}

static void describe_operand(struct call *call, const ops_tensor *tensor)
{
    char *at = strchr(call->text, '\0');
    bool has_unit_stride = elements_in(*tensor) == 1;
    at += sprintf(at, "; %s", dtype_name((ops_dtype)tensor->dtype));
    for (int axis = 0; axis < tensor->rank; axis++) {
        const int64_t stride = tensor->shape[axis] > 1 ? tensor->stride[axis] : 0;
        at += sprintf(at, "%c%lld", axis ? ':' : ' ', (long long)stride);
        has_unit_stride |= stride == 1;
    }
    call->is_contiguous &= has_unit_stride;
}

static void describe_work(struct call *call)
{
    const struct work *const work = &call->work;
    char *at = call->text + sprintf(call->text, "%s", work->expression ? work->expression : "");
    for (int axis = 0; axis < work->shape.rank; axis++)
        at += sprintf(at, "%s%lld",
                      axis              ? "x"
                      : at > call->text ? " "
                                        : "",
                      (long long)work->shape.size[axis]);
    sprintf(at, "%s%s%s%s%s%s%s%s", work->flags & OPS_TRANS_B ? " NK" : "", work->packed ? " packed" : "",
            work->flags & OPS_FAST_MATH ? " fast" : "", work->flags & OPS_CAUSAL ? " causal" : "",
            work->flags & OPS_INTERLEAVED ? " interleaved" : "", work->group_size ? " depthwise" : "",
            work->sliding.stride[0] > 1 ? " strided" : "", work->channels_first ? " channels first" : "");
}

/* For each element of the largest operand. */
static double operations_beside_products(const struct work *work)
{
    const double taps = (double)work->shape.size[work->shape.rank - 1],
                 stride = (double)work->sliding.stride[0];
    return strstr(work->op->name, "softmax") ? 20 : is(work, "pool") ? taps * taps / (stride * stride) : 0;
}

/* False if the call is too small or too large. */
static bool lay_out(struct call *call, double operations_of_formula)
{
    const struct work *const work = &call->work;
    struct operands *const o = &call->operands;
    const bool elementwise = work->op->rules == op_named("map")->rules, all_dense = one_in(3);
    double largest = 0;
    call->is_contiguous = true;
    describe_work(call);
    for (int i = -1; i < o->count; i++) {
        ops_tensor *const tensor = i < 0 ? &o->out : &o->in[i];
        const enum layout layout = one_in(2) ? AS_IT_IS : (enum layout)random_in(PERMUTED, LAYOUTS - 1);
        if (!all_dense && tensor->rank > 1 && !has_blocks(tensor->dtype) &&
            !(work->op->takes & TAKES_WINDOW) && !(i >= 0 && work->op->indices >> i & 1) &&
            (layout != BROADCAST || (elementwise && i >= 0)))
            rearrange(tensor, layout);
        const double elements = elements_in(*tensor), span = span_of(tensor),
                     bytes = span * bytes_in(*tensor) / elements;
        if (bytes > MOST_OPERAND_BYTES)
            return false;
        const bool only_moved = work->type == work->out_type && (is(work, "copy") || is(work, "gather"));
        const bool is_stored =
            i >= WEIGHTS && i < WEIGHTS + stored_inputs(work->op) && work_multiply_adds(work) > 0;
        call->bytes += only_moved || is_stored ? bytes : fmax(bytes, elements * sizeof(float));
        largest = fmax(largest, elements);
        describe_operand(call, tensor);
    }
    call->operations = work_multiply_adds(work) + operations_of_formula * elements_in(o->out) +
                       operations_beside_products(work) * largest;
    return largest >= FEWEST_ELEMENTS && call->operations <= MOST_OPERATIONS;
}

static const struct op *any_op(void)
{
    const struct op *drawn = next_op(NULL);
    int count = 0;
    for (const struct op *op = drawn; op; op = next_op(op))
        drawn = one_in(++count) ? op : drawn;
    /* These two have the most kinds of call. */
    return one_in(4) ? op_named(one_in(2) ? "map" : "copy") : drawn;
}

void draw_call(struct call *call, uint64_t seed)
{
    random_restart(seed);
    const struct op *const op = any_op();
    struct formula formula;
    do {
        formula = op->takes & TAKES_EXPRESSION ? RANDOM_OF(formulas) : (struct formula){0};
        struct work work = {op, .expression = formula.text};
        draw_sizes_and_types(&work);
        *call = (struct call){.work = settled(work)};
        call->operands = work_operands(&call->work);
    } while (call->operands.count > MOST_INPUTS || !lay_out(call, formula.operations));
}
