/* Plans dense and grouped convolutions: the arithmetic, the tile, and the parts of k. */
#include "cuda/conv/plan.h"

#include <math.h>

/* The kernels that multiply in one way: a stem's, and the first of the tiles for other layers. */
struct arithmetic {
    const struct kernel *stem, *tiles;
};

enum { TILES = KERNEL_conv_gemm_bf16_64x64 - KERNEL_conv_gemm_f16_64x64 };

#define ARITHMETIC(type) \
    ((struct arithmetic){KERNEL_NAMED(conv_stem_##type), KERNEL_NAMED(conv_gemm_##type##_64x64)})

static struct arithmetic arithmetic_for(const struct gpu *gpu, const struct product *product)
{
    const int32_t shared_type = product->a.dtype == product->b.dtype ? product->a.dtype : OPS_F32;
    if (shared_type == OPS_F16)
        return ARITHMETIC(f16);
    if (gpu->code_architecture < AMPERE)
        return ARITHMETIC(f32);
    return shared_type == OPS_BF16              ? ARITHMETIC(bf16)
           : product->map.flags & OPS_FAST_MATH ? ARITHMETIC(tf32)
                                                : ARITHMETIC(f32);
}

/* Filters are chunked only if they are contiguous along all of k. */
static void find_chunks(struct conv_arguments *arguments, const struct conv *conv, int32_t dtype)
{
    const struct operand *const x = &conv->product.a, *const filters = &conv->product.b;
    const bool in_taps = bytes_of(dtype, conv->channels) % CHUNK == 0;
    const bool is_one_line =
        (conv->across.size == 1 || conv->across.filter_stride == conv->channels) &&
        (conv->down.size == 1 || conv->down.filter_stride == conv->across.size * conv->channels);
    arguments->in_x.in_taps = arguments->in_filters.in_taps = in_taps;
    arguments->in_x.chunked = x->dtype == dtype && in_taps && in_chunks(x, CONV_AXES, COLUMN);
    arguments->in_filters.chunked =
        filters->dtype == dtype && is_one_line && in_chunks(filters, CONV_AXES, ROW);
}

static double reach_of(const struct window_axis *axis, int64_t stride)
{
    return (double)(axis->size - 1) * axis->dilation * (double)llabs(stride);
}

/* Its table holds offsets of 32 bits. */
static bool is_stem(const struct conv_arguments *arguments, int32_t dtype)
{
    const int64_t *const stride = arguments->x.stride;
    const double reach = reach_of(&arguments->down, stride[DOWN]) +
                         reach_of(&arguments->across, stride[ACROSS]) +
                         (double)arguments->in_x.channels.value * (double)llabs(stride[COLUMN]);
    return arguments->x.dtype == dtype && !arguments->in_x.in_taps && arguments->k <= STEM_DEPTH &&
           larger(arguments->down.size, arguments->across.size) <= STEM_SIDE && reach < INT32_MAX;
}

/* ---- Tiles ---- */

struct choice {
    const struct kernel *kernel;
    int64_t part; /* of k, for each block of a cluster */
};

/* Cycles and rates of a multiprocessor, fitted to layers of ResNets and MobileNetV2 on an H100. */
enum {
    /* Two blocks spend these side by side: */
    START = 2000,
    STAGE_LATENCY = 670,
    LOOSE_LATENCY = 1500, /* more for a stage whose windows are not in chunks */
    /* and take turns at these: */
    BYTES_A_CYCLE = 64,
    SCALAR_PRODUCTS_A_CYCLE = 96,
    OUTPUTS_A_CYCLE = 9,
    MEETING = 1300 /* of a cluster */
};

static int64_t line_bytes(const struct kernel *kernel)
{
    return bytes_of(kernel->a_type, kernel->depth);
}

static int64_t part_count(const struct product *product, struct choice choice)
{
    return larger(1, divide_up(product->k, choice.part));
}

/* Each part is whole shares of a warp. */
static struct choice in_parts(const struct product *product, const struct kernel *kernel, int64_t parts)
{
    const int64_t share = kernel->depth / WARPS_DEEP_FOR(line_bytes(kernel));
    return (struct choice){kernel, round_up(divide_up(larger(product->k, 1), parts), share)};
}

static int64_t sums_bytes(const struct kernel *kernel, int64_t rows)
{
    return bytes_of(kernel->a_type == OPS_F64 ? OPS_F64 : OPS_F32,
                    rows * (kernel->columns + CONV_SUMS_PADDING));
}

/* Shared memory has the ring, which the sums then replace, and after that a cluster's inbox. */
struct room {
    int64_t share; /* the rows that each block finishes */
    int64_t inbox, end;
};

static struct room room_for(const struct gpu *gpu, const struct product *product, struct choice choice)
{
    const struct kernel *const kernel = choice.kernel;
    const int64_t line = line_bytes(kernel), parts = part_count(product, choice);
    const int64_t share = divide_up(smaller(product->map.shape[ROW], kernel->rows), parts);
    const int64_t stages = smaller(STAGES_FOR(line, gpu->code_architecture >= AMPERE),
                                   divide_up(smaller(product->k, choice.part), kernel->depth));
    const int64_t inbox = larger(stages * (kernel->rows + kernel->columns) * (line + CHUNK),
                                 sums_bytes(kernel, kernel->rows * WARPS_DEEP_FOR(line)));
    return (struct room){share, inbox, inbox + (parts > 1 ? sums_bytes(kernel, parts * share) : 0)};
}

/* Every tile does without a cluster. With one, the larger ones do not fit the 99 KiB of sm_120. */
static bool fits(const struct gpu *gpu, const struct product *product, struct choice choice)
{
    enum { MAILBOX_BYTES = CHUNK };
    return room_for(gpu, product, choice).end + MAILBOX_BYTES <= gpu->shared_per_block;
}

static double cycles_of(const struct gpu *gpu, const struct product *product, struct choice choice,
                        bool is_scalar, bool is_chunked)
{
    const struct kernel *const kernel = choice.kernel;
    const int64_t parts = part_count(product, choice), stages = divide_up(choice.part, kernel->depth);
    /* Larger clusters do not tile the groups that multiprocessors come in. */
    const int64_t usable = gpu->multiprocessors - (parts > 2 ? gpu->multiprocessors / 8 : 0);
    const int64_t turns = divide_up(tile_count(&product->map, kernel) * parts, usable);
    const int64_t outputs = (int64_t)kernel->rows * kernel->columns;
    const int64_t stage_work = (kernel->rows + kernel->columns) * line_bytes(kernel) / BYTES_A_CYCLE +
                               (is_scalar ? outputs * kernel->depth / SCALAR_PRODUCTS_A_CYCLE : 0);
    const int64_t waiting = START + stages * (STAGE_LATENCY + (is_chunked ? 0 : LOOSE_LATENCY));
    const int64_t work = stages * stage_work + outputs / OUTPUTS_A_CYCLE;
    return (double)divide_up(turns, 2) * (double)waiting + (double)turns * (double)work +
           (parts > 1 ? MEETING : 0);
}

static struct choice quickest(const struct gpu *gpu, const struct product *product,
                              const struct kernel *tiles, bool is_chunked)
{
    const bool is_scalar = tiles == ARITHMETIC(f32).tiles;
    struct choice best = in_parts(product, tiles, 1);
    double least = INFINITY;
    for (const struct kernel *kernel = tiles; kernel < tiles + TILES; kernel++) {
        for (int parts = 1; parts <= most_in_cluster(gpu); parts++) {
            const struct choice choice = in_parts(product, kernel, parts);
            const double cycles = cycles_of(gpu, product, choice, is_scalar, is_chunked);
            if (cycles < least && fits(gpu, product, choice))
                best = choice, least = cycles;
        }
    }
    return best;
}

/* Each run is a part, if there are multiprocessors for them all. Otherwise one block takes every run. */
static struct choice in_order(const struct gpu *gpu, const struct product *product)
{
    const struct kernel *const kernel =
        product->map.is_f64 ? KERNEL_NAMED(conv_ordered_f64) : KERNEL_NAMED(conv_ordered_f32);
    const int64_t most =
        smaller(most_in_cluster(gpu), gpu->multiprocessors / tile_count(&product->map, kernel));
    const struct choice by_runs = {kernel, ORDERED_RUN};
    return part_count(product, by_runs) <= most && fits(gpu, product, by_runs) ? by_runs
                                                                               : in_parts(product, kernel, 1);
}

static struct choice choose(const struct gpu *gpu, const struct conv *conv, struct conv_arguments *arguments)
{
    const struct product *const product = &conv->product;
    const struct map *const map = &product->map;
    if (map->is_f64 || map->flags & OPS_REPRODUCIBLE || has_rare_expression(map)) {
        find_chunks(arguments, conv, map->is_f64 ? OPS_F64 : OPS_F32);
        return in_order(gpu, product);
    }
    const struct arithmetic arithmetic = arithmetic_for(gpu, product);
    find_chunks(arguments, conv, arithmetic.stem->a_type);
    return is_stem(arguments, arithmetic.stem->a_type)
               ? in_parts(product, arithmetic.stem, 1)
               : quickest(gpu, product, arithmetic.tiles, arguments->in_x.chunked);
}

/* ---- The launch ---- */

void opsi_cuda_plan_dense(struct conv_plan *plan, const struct gpu *gpu, struct conv *conv)
{
    const struct map *const map = &conv->product.map;
    struct conv_arguments *const arguments = &plan->arguments;
    opsi_cuda_write_conv(arguments, conv);
    const struct choice choice = choose(gpu, conv, arguments);
    const struct kernel *const kernel = choice.kernel;
    const struct room room = room_for(gpu, &conv->product, choice);
    const int64_t parts = part_count(&conv->product, choice);
    arguments->pixels_first = has_pixels_first(&map->out);
    arguments->row_tiles = divisor_of(divide_up(arguments->m, kernel->rows));
    arguments->column_tiles = divisor_of(divide_up(arguments->n, kernel->columns));
    arguments->part = (uint32_t)choice.part;
    arguments->share = divisor_of(room.share);
    arguments->inbox = (uint32_t)room.inbox;
    plan->launch = (struct launch){.kernel = kernel,
                                   .blocks = tile_count(map, kernel),
                                   .block_rows = parts,
                                   .threads = BLOCK_THREADS,
                                   .shared_bytes = room.end,
                                   .clustered = parts > 1};
}
