/* Every choice that a product on own kernels involves, and the thresholds behind them. */
#include "cpu/plan.h"

#include <stdlib.h>
#define T(name, v)                                       \
    ({                                                   \
        static int x = -1;                               \
        if (x < 0)                                       \
            x = getenv(#name) ? atoi(getenv(#name)) : v; \
        x;                                               \
    })

/* Up to these many rows, b is read where it lies. Above, copying a panel pays for itself. */
#define MOST_DOT_ROWS T(DOT, 12)
#define MOST_STREAM_ROWS T(STREAM, 12)
/* Rows of b in flight when it is streamed. More would outnumber the hardware prefetcher's streams. */
#define STREAM_DEPTH T(SDEPTH, 16)
/* The staged rows of a dot product: short enough to stay in the first-level cache while b passes through. */
#define DOT_STAGED_BYTES T(DOTB, 16384)
/* Staged rows and sums of one block. Together they should stay in the second-level cache. */
#define MOST_STAGED_BYTES T(STAGED, 256 << 10)
#define MOST_SUMS_BYTES T(SUMS, 384 << 10)
/* A thread's least share, in vector multiply-adds: about what waking it costs. */
#define LEAST_SHARE T(SHARE, 8192)
/* Reading a vector of b costs about this many multiply-adds. */
enum { READ_COST = 3 };
/* With this many blocks for each thread, an uneven last round no longer matters. */
enum { AMPLE_BLOCKS = 8 };

bool opsi_plan_prefers_transpose(const struct product *product)
{
    enum { NARROW = 12 };
    const struct map *const map = &product->map;
    const int64_t m = map->shape[ROW], n = map->shape[COLUMN];
    if (product->b.packed || m == 1)
        return false;
    if (least(m, n) <= NARROW && m != n) /* lanes go along n, so that is the place for the long side */
        return n < m;
    return map->out.stride[ROW] == 1 && map->out.stride[COLUMN] != 1;
}

static enum format format_of(int32_t dtype)
{
    return dtype == OPS_F16 ? FORMAT_F16 : dtype == OPS_BF16 ? FORMAT_BF16 : FORMAT_REAL;
}

static void choose_method(struct plan *plan, const struct product *product)
{
    const struct kernels *const kernels = plan->kernels;
    const struct operand *const a = &product->a, *const b = &product->b;
    const int64_t m = product->map.shape[ROW];
    const enum format stored = format_of(b->dtype);
    const bool pairs = b->dtype == OPS_BF16 && kernels->load_pairs;
    const bool both_pairs = pairs && a->dtype == OPS_BF16 && a->stride[COLUMN] == 1;

    plan->format = both_pairs ? FORMAT_BOTH_PAIRS : stored;
    plan->depth = RUN;
    if (b->packed) {
        plan->method = METHOD_PACKED;
        if (pairs && !both_pairs)
            plan->format = FORMAT_PAIRS;
    } else if (b->stride[ROW] == 1 && kernels->dot[stored] && m <= MOST_DOT_ROWS &&
               product->k >= m * kernels->lanes / 2) {
        plan->method = METHOD_DOT;
        const int most = DOT_STAGED_BYTES / (both_pairs ? 2 : kernels->real_size);
        plan->depth = (int)(m * product->k <= most ? product->k : most / m & -CACHE_LINE);
    } else if (b->stride[COLUMN] == 1 && kernels->tile[stored] && m <= MOST_STREAM_ROWS) {
        plan->method = METHOD_STREAM;
        plan->format = stored;
        plan->depth = STREAM_DEPTH;
    } else {
        plan->method = METHOD_COPY;
    }
}

/* Cuts further until the threads can have equal shares. Columns go first, as b is the dearer to fetch twice.
 */
static void cut_for_threads(struct plan *plan, int64_t m, int64_t batches)
{
    for (;;) {
        plan->blocks = batches * plan->row_blocks * plan->column_blocks;
        if (plan->blocks >= (int64_t)AMPLE_BLOCKS * plan->threads || plan->threads == 1 ||
            plan->blocks % plan->threads == 0)
            return;
        const int64_t rows = m / plan->row_blocks, panels = plan->panels / plan->column_blocks;
        const bool has_rows = rows >= 2 * (int64_t)plan->kernels->tile_rows;
        if (plan->column_blocks < plan->panels && (!has_rows || panels * plan->width >= 2 * rows))
            plan->column_blocks++;
        else if (has_rows)
            plan->row_blocks++;
        else
            return;
    }
}

static void choose_blocks(struct plan *plan, const struct product *product, int64_t scratch)
{
    const struct kernels *const kernels = plan->kernels;
    const int64_t m = product->map.shape[ROW], n = product->map.shape[COLUMN], size = kernels->real_size;

    const bool copies =
        plan->method != METHOD_DOT && (plan->method != METHOD_PACKED || !kernels->tile[plan->format]);
    const int64_t copied_column = copies ? least(plan->depth, product->k) * size : 0;
    plan->width =
        2 * copied_column * kernels->tile_columns <= scratch ? kernels->tile_columns : kernels->lanes;
    plan->copy_size = (ptrdiff_t)round_up(copied_column * plan->width, CACHE_LINE);
    plan->a_pitch =
        (ptrdiff_t)(plan->method == METHOD_DOT
                        ? round_up(plan->depth * (plan->format == FORMAT_BOTH_PAIRS ? 2 : size), CACHE_LINE) |
                              CACHE_LINE
                        : STAGED_PITCH * size);
    plan->panels = (n + plan->width - 1) >> __builtin_ctz((unsigned)plan->width);

    const int64_t room = scratch - plan->copy_size, sums_row = kernels->tile_columns * size;
    const int64_t staged_room = least(MOST_STAGED_BYTES, room - room / 4);
    int64_t rows = m;
    plan->row_blocks = 1;
    if (m * (plan->a_pitch + sums_row) > staged_room) {
        plan->row_blocks = divide_up(m, staged_room / (plan->a_pitch + sums_row));
        rows = divide_up(m, plan->row_blocks);
    }
    /* Sums wait in scratch memory only if there is more than one stretch of k. */
    const int64_t sums_room = least(MOST_SUMS_BYTES, room - rows * plan->a_pitch);
    plan->column_blocks = 1;
    if (product->k > plan->depth && plan->panels * rows * sums_row > sums_room)
        plan->column_blocks = divide_up(plan->panels, sums_room / (rows * sums_row));
}

void opsi_plan(struct plan *plan, const struct cpu *cpu, const struct product *product, size_t workspace)
{
    const struct map *const map = &product->map;
    const int64_t batches = batch_count(map);
    plan->kernels = map->wide ? &cpu->set.f64 : &cpu->set.f32;
    choose_method(plan, product);

    const double work = (double)(batches * map->shape[COLUMN]) * (double)(map->shape[ROW] + READ_COST) *
                        (double)(product->k + 1);
    plan->threads = team_share_count(&cpu->team, work, (double)LEAST_SHARE * plan->kernels->lanes);
    const size_t share = plan->threads == 1 ? workspace : workspace / (size_t)plan->threads;
    plan->scratch = share < STACK_SCRATCH  ? 0
                    : share < FULL_SCRATCH ? share & -(size_t)CACHE_LINE
                                           : FULL_SCRATCH;

    choose_blocks(plan, product, plan->scratch ? (int64_t)plan->scratch : STACK_SCRATCH);
    cut_for_threads(plan, map->shape[ROW], batches);
    plan->threads = (int)least(plan->threads, plan->blocks);
}
