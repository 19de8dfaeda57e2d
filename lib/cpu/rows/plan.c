/* Every choice that a problem of rows involves, and the thresholds behind them. */
#include "cpu/rows/plan.h"

#include "cpu/map/plan.h"
#include "cpu/product/packed.h"
#include "dispatch/core/order.h"
#include "dispatch/core/simplify.h"

/* A thread's least share, in elements: about what waking it costs. */
enum { LEAST_SHARE = 16384, LEAST_REDUCED_SHARE = 65536 };

/* Each thread of a scatter reads every index, which only rows of this length repay. */
enum { LEAST_SHARED_ROW = 64 };

/* Setting out on a result, or on a term of many, costs about as much as reading this many scattered elements.
 */
enum { FEW = 8 };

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
    if (across.axis != kept && map->shape[across.axis] >= FEW)
        opsi_rows_move_axis(rows, across.axis, kept);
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
    plan->grain = across ? CACHE_LINE / plan->kernels->real_size : 1;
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
    if (is_reduction(rows->operation)) {
        plan_reduction(&plan, cpu, rows);
        return plan;
    }
    plan.count = size_of_axes(map, ROW, map->rank);
    const double elements = (double)plan.count * (double)map->shape[COLUMN];
    plan.shares = (int)least(plan.count, team_share_count(&cpu->team, elements, LEAST_SHARE));
    if (rows->operation == ROW_GATHER) {
        plan.method = ROWS_GATHER;
        see_through_packing(cpu->set, rows);
    } else if (rows->operation == ROW_SCATTER) {
        plan.method = ROWS_SCATTER;
        plan.shares = map->shape[COLUMN] < LEAST_SHARED_ROW ? 1 : plan.shares;
    } else {
        plan.method = ROWS_KERNEL;
        plan.kernel = kernel_for(plan.kernels->rows, rows->operation);
        if (rows->operation == ROW_ROPE && (rows->rope.pairs == 0 || rows->rope.places == 0))
            rows->rope.cosines = rows->rope.sines = without_extent(&rows->rope.sines, map->out.data);
        if (rows->operation == ROW_TOP_K) {
            map->in[ROW_VALUES] = rows->top.values;
            map->count = ROW_VALUES + 1;
        } else {
            plan.streaming = is_worth_streaming(&cpu->tuning, map, plan.count * map->shape[COLUMN]);
        }
    }
    return plan;
}
