/* Turns a recipe into a job. */
#include "kit/families/conv_case.h"

struct conv_case plain_conv(ops_dtype dtype, int64_t channels, int64_t side, int64_t filters, int64_t taps)
{
    const struct storage dense = {dtype, DENSE};
    return (struct conv_case){1,
                              channels,
                              side,
                              side,
                              filters,
                              {.size = {taps, taps},
                               .pad_before = {(taps - 1) / 2, (taps - 1) / 2},
                               .pad_after = {taps / 2, taps / 2}},
                              .x = dense,
                              .weights = dense,
                              .out = dense,
                              .bias = dense,
                              .residual = dense,
                              .fill = REALS};
}

struct conv_case plain_pool(ops_dtype dtype, ops_reduction how, int64_t channels, int64_t side, int64_t taps)
{
    struct conv_case c = plain_conv(dtype, channels, side, channels, taps);
    c.pool = how;
    return c;
}

static int axes_of(const struct conv_case *c)
{
    return c->height ? 2 : 1;
}

static int64_t input_along(const struct conv_case *c, int axis)
{
    return axis + 1 < axes_of(c) ? c->height : c->width;
}

/* A pool's windows all hold a pixel if neither the padding nor a dilation can swallow one. */
void draw_window(struct conv_case *c)
{
    ops_window *const w = &c->window;
    for (int axis = 0; axis < axes_of(c); axis++) {
        const int64_t input = input_along(c, axis), widest = c->pool && input < 3 ? input : 3;
        w->stride[axis] = random_in(0, 3);
        w->dilation[axis] = random_in(0, 2) ? random_in(0, 1) : random_in(1, widest);
        const int64_t reach = (w->size[axis] - 1) * (w->dilation[axis] ? w->dilation[axis] : 1);
        const int64_t most = reach + (c->pool ? 0 : 2);
        w->pad_before[axis] = random_in(0, most);
        const int64_t lacking = reach + 1 - input - w->pad_before[axis];
        w->pad_after[axis] = random_in(lacking > 0 ? lacking : 0, most);
    }
    c->rounds_up = random_in(0, 1);
}

void draw_conv_storage(struct conv_case *c, bool is_f64)
{
    struct storage *const all[] = {&c->x, &c->weights, &c->out, &c->bias, &c->residual};
    for (int i = 0; i < COUNT(all); i++) {
        *all[i] = random_storage(is_f64);
        all[i]->dtype = !is_f64 && random_in(0, 1) ? OPS_F32 : all[i]->dtype;
    }
    c->weights.dtype = !is_f64 && random_in(0, 5) == 0 ? OPS_I8 : c->weights.dtype;
    c->bias.dtype = random_in(0, 3) ? c->bias.dtype : 0;
    c->channels_first = random_in(0, 2) == 0;
    c->packed = !c->pool && random_in(0, 1);
}

void draw_conv_epilogue(struct conv_case *c)
{
    static const char *const expressions[] = {
        NULL, "relu(x0)", "clamp(x0, 0, 1.5)", "x1 + x0", "relu(x0 + x1)", "abs(x0) - x1", "max(x0, x0 / 8)"};
    c->expression = RANDOM_OF(expressions);
    c->in_place = random_in(0, 2) == 0;
    c->broadcasts = random_in(0, 2) == 0;
}

static int64_t outputs_of(const struct conv_case *c, int axis)
{
    const ops_window *const w = &c->window;
    const int64_t input = input_along(c, axis), stride = w->stride[axis] ? w->stride[axis] : 1;
    const int64_t lower = outputs_along(w, axis, input, w->size[axis]);
    const bool may_round_up = c->pool && c->rounds_up && lower * stride - w->pad_before[axis] < input;
    return may_round_up ? outputs_along(w, axis, input + stride - 1, w->size[axis]) : lower;
}

static struct shape filters_shape(const struct conv_case *c)
{
    const int64_t channels = c->channels / (c->window.groups ? c->window.groups : 1), *const size =
                                                                                          c->window.size;
    return c->height ? SHAPE(c->filters, channels, size[0], size[1]) : SHAPE(c->filters, channels, size[0]);
}

static void describe(const struct conv_case *c)
{
    const ops_window *const w = &c->window;
    describe_case(
        "pool %d, %dx%dx%dx%d to %d in %d groups, window %dx%d, stride %d %d, dilation %d %d, padding %d+%d "
        "%d+%d, up "
        "%d, x %s/%d filters %s/%d out %s/%d, channels first %d, packed %d, %s, in place %d, flags %u",
        c->pool, (int)c->images, (int)c->channels, (int)c->height, (int)c->width, (int)c->filters,
        (int)w->groups, (int)w->size[0], (int)w->size[1], (int)w->stride[0], (int)w->stride[1],
        (int)w->dilation[0], (int)w->dilation[1], (int)w->pad_before[0], (int)w->pad_after[0],
        (int)w->pad_before[1], (int)w->pad_after[1], c->rounds_up, dtype_name(c->x.dtype), c->x.arrangement,
        dtype_name(c->weights.dtype), c->weights.arrangement, dtype_name(c->out.dtype), c->out.arrangement,
        c->channels_first, c->packed, c->expression ? c->expression : "x0", c->in_place, c->flags);
}

static struct array *residual_for(const struct conv_case *c, struct array *out)
{
    struct shape shape = shape_of(&out->view);
    for (int axis = 0; axis < shape.rank && c->broadcasts; axis++)
        shape.size[axis] = random_in(0, 1) ? shape.size[axis] : 1;
    return c->in_place ? out : array_new(c->residual.dtype, shape, c->residual.arrangement, c->fill);
}

struct job conv_job(const struct conv_case *c)
{
    struct job job = {.work = {.op = &conv_ops[c->pool ? POOL : CONV],
                               .type = c->x.dtype,
                               .weight_type = c->weights.dtype,
                               .out_type = c->out.dtype,
                               .flags = c->flags,
                               .expression = c->expression,
                               .reduction = c->pool,
                               .sliding = c->window,
                               .channels_first = c->channels_first,
                               .lossless = c->fill == INTEGERS,
                               .packed = c->packed}};
    const bool has_residual = expression_inputs(c->expression) > 1;
    const struct shape out = image_shape(&job.work, c->images, c->filters, c->height ? outputs_of(c, 0) : 0,
                                         outputs_of(c, axes_of(c) - 1));
    describe(c);
    job.out = array_new(c->out.dtype, out, c->out.arrangement, has_residual && c->in_place ? c->fill : NANS);
    job.in[IMAGES] =
        array_new(c->x.dtype, image_shape(&job.work, c->images, c->channels, c->height, c->width),
                  c->x.arrangement, c->fill);
    if (c->pool)
        return job;
    job.in[FILTERS] = array_new(c->weights.dtype, filters_shape(c), c->weights.arrangement, c->fill);
    if (c->bias.dtype)
        job.in[FILTER_BIAS] = array_new(c->bias.dtype, SHAPE(c->filters), c->bias.arrangement, c->fill);
    if (has_residual)
        job.in[CONV_RESIDUAL] = residual_for(c, job.out);
    return job;
}

bool takes_conv(const struct conv_case *c)
{
    const int64_t pixels = c->images * (c->height ? outputs_of(c, 0) : 1) * outputs_of(c, axes_of(c) - 1);
    const int64_t taps = c->window.size[0] * (c->height ? c->window.size[1] : 1);
    return affordable(pixels * (c->pool ? c->channels * taps : elements_of(filters_shape(c)))) && sampled();
}

void check_conv(const struct conv_case *c)
{
    if (!takes_conv(c))
        return;
    const struct job job = conv_job(c);
    check_job(&job, NULL);
}
