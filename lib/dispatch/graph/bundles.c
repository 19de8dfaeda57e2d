/* A bundle grows from its first step for as long as the next one belongs in it. If the backend declines it,
 * it is offered shorter. */
#include "os/for_size.h"

#include "dispatch/graph/bundles.h"

#include "dispatch/graph/matching.h"
#include "dispatch/graph/spans.h"

#include <string.h>

enum { MOST_MEMBERS = 1 + 3 * MOST_BRANCHES };

/* The admit functions below are given the newcomer, and a copy of it. From the copy they drop the operands
 * that pass within the bundle, which leaves those that must keep clear of the other members. */

static bool is_same_matrix(const struct operand *one, const struct operand *other)
{
    return one->data == other->data && one->dtype == other->dtype &&
           !memcmp(one->stride, other->stride, FIRST_BATCH * sizeof *one->stride);
}

static bool has_shape(const struct map *map, int64_t rows, int64_t columns)
{
    return map->shape[ROW] == rows && map->shape[COLUMN] == columns && batch_count(map) == 1;
}

static bool is_bare(const struct branch *branch)
{
    return !branch->reads_previous && !branch->rope.rows && !branch->scatter.rows;
}

static bool admit_norm(struct bundle *bundle, const struct rows *norm)
{
    if (bundle->norm || bundle->count > 0 || norm->map.out.data == norm->map.in[ROW_X].data)
        return false;
    bundle->norm = norm;
    return true;
}

static bool takes_the_input(const struct bundle *bundle, const struct product *product)
{
    const int64_t m = product->map.shape[ROW];
    if (bundle->count == 0)
        return !bundle->norm || (is_same_matrix(&product->a, &bundle->norm->map.out) &&
                                 has_shape(&bundle->norm->map, m, product->k));
    const struct product *const first = bundle->branch[0].product;
    return is_same_matrix(&product->a, &first->a) && m == first->map.shape[ROW] && product->k == first->k;
}

static bool admit_product(struct bundle *bundle, const struct product *product, struct product *rest)
{
    const struct map *const map = &product->map;
    if (bundle->count == MOST_BRANCHES || product->k == 0 || batch_count(map) != 1 ||
        !takes_the_input(bundle, product))
        return false;
    struct branch *const branch = &bundle->branch[bundle->count++];
    branch->product = product;
    rest->a.data = NULL;
    if (branch == bundle->branch || map->count < 2 || !is_bare(branch - 1))
        return true;
    const struct map *const previous = &branch[-1].product->map;
    if (is_same_matrix(&map->in[1], &previous->out) &&
        has_shape(previous, map->shape[ROW], map->shape[COLUMN])) {
        branch->reads_previous = true;
        rest->map.in[1].data = NULL;
        if (is_same_matrix(&map->out, &previous->out))
            rest->map.out.data = NULL;
    }
    return true;
}

/* Whether the rows are those of a branch's latest value, cut into heads. */
static bool match_heads(struct tail *tail, const struct branch *branch, const struct rows *rows)
{
    const struct map *const product = &branch->product->map, *const map = &rows->map;
    const int64_t n = product->shape[COLUMN], size = map->shape[COLUMN];
    const int64_t shape[OPS_MAX_RANK] = {size, product->shape[ROW], n / size, 1, 1, 1};
    struct operand value = branch->rope.rows ? branch->rope.out : product->out;
    value.stride[HEAD] = size * value.stride[COLUMN];
    struct matching matching;
    if (n % size != 0 || !opsi_match(&matching, &value, shape, map, &map->in[ROW_X]) ||
        matching.axis[COLUMN] != COLUMN)
        return false;
    *tail = (struct tail){rows, opsi_on_matched_axes(&matching, &map->out),
                          opsi_on_matched_axes(&matching, &map->in[ROW_INDEX])};
    return rows->operation == ROW_SCATTER || n == size ||
           tail->out.stride[HEAD] == size * tail->out.stride[COLUMN];
}

static bool admit_tail(struct bundle *bundle, const struct rows *rows, struct map *rest)
{
    const bool turns = rows->operation == ROW_ROPE;
    for (int i = 0; i < bundle->count; i++) {
        struct branch *const branch = &bundle->branch[i];
        const bool is_paired = branch->reads_previous || (i + 1 < bundle->count && branch[1].reads_previous);
        struct tail tail;
        if (is_paired || branch->scatter.rows || (turns && branch->rope.rows) ||
            !match_heads(&tail, branch, rows))
            continue;
        *(turns ? &branch->rope : &branch->scatter) = tail;
        if (turns && rest->out.data == rest->in[ROW_X].data) /* legal only for the very same view */
            rest->out.data = NULL;
        rest->in[ROW_X].data = NULL;
        return true;
    }
    return false;
}

static bool admit(struct bundle *bundle, const struct problem *problem, struct problem *rest)
{
    if (problem->family != FAMILY_ROWS)
        return problem->family == FAMILY_PRODUCT && admit_product(bundle, &problem->product, &rest->product);
    switch (problem->rows.operation) {
    case ROW_RMS_NORM:
    case ROW_LAYER_NORM: return admit_norm(bundle, &problem->rows);
    case ROW_ROPE:
    case ROW_SCATTER: return admit_tail(bundle, &problem->rows, &rest->rows.map);
    default: return false;
    }
}

static bool disturbs(const ops_handle *handle, const struct problem *writer, const struct problem *other)
{
    return opsi_fate_in(handle, other, opsi_output_of(writer)) != IGNORED;
}

/* Returns how many members it found. If that is not the most, the bundle may hold one that was turned away.
 */
static int gather(struct bundle *bundle, const ops_handle *handle, const struct step *first, int most)
{
    *bundle = (struct bundle){0};
    int members = 0;
    for (const struct step *step = first; step && members < most; step = step->next, members++) {
        struct problem rest = step->problem;
        if (!admit(bundle, &step->problem, &rest))
            break;
        for (const struct step *earlier = first; earlier != step; earlier = earlier->next)
            if (disturbs(handle, &earlier->problem, &rest) || disturbs(handle, &rest, &earlier->problem))
                return members;
    }
    return members;
}

static ops_status start_bundle(ops_graph *graph, struct step *first)
{
    const ops_handle *const handle = graph->ctx.handle;
    const struct bundler *const bundler = handle->backend->bundler;
    struct bundle bundle;
    for (int members = gather(&bundle, handle, first, MOST_MEMBERS); members > 1; members--) {
        if (!first->bundle_plan)
            TRY(opsi_host_alloc(&handle->settings, &first->bundle_plan, bundler->plan_size,
                                _Alignof(max_align_t)));
        gather(&bundle, handle, first, members);
        if (bundler->plan(&graph->ctx, &bundle, first->bundle_plan)) {
            first->followers = members - 1;
            break;
        }
    }
    return OPS_OK;
}

ops_status opsi_find_bundles(ops_graph *graph)
{
    for (struct step *step = graph->steps; step && graph->ctx.handle->backend->bundler; step = after(step))
        TRY(start_bundle(graph, step));
    return OPS_OK;
}
