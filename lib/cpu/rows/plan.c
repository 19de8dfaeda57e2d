/* Every choice that a problem of rows involves, and the thresholds behind them. */
#include "os/for_size.h"

#include "cpu/rows/plan.h"

#include "cpu/map/plan.h"
#include "cpu/product/packed.h"
#include "dispatch/core/order.h"
#include "dispatch/core/simplify.h"

/* A thread's least share, in elements: about what waking it costs. */
enum { LEAST_SHARE = 16384, LEAST_REDUCED_SHARE = 65536, LONG_SHARE = 16 * LEAST_SHARE };

/* Each thread of a scatter reads every index, which only rows of this length repay. */
enum { LEAST_SHARED_ROW = 64 };

/* Setting out on a result, or on a term of many, costs about as much as reading this many scattered elements.
 */
enum { FEW = 8 };

/* The same length as SHORT_ROW is for the others: top k takes far longer to set out on a row. */
enum { SHORT_CHOICE = 512 };

/* With fewer results than this for each thread, shares of whole results would be too uneven. */
enum { LEAST_RESULTS = 4 };

/* The axis from `first` to `end` - 1 along which the most inputs are contiguous, and how many those are. */
struct contiguity {
    int axis, inputs;
};

static struct contiguity most_contiguous(const struct map *map, int first, int end)
{
    struct contiguity best = {first, 0};
    for (int axis = first; axis < end; axis++) {
        int inputs = 0;
        for (int i = 0; i < map->count; i++)
            inputs += map->in[i].stride[axis] == 1;
        if (inputs > best.inputs)
            best = (struct contiguity){axis, inputs};
    }
    return best;
}

static int longest_axis(const struct map *map, int first)
{
    int longest = first;
    for (int axis = first + 1; axis < map->rank; axis++)
        longest = map->shape[axis] > map->shape[longest] ? axis : longest;
    return longest;
}

/* Moves the best axes for vectors to the start of the reduced and of the kept ones, and picks between them.
 */
static bool goes_across(struct rows *rows, int64_t terms)
{
    const struct map *const map = &rows->map;
    const int kept = rows->reduced_axes;
    const bool ordered = (map->flags & OPS_REPRODUCIBLE) && rows->operation <= ROW_MEAN;
    const struct contiguity along = most_contiguous(map, COLUMN, ordered ? ROW : kept);
    if (along.axis != COLUMN)
        opsi_rows_move_axis(rows, along.axis, COLUMN);
    if (terms == 0 || kept >= map->rank)
        return false;
    const struct contiguity across = most_contiguous(map, kept, map->rank);
    if (across.inputs > 0 && map->shape[across.axis] >= FEW)
        opsi_rows_move_axis(rows, across.axis, kept);
    else if (map->shape[kept] < SHORT_ROW && terms <= SHORT_ROW)
        opsi_rows_move_axis(rows, longest_axis(map, kept), kept);
    return map->shape[kept] >= FEW && (terms <= FEW || across.inputs > along.inputs);
}

static void plan_reduction(struct rows_plan *plan, const struct cpu *cpu, struct rows *rows)
{
    const int64_t terms = term_count(rows);
    const bool across = goes_across(rows, terms);
    plan->count = size_of_axes(&rows->map, rows->reduced_axes, OPS_MAX_RANK);
    plan->shares = team_share_count(&cpu->team, (double)plan->count * (double)terms, LEAST_REDUCED_SHARE);
    const int splits = team_share_count(&cpu->team, (double)terms, LEAST_REDUCED_SHARE);
    if (!across && splits > 1 && plan->count < (int64_t)LEAST_RESULTS * splits) {
        plan->method = ROWS_SPLIT;
        for (plan->part_terms = SUM_RUN; plan->part_terms * MOST_PARTS < terms;)
            plan->part_terms *= 2;
        plan->parts = (int)divide_up(terms, plan->part_terms);
        plan->shares = (int)least(splits, plan->parts);
        return;
    }
    plan->method = ROWS_REDUCE;
    plan->reduce = across ? plan->kernels->rows->reduce_across : plan->kernels->rows->reduce_along;
    if (plan->kernels->rows->reduce_abreast && rows->reduced_axes == 1 && terms > 1 && terms <= SHORT_ROW &&
        most_contiguous(&rows->map, ROW, FIRST_BATCH).inputs == 0 &&
        rows->map.shape[ROW] >= plan->kernels->lanes)
        plan->reduce = plan->kernels->rows->reduce_abreast;
    plan->is_general |= !across && is_scattered(&rows->map.in[0], false) && rows->map.in[0].stride[ROW] != 1;
    plan->grain = across ? CACHE_LINE / plan->kernels->real_size : 1;
    if (!across) /* whose rows a narrower share would cut short */
        plan->shares = finer_share_count(plan->shares, (double)plan->count * (double)terms, LONG_SHARE);
    plan->shares = (int)least(plan->shares, divide_up(plan->count, plan->grain));
}

static row_kernel *kernel_for(const struct rows_kernels *kernels, enum row_operation operation)
{
    switch (operation) {
    case ROW_SOFTMAX:
    case ROW_LOG_SOFTMAX: return kernels->softmax;
    case ROW_RMS_NORM:
    case ROW_LAYER_NORM: return kernels->norm;
    case ROW_TOP_K: return kernels->top_k;
    default: return kernels->rope;
    }
}

/* The axis whose rows should be lanes, or COLUMN if vectors are better spent along each row. */
static int axis_of_lanes(const struct rows *rows, const struct kernels *kernels)
{
    const struct map *const map = &rows->map;
    const int64_t length = map->shape[COLUMN], *const stride = map->in[ROW_X].stride;
    const bool chooses = rows->operation == ROW_TOP_K;
    if (rows->operation == ROW_ROPE ||
        length * (rows->operation == ROW_LOG_SOFTMAX ? 2 : 1) > kernels->rows->longest_across)
        return COLUMN;
    const bool has_steps = stride[COLUMN] != 1 || (!chooses && map->out.stride[COLUMN] != 1);
    int axis = map->shape[ROW] >= 4 * (int64_t)kernels->lanes ? ROW : longest_axis(map, ROW);
    for (int other = ROW; other < map->rank && has_steps; other++)
        if ((stride[COLUMN] != 1 ? stride : map->out.stride)[other] == 1 &&
            map->shape[other] >= kernels->lanes / 2)
            axis = other;
    for (int i = ROW_GAMMA; i < map->count; i++)
        if (map->in[i].data && map->in[i].stride[axis] != 0)
            return COLUMN;
    const bool lie_side_by_side = stride[axis] == 1 || map->out.stride[axis] == 1;
    return map->shape[axis] >= kernels->lanes / 2 &&
                   (length <= (chooses ? SHORT_CHOICE : SHORT_ROW) || (has_steps && lie_side_by_side))
               ? axis
               : COLUMN;
}

/* A table that is not packed in panels is an ordinary one: a product's b, read by its columns. */
static void see_through_packing(const struct kernel_set *set, struct rows *rows)
{
    struct operand *const table = &rows->map.in[ROW_X];
    if (!table->packed || packs_in_panels(set, table->dtype))
        return;
    const struct operand b = packed_by_column(*table, rows->map.shape[COLUMN]);
    table->packed = false;
    table->stride[COLUMN] = b.stride[ROW];
    rows->table.stride = b.stride[COLUMN];
}

struct rows_plan opsi_plan_rows(const struct cpu *cpu, struct rows *rows)
{
    struct map *const map = &rows->map;
    struct rows_plan plan = {.kernels = opsi_row_kernels_for(cpu->set, map->is_f64)};
    plan.is_general = map->is_f64 && rows->operation < ROW_GATHER;
    if (is_reduction(rows->operation)) {
        plan_reduction(&plan, cpu, rows);
        return plan;
    }
    plan.count = size_of_axes(map, ROW, map->rank);
    const double elements = (double)plan.count * (double)map->shape[COLUMN];
    const int threads = (int)least(plan.count, team_share_count(&cpu->team, elements, LEAST_SHARE));
    plan.shares = (int)least(plan.count, finer_share_count(threads, elements, LONG_SHARE));
    if (rows->operation == ROW_GATHER) {
        plan.method = ROWS_GATHER;
        see_through_packing(cpu->set, rows);
    } else if (rows->operation == ROW_SCATTER) {
        plan.method = ROWS_SCATTER;
        plan.shares = map->shape[COLUMN] < LEAST_SHARED_ROW ? 1 : threads;
    } else {
        plan.method = ROWS_KERNEL;
        const int lanes = axis_of_lanes(rows, plan.kernels);
        plan.kernel =
            lanes == COLUMN ? kernel_for(plan.kernels->rows, rows->operation) : plan.kernels->rows->across;
        if (lanes > ROW)
            opsi_rows_move_axis(rows, lanes, ROW);
        if (rows->operation == ROW_ROPE && (rows->rope.pairs == 0 || rows->rope.places == 0))
            rows->rope.cosines = rows->rope.sines = without_extent(&rows->rope.sines, map->out.data);
        if (rows->operation == ROW_TOP_K) {
            map->in[ROW_VALUES] = rows->top.values;
            map->count = ROW_VALUES + 1;
        } else {
            plan.streaming = is_worth_streaming(&cpu->tuning, map, plan.count * map->shape[COLUMN]);
        }
    }
    if (plan.method != ROWS_KERNEL || plan.kernel != plan.kernels->rows->across)
        plan.is_general |= map->shape[COLUMN] > 1 &&
                           (has_blocks(map->in[ROW_X].dtype) || is_scattered(&map->in[ROW_X], false) ||
                            (rows->operation != ROW_TOP_K && is_scattered(&map->out, true)));
    return plan;
}
