/* Convolution and pooling: how they are called, how far off they may be, and what they are timed on. */
#include "kit/families/conv.h"

#include "kit/judge.h"

#include <math.h>

/* A timed work's shape. A pool's has no filters. */
enum { N, C, H, W, F, CONV_SIZES = F + 2, POOL_SIZES = F + 1 };

static ops_tensor as_called(const struct work *work, ops_tensor image)
{
    if (work->channels_first || image.rank < 3)
        return image;
    return ops_permute(image, image.rank == 4 ? (const int[]){0, 3, 1, 2} : (const int[]){0, 2, 1});
}

/* A timed window is square, or one row on an image of one row, and its padding keeps the image's size. */
static ops_window window_of(const struct work *work)
{
    ops_window window = work->sliding;
    if (work->shape.rank == 0)
        return window;
    const int64_t *const s = work->shape.size, taps = s[work->shape.rank - 1];
    for (int axis = 0; axis < 2; axis++) {
        window.size[axis] = axis == 0 && s[H] == 1 ? 1 : taps;
        window.pad_before[axis] = (window.size[axis] - 1) / 2;
        window.pad_after[axis] =
            work->op == &conv_ops[CONV] ? window.size[axis] / 2 : window.pad_before[axis];
    }
    window.groups = work->group_size ? s[C] / work->group_size : 1;
    return window;
}

static ops_status call_conv(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    const ops_window window = window_of(work);
    const ops_tensor residual = as_called(work, o->in[CONV_RESIDUAL]);
    return ops_conv(ctx, as_called(work, o->out), as_called(work, o->in[IMAGES]), o->in[FILTERS],
                    o->in[FILTER_BIAS], &window, o->expr, &residual, o->count > CONV_RESIDUAL, work->flags);
}

static ops_status call_pool(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    const ops_window window = window_of(work);
    return ops_pool(ctx, as_called(work, o->out), work->reduction ? work->reduction : OPS_REDUCE_MAX,
                    as_called(work, o->in[IMAGES]), &window, work->flags);
}

static ops_status pack(const ops_context *ctx, const struct work *work, ops_tensor *filters, void *memory,
                       size_t *size)
{
    const ops_window window = window_of(work);
    return memory ? ops_pack_filters(ctx, filters, memory, *size, *filters, &window, work->flags)
                  : ops_pack_filters_size(ctx->handle, size, *filters, &window, work->flags);
}

/* ---- The bounds ---- */

/* With every term counted as positive, and no expression. */
static double *sum_of_terms(const struct job *job)
{
    struct operands terms = job_operands(job, array_magnitudes);
    terms.expr = NULL;
    terms.count = job->work.op->inputs;
    return ask_oracle(job->work, terms);
}

/* For each filter, the sum of its weights' sizes, times the largest pixel. */
static const double *reach_of_filters(const struct job *job)
{
    const struct array *const filters = job->in[FILTERS];
    const int64_t count = filters->view.shape[0];
    double largest = 0, *const reach = filled(count, 0);
    for (int64_t i = 0; i < job->in[IMAGES]->count; i++)
        largest = fmax(largest, fabs(job->in[IMAGES]->values[i]));
    for (int64_t filter = 0, i = 0; filter < count; filter++)
        for (; i < (filter + 1) * (filters->count / count); i++)
            reach[filter] += fabs(filters->values[i]) * largest;
    return reach;
}

/* That of ops_conv(3). For Winograd's transforms it is far tighter than the promise, which is for the worst
 * case and not for random operands. An expression may have a slope of up to gelu's. */
static const double *conv_slack(const struct job *job, const double *wanted)
{
    const struct work *const work = &job->work;
    const struct array *const filters = job->in[FILTERS], *const residual = job->in[CONV_RESIDUAL];
    const int64_t count = filters->view.shape[0], k = count ? filters->count / count : 0;
    const bool fast = work->flags & OPS_FAST_MATH && work->out_type != OPS_F64;
    const double steepest_gelu = 1.13, u = unit_roundoff(computing_type(work->out_type));
    const double of_terms = work->lossless ? 0 : ((double)k + 4) * u + (fast ? 0x1p-7 : 0);
    const double of_reach = !fast ? 0 : filters->view.dtype == OPS_I8 ? 1.0 / 254 : 0x1p-16;
    const double *const reach = reach_of_filters(job);
    const int64_t plane = work->channels_first ? array_size(job->out, 0) *
                                                     (job->out->view.rank == 4 ? array_size(job->out, 1) : 1)
                                               : 1;
    double *const slack = sum_of_terms(job);
    (void)wanted;
    for (int64_t i = 0; count > 0 && i < job->out->count; i++) {
        const double sum = of_terms * slack[i] + of_reach * reach[i / plane % count];
        const double added = residual ? fabs(residual->values[broadcast_index(residual, job->out, i)]) : 0;
        slack[i] = work->expression ? steepest_gelu * sum + u * (9 * slack[i] + added) : sum;
    }
    return slack;
}

/* That of ops_pool(3). */
static const double *pool_slack(const struct job *job, const double *wanted)
{
    enum { RUN = 256 };
    const ops_window window = window_of(&job->work);
    (void)wanted;
    if (job->work.reduction != OPS_REDUCE_SUM && job->work.reduction != OPS_REDUCE_MEAN)
        return NULL;
    const bool has_rows = job->out->view.rank == 4;
    const double rows = has_rows ? (double)window.size[0] : 1, taps = (double)window.size[has_rows];
    double *const slack = sum_of_terms(job);
    for (int64_t i = 0; i < job->out->count; i++)
        slack[i] *= (fmin(taps, RUN) + rows * ceil(taps / RUN) + 2) *
                    unit_roundoff(computing_type(job->work.out_type));
    return slack;
}

/* ---- Shapes and timing ---- */

struct shape image_shape(const struct work *work, int64_t images, int64_t channels, int64_t height,
                         int64_t width)
{
    if (height == 0)
        return work->channels_first ? SHAPE(images, channels, width) : SHAPE(images, width, channels);
    return work->channels_first ? SHAPE(images, channels, height, width)
                                : SHAPE(images, height, width, channels);
}

int64_t outputs_along(const ops_window *window, int axis, int64_t input, int64_t taps)
{
    const int64_t span = (taps - 1) * (window->dilation[axis] ? window->dilation[axis] : 1) + 1;
    return (input + window->pad_before[axis] + window->pad_after[axis] - span) /
               (window->stride[axis] ? window->stride[axis] : 1) +
           1;
}

static void lay_out(const struct work *work, struct operands *o)
{
    const int64_t *const s = work->shape.size;
    const ops_window window = window_of(work);
    const bool convolves = work->op == &conv_ops[CONV];
    const struct shape x = image_shape(work, s[N], s[C], s[H], s[W]);
    const struct shape out =
        image_shape(work, s[N], s[convolves ? F : C], outputs_along(&window, 0, s[H], window.size[0]),
                    outputs_along(&window, 1, s[W], window.size[1]));
    const int64_t filters[] = {s[F], work->group_size ? work->group_size : s[C], window.size[0],
                               window.size[1]};
    o->out = ops_dense(NULL, work->out_type, out.rank, out.size);
    o->in[IMAGES] = ops_dense(NULL, work->type, x.rank, x.size);
    if (convolves) {
        o->in[FILTERS] = ops_dense(NULL, work->weight_type, COUNT(filters), filters);
        o->in[FILTER_BIAS] = ops_vector(NULL, work->out_type, s[F]);
    }
}

/* Images repeat, and so do filters or whole groups. */
static struct shape tile(const struct work *work)
{
    enum { MOST = 3 };
    struct shape shape = work->shape;
    int64_t *const s = shape.size;
    const int64_t groups = window_of(work).groups;
    s[N] = 1;
    if (work->op == &conv_ops[POOL]) {
        s[C] = tile_size(s[C], MOST);
    } else if (groups == 1) {
        s[F] = tile_size(s[F], MOST);
    } else if (groups > 1 && s[C] % work->group_size == 0 && s[F] % groups == 0) {
        s[C] = s[C] / groups * tile_size(groups, MOST);
        s[F] = s[F] / groups * tile_size(groups, MOST);
    }
    return shape;
}

static struct array *timed_input(const struct work *work, int index, ops_dtype dtype, struct shape shape)
{
    struct array *const input = array_new(dtype, shape, DENSE, work->lossless ? INTEGERS : REALS);
    array_scale(input, index == IMAGES ? -6 : 0);
    return input;
}

static double multiply_adds(const struct work *work)
{
    const struct operands o = work_operands(work);
    return elements_in(o.out) * elements_in(o.in[FILTERS]) / (double)work->shape.size[F];
}

static const struct rules conv_rules = {conv_slack, lay_out, tile, timed_input, multiply_adds, NULL, pack};
static const struct rules pool_rules = {pool_slack, lay_out, tile, timed_input, NULL, NULL, NULL};

const struct op conv_ops[] = {
    [CONV] = {"conv", &conv_rules, call_conv, CONV_INPUTS, TAKES_FILTERS | TAKES_WINDOW | TAKES_MODES,
              CONV_SIZES, CONV_SIZES,
              "images, channels, height, width, filters and taps, as in 1x64x56x56x64x3", NULL, 0},
    [POOL] = {"pool", &pool_rules, call_pool, 1, TAKES_WINDOW | TAKES_MODES, POOL_SIZES, POOL_SIZES,
              "images, channels, height, width and taps, as in 1x64x112x112x3", NULL, 0},
    {0},
};
