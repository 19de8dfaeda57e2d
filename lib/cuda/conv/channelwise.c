/* Plans depthwise layers and pools, which keep each channel to itself. */
#include "cuda/conv/plan.h"

#include "dispatch/core/order.h"
#include "dispatch/core/simplify.h"

/* At every tap. An operand has no strides for those, so they borrow two axes that filters leave free. */
static bool has_filters_in_quads(const struct conv *conv)
{
    const int64_t *const shape = conv->product.map.shape;
    struct operand filters = conv->product.b;
    filters.stride[ROW] = conv->across.filter_stride;
    filters.stride[DOWN] = conv->down.filter_stride;
    filters.stride[CHANNEL_GROUP] *= shape[CHANNEL_GROUP] > 1;
    return in_quads(&filters, shape[COLUMN]);
}

static const struct kernel *kernel_for(const struct conv *conv, const struct ending *ending)
{
    const struct product *const product = &conv->product;
    const int64_t channels = product->map.shape[COLUMN];
    const int32_t dtype = product->a.dtype;
    if (product->map.is_f64)
        return KERNEL_NAMED(pool_f64);
    if (conv->pool)
        return in_quads(&product->a, channels) ? opsi_cuda_find_kernel(MODULE_POOL, dtype, dtype, 0)
                                               : KERNEL_NAMED(pool_any);
    const bool takes_quads = ending->is_plain && product->b.dtype == dtype &&
                             in_quads(&product->a, channels) && has_filters_in_quads(conv);
    return takes_quads ? opsi_cuda_find_kernel(MODULE_DEPTHWISE, dtype, dtype, 0)
                       : KERNEL_NAMED(depthwise_any);
}

/* A team grows while each member has a row, and the GPU is short of threads. */
static uint32_t team_shift_for(const struct gpu *gpu, const struct conv *conv, int64_t quads)
{
    enum { BUSY_THREADS = 2 * BLOCK_THREADS /* of a multiprocessor */ };
    const int64_t rows = smaller(conv->down.size, conv->down.input);
    const bool is_small = larger(conv->down.size, conv->across.size) <= SMALL_POOL;
    if (!conv->pool || is_small || smaller(conv->across.size, conv->across.input) > POOL_RUN)
        return 0;
    uint32_t shift = 0;
    while (1 << shift < smaller(rows, WARP) && quads << shift < (int64_t)gpu->multiprocessors * BUSY_THREADS)
        shift++;
    return shift;
}

void opsi_cuda_plan_channelwise(struct conv_plan *plan, const struct gpu *gpu, struct conv *conv)
{
    struct product *const product = &conv->product;
    struct conv_arguments *const arguments = &plan->arguments;
    if (!conv->pool)
        opsi_swap_groups_and_filters(product);
    opsi_cuda_write_conv(arguments, conv);
    const int64_t pixel_quads = divide_up(arguments->n, QUAD);
    const int64_t quads = arguments->m * pixel_quads * batch_count(&product->map);
    arguments->pixels_first = has_pixels_first(&product->a) && arguments->m > 1;
    arguments->row_tiles = divisor_of(arguments->m);
    arguments->column_tiles = divisor_of(pixel_quads);
    arguments->quads = (uint32_t)quads;
    arguments->team_shift = team_shift_for(gpu, conv, quads);
    plan->launch = (struct launch){.kernel = kernel_for(conv, &arguments->ending),
                                   .blocks = divide_up(quads << arguments->team_shift, BLOCK_THREADS),
                                   .block_rows = 1,
                                   .threads = BLOCK_THREADS};
}
