/* Every choice that a product on own kernels involves, and the thresholds behind them. */
#include "cpu/product/plan.h"

/* Up to this many rows, b is read where it lies, by k or by n. Above, copying a panel pays for itself. */
enum { MOST_DOT_ROWS = 40, MOST_STREAM_ROWS = 64 };

/* Up to this many rows, quantised weights are decoded again for each tile, in place or from quads. */
enum { MOST_DECODING_ROWS = 8 };

/* From this many rows, a matrix unit makes up for copying weights that are contiguous in k. */
enum { LEAST_MATRIX_ROWS = 12 };

/* Its sums are dear to put down and pick up, so it takes long runs if there is room for their rows. */
enum { LONG_RUN = 1024 };

/* With so few rows, a product is bound by reading b. */
enum { FEW_ROWS = 4 };

/* Weights up to this size are gone before prefetching could pay; those up to the second may well be in a
 * cache, where prefetching slows a kernel that does little but load. */
enum { SMALL_WEIGHTS = 128 << 10, CACHED_WEIGHTS = 3 << 19 };

/* Bytes of a row in a dot product's stretch of k. Longer is better for memory, but a prefetched panel must
 * not push the one in use out of the second-level cache. With one row no panel is prefetched, and the
 * stack is the limit. */
enum { DOT_ROW_BYTES = 4 << 10, SINGLE_ROW_BYTES = 16 << 10 };

/* A single row prefetches this far along each column of b. A long column is stream enough by itself. */
enum { LEAD_BYTES = 1 << 10, LONG_COLUMN_BYTES = 8 << 10 };

/* A panel in use and the next, which is being prefetched, share the second-level cache with the rest. */
enum { PANEL_BYTES = 144 << 10 };

/* Staged rows and sums of one block. Together they should stay in the second-level cache. Where each block of
 * rows copies b for itself, twice the rows are worth the risk. */
enum { MOST_STAGED_BYTES = 176 << 10, MOST_SUMS_BYTES = 384 << 10 };

/* A thread's least share, in vector multiply-adds: about what handing it work costs. Reading a vector of b
 * counts as READ_COST of them, and a matrix unit does MATRIX_GAIN in the time of one. */
enum { LEAST_SHARE = 8192, READ_COST = 3, MATRIX_GAIN = 8 };

/* With this many blocks for each thread, an uneven last round no longer matters. */
enum { AMPLE_BLOCKS = 8 };

bool opsi_plan_prefers_transpose(const struct product *product)
{
    enum { NARROW = 12 };
    const struct map *const map = &product->map;
    const int64_t m = map->shape[ROW], n = map->shape[COLUMN];
    if (!may_transpose(product) || m == 1)
        return false;
    if (least(m, n) <= NARROW && m != n) /* lanes go along n, so that is the place for the long side */
        return n < m;
    return map->out.stride[ROW] == 1 && map->out.stride[COLUMN] != 1;
}

static enum storage storage_of(int32_t dtype)
{
    return dtype == OPS_F16 ? STORED_F16 : dtype == OPS_BF16 ? STORED_BF16 : STORED_REAL;
}

static int64_t staged_size(const struct plan *plan)
{
    return plan->pairs ? 2 : plan->kernels->real_size;
}

/* Cuts k into equal runs, of which only the last has a tail. */
static int even_run(int64_t k, int64_t longest)
{
    enum { GRAIN = 64 };
    return (int)(k <= longest ? k : round_up(divide_up(k, divide_up(k, longest)), GRAIN));
}

static void plan_dot(struct plan *plan, const struct product *product, int64_t weight_bytes)
{
    const int64_t m = product->map.shape[ROW], k = product->k;
    plan->method = METHOD_DOT;
    plan->lookahead = m > 1 || is_quantised(product->b.dtype);
    if (m == 1 && weight_bytes > SMALL_WEIGHTS) {
        const bool long_columns = bytes_of(product->b.dtype, k) >= LONG_COLUMN_BYTES;
        plan->order = long_columns && !plan->kernels->follows_streams ? BY_NEIGHBOURS : BY_QUARTERS;
        plan->lead = plan->kernels->follows_streams ? 0 : LEAD_BYTES;
    }
    plan->run = even_run(k, (m == 1 ? SINGLE_ROW_BYTES : DOT_ROW_BYTES) >>
                                __builtin_ctzll((uint64_t)staged_size(plan)));
}

/* Memory follows few rows of b at once, but each stretch costs a trip through the sums. */
static void plan_stream(struct plan *plan, int64_t m, int64_t weight_bytes)
{
    plan->method = METHOD_STREAM;
    plan->run = m > 8 || weight_bytes <= CACHED_WEIGHTS ? 64 : m > FEW_ROWS ? 32 : 16;
    plan->lookahead = 2;
}

/* A sweep does not prefetch, so it suits weights that are in a cache or that the processor fetches itself. */
static bool is_worth_sweeping(const struct kernels *kernels, int64_t weight_bytes)
{
    return kernels->sweep && weight_bytes > SMALL_WEIGHTS &&
           (kernels->follows_streams || weight_bytes <= CACHED_WEIGHTS);
}

static void plan_sweep(struct plan *plan)
{
    plan->method = METHOD_SWEEP;
    plan->in_place = plan->kernels->sweep;
    plan->lookahead = 0;
    plan->pairs = false;
}

static void plan_on_matrix_unit(struct plan *plan, const struct operand *b)
{
    plan->matrix = plan->pairs = true;
    plan->method = b->packed ? METHOD_PACKED : METHOD_COPY;
    plan->on_copy = plan->kernels->matrix->tile;
    plan->in_place = b->packed ? plan->on_copy : NULL;
    plan->height = MATRIX_ROWS;
    plan->step = 2;
}

static void plan_on_quads(struct plan *plan, const struct operand *b)
{
    plan->expands = false;
    plan->on_copy = plan->quantised->tile;
    plan->in_place = b->packed ? plan->on_copy : NULL;
    plan->height = plan->quantised->tile_rows;
    plan->step = b->dtype == OPS_Q4_0 && plan->quantised->quantise ? 8 : 4;
}

static void choose_quantised_method(struct plan *plan, const struct product *product, int64_t weight_bytes)
{
    const struct operand *const b = &product->b;
    const int64_t m = product->map.shape[ROW];
    const bool integer = product->map.flags & OPS_FAST_MATH;
    const struct quantised_kernels *const kernels =
        integer ? &plan->kernels->integer : &plan->kernels->widening;
    plan->quantised = kernels;
    if (!b->packed && b->stride[ROW] == 1 && kernels->dot && m <= MOST_DECODING_ROWS &&
        !(product->map.flags & OPS_REPRODUCIBLE)) {
        plan_dot(plan, product, weight_bytes);
        plan->in_place = kernels->dot;
        plan->height = kernels->dot_rows;
        plan->step = 32;
        return;
    }
    plan->method = b->packed ? METHOD_PACKED : METHOD_COPY;
    plan->expands = !kernels->tile || (!integer && m > MOST_DECODING_ROWS);
    if (!plan->expands)
        plan_on_quads(plan, b);
}

static void choose_plain_method(struct plan *plan, const struct product *product, int64_t weight_bytes)
{
    const struct kernels *const kernels = plan->kernels;
    const struct operand *const a = &product->a, *const b = &product->b;
    const int64_t m = product->map.shape[ROW], k = product->k;
    const bool any_order = !(product->map.flags & OPS_REPRODUCIBLE);
    const bool b_pairs = b->dtype == OPS_BF16 && kernels->load_pairs;
    const enum storage stored = storage_of(b->dtype);
    const bool both_pairs = any_order && b_pairs && a->dtype == OPS_BF16 && a->stride[COLUMN] == 1;
    const bool pairs = both_pairs && (!kernels->slow_pairs || m <= FEW_ROWS);

    plan->pairs = pairs;
    if (both_pairs && kernels->matrix && k >= MATRIX_DEPTH &&
        (b->packed || m >= (b->stride[ROW] == 1 ? LEAST_MATRIX_ROWS : MATRIX_ROWS))) {
        plan_on_matrix_unit(plan, b);
    } else if (b->packed) {
        const enum storage storage = pairs ? STORED_BOTH_PAIRS : b_pairs ? STORED_PAIRS : stored;
        plan->method = METHOD_PACKED;
        plan->in_place = storage == STORED_REAL ? plan->on_copy : kernels->tile[storage];
        plan->step = b_pairs ? 2 : 1;
    } else if (any_order && b->stride[ROW] == 1 && kernels->dot[stored] && m <= MOST_DOT_ROWS &&
               2 * k >= m * kernels->lanes) {
        /* With a shorter k, summing across lanes would cost more than a transpose. */
        plan_dot(plan, product, weight_bytes);
        plan->in_place = kernels->dot[pairs ? STORED_BOTH_PAIRS : stored];
        plan->height = kernels->dot_rows;
        plan->step = pairs ? 2 * kernels->lanes : kernels->lanes;
    } else if (any_order && b->stride[COLUMN] == 1 && m == 1 && is_worth_sweeping(kernels, weight_bytes)) {
        plan_sweep(plan);
    } else if (b->stride[COLUMN] == 1 && kernels->tile[stored] &&
               m <= (pairs || !any_order ? kernels->tile_rows : MOST_STREAM_ROWS)) {
        plan_stream(plan, m, weight_bytes);
        plan->run = any_order ? plan->run : RUN;
        plan->in_place = stored == STORED_REAL ? plan->on_copy : kernels->tile[stored];
        plan->pairs = false;
    } else if (pairs) {
        plan->on_copy = kernels->tile[STORED_BOTH_PAIRS];
        plan->step = 2;
    }
}

static bool is_worth_prefetching(const struct plan *plan, const struct product *product, int64_t weight_bytes)
{
    const int64_t m = product->map.shape[ROW];
    const bool one_stream = plan->method == METHOD_PACKED && m <= (plan->quantised ? 1 : FEW_ROWS);
    if (one_stream && plan->kernels->follows_streams)
        return false;
    const bool load_bound = m == 1 && product->b.dtype <= OPS_F64;
    return weight_bytes > (load_bound ? CACHED_WEIGHTS : SMALL_WEIGHTS);
}

/* What serves every product is to copy each panel as reals. The rest are faster where they apply. */
static void choose_method(struct plan *plan, const struct product *product)
{
    const struct kernels *const kernels = plan->kernels;
    const int64_t weight_bytes = bytes_of(product->b.dtype, product->k * product->map.shape[COLUMN]);
    plan->method = METHOD_COPY;
    plan->run = RUN;
    plan->pairs = plan->matrix = plan->expands = false;
    plan->quantised = NULL;
    plan->in_place = NULL;
    plan->on_copy = product->map.flags & OPS_REPRODUCIBLE ? kernels->fused_tile : kernels->tile[STORED_REAL];
    plan->height = kernels->tile_rows;
    plan->step = 1;
    plan->lookahead = 1;
    plan->order = AS_FOR_MANY_ROWS;
    plan->lead = 0;
    if (is_quantised(product->b.dtype))
        choose_quantised_method(plan, product, weight_bytes);
    else
        choose_plain_method(plan, product, weight_bytes);
    if (!is_worth_prefetching(plan, product, weight_bytes))
        plan->lookahead = 0;
}

/* Cuts further until the threads can have equal shares. Columns go first, as b is the dearer to fetch twice.
 */
static void cut_for_threads(struct plan *plan, int64_t m, int64_t batches)
{
    for (;;) {
        plan->blocks = batches * plan->row_blocks * plan->column_blocks;
        if (plan->threads == 1 || plan->blocks >= (int64_t)AMPLE_BLOCKS * plan->threads ||
            plan->blocks % plan->threads == 0)
            return;
        const int64_t rows = m / plan->row_blocks, panels = plan->panels / plan->column_blocks;
        const bool has_rows = rows >= 2 * (int64_t)plan->height;
        if (plan->column_blocks < plan->panels && (!has_rows || panels * plan->width >= 2 * rows))
            plan->column_blocks++;
        else if (has_rows)
            plan->row_blocks++;
        else
            return;
    }
}

/* A copy may take half of the scratch memory. A panel narrows to fit, unless it is packed. */
static void choose_width(struct plan *plan, const struct product *product, int64_t scratch)
{
    const struct kernels *const kernels = plan->kernels;
    const int64_t depth = round_up(least(plan->run, product->k), 4);
    const int64_t most = scratch / 2 >> __builtin_ctz((unsigned)kernels->tile_columns);
    if (plan->expands && plan->method == METHOD_PACKED && depth * kernels->real_size > most)
        plan_on_quads(plan, &product->b);
    const bool in_reals = plan->quantised ? plan->expands : !plan->in_place || plan->method == METHOD_STREAM;
    const int64_t quads =
        plan->quantised && plan->method == METHOD_COPY ? bytes_of(product->b.dtype, depth) : 0;
    const int64_t reals = in_reals ? depth * staged_size(plan) : 0;
    plan->width = quads + reals <= most ? kernels->tile_columns : kernels->lanes;
    plan->quads_size = (ptrdiff_t)round_up(quads * plan->width, CACHE_LINE);
    plan->copy_size = plan->quads_size + (ptrdiff_t)round_up(reals * plan->width, CACHE_LINE);
}

/* A deeper stretch is a longer stream for the memory, and one that is all of k leaves no sums waiting. */
static int64_t runs_per_stretch(const struct plan *plan, const struct product *product, int64_t staged_room)
{
    const int64_t run_bytes = product->map.shape[ROW] * plan->a_pitch;
    const bool in_panels = plan->method == METHOD_PACKED || plan->method == METHOD_COPY;
    if (!in_panels || plan->run != RUN || product->k <= RUN || 2 * run_bytes > staged_room)
        return 1;
    const int64_t all = divide_up(product->k, RUN), fitting = staged_room / run_bytes;
    const int64_t most = PANEL_BYTES / bytes_of(product->b.dtype, (int64_t)RUN * plan->width);
    return all <= least(fitting, 2 * most) ? all : divide_up(all, divide_up(all, least(fitting, most)));
}

static void choose_blocks(struct plan *plan, const struct product *product, int64_t scratch)
{
    const struct kernels *const kernels = plan->kernels;
    const int64_t m = product->map.shape[ROW], n = product->map.shape[COLUMN], size = kernels->real_size;

    if (plan->matrix && plan->in_place && scratch >= FULL_SCRATCH / 2)
        plan->run = even_run(product->k, LONG_RUN);
    choose_width(plan, product, scratch);
    plan->panels = (n + plan->width - 1) >> __builtin_ctz((unsigned)plan->width);
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    plan->a_pitch =
        (ptrdiff_t)(plan->method == METHOD_DOT || plan->matrix
                        ? round_up(round_up(plan->run, 32) * staged_size(plan), CACHE_LINE) | CACHE_LINE
                        : STAGED_PITCH * size);

    const int64_t room = scratch - plan->copy_size, sums_row = kernels->tile_columns * size;
    const int64_t staged_room =
        least(plan->matrix || plan->copy_size ? 2 * MOST_STAGED_BYTES : MOST_STAGED_BYTES, room - room / 4);
    const int64_t runs = runs_per_stretch(plan, product, staged_room - m * sums_row);
    plan->sums_pitch = (ptrdiff_t)sums_row;
    plan->depth = (int)(runs * plan->run);
    plan->staged_row = (ptrdiff_t)runs * plan->a_pitch;
    int64_t rows = m;
    plan->row_blocks = 1;
    if (m > staged_room || m * (plan->staged_row + sums_row) > staged_room) {
        plan->row_blocks = divide_up(m, staged_room / (plan->staged_row + sums_row));
        rows = divide_up(m, plan->row_blocks);
    }
    /* Sums wait in scratch memory only in a sweep, or if there is more than one stretch of k. */
    const int64_t sums_room = least(MOST_SUMS_BYTES, room - rows * plan->staged_row);
    plan->column_blocks = 1;
    if ((product->k > plan->depth || plan->method == METHOD_SWEEP) &&
        plan->panels * rows * sums_row > sums_room)
        plan->column_blocks = divide_up(plan->panels, sums_room / (rows * sums_row));
}

void opsi_plan(struct plan *plan, const struct cpu *cpu, const struct product *product, size_t workspace)
{
    const struct map *const map = &product->map;
    const int64_t batches = batch_count(map), m = map->shape[ROW], n = map->shape[COLUMN];
    plan->kernels = map->is_f64 ? &cpu->set.f64 : &cpu->set.f32;
    choose_method(plan, product);
    plan->finish_by_tile = m * n * plan->kernels->real_size > SMALL_WEIGHTS;
    plan->prefetch_rows = plan->method != METHOD_DOT && m > MOST_STREAM_ROWS;

    const double work = (double)(batches * n) * (double)((plan->matrix ? m / MATRIX_GAIN : m) + READ_COST) *
                        (double)(product->k + 1);
    plan->threads = team_share_count(&cpu->team, work, (double)LEAST_SHARE * plan->kernels->lanes);
    const size_t share = plan->threads == 1 ? workspace : workspace / (size_t)plan->threads;
    plan->scratch = share < STACK_SCRATCH  ? 0
                    : share < FULL_SCRATCH ? share & -(size_t)CACHE_LINE
                                           : FULL_SCRATCH;

    choose_blocks(plan, product, plan->scratch ? (int64_t)plan->scratch : STACK_SCRATCH);
    cut_for_threads(plan, m, batches);
    plan->threads = (int)least(plan->threads, plan->blocks);
}
