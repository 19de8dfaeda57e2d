/* Gather and scatter: how they are called and timed, their cases, and a short course through them. */
#include "kit/families/indexing.h"

static ops_status call_gather(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    (void)work;
    return ops_gather(ctx, o->out, o->in[SOURCE], o->in[INDICES]);
}

static ops_status call_scatter(const ops_context *ctx, const struct work *work, const struct operands *o)
{
    (void)work;
    return ops_scatter(ctx, o->out, o->in[SOURCE], o->in[INDICES]);
}

/* ---- Timing: every row of a table is moved once, in a random order ---- */

static void lay_out(const struct work *work, struct operands *o)
{
    o->in[INDICES] = ops_vector(NULL, OPS_I32, work->shape.size[0]);
    o->in[SOURCE] = ops_matrix(NULL, work->weight_type, work->shape.size[0], work->shape.size[1]);
}

static struct shape tile(const struct work *work)
{
    enum { COLUMNS = 61 };
    const bool blocks = has_blocks(work->weight_type);
    return SHAPE(work->shape.size[0],
                 blocks ? dtype_group(work->weight_type) : tile_size(work->shape.size[1], COLUMNS));
}

static struct array *timed_input(const struct work *work, int index, ops_dtype dtype, struct shape shape)
{
    (void)work;
    return index == INDICES ? array_of_integers(dtype, shape, DENSE, shuffled(shape.size[0]))
                            : array_new(dtype, shape, DENSE, REALS);
}

static const struct rules rules = {NULL, lay_out, tile, timed_input, NULL, NULL, NULL};

#define ROWS_AND_LENGTH 2, 2, "rows and their length, as in 512x4096", NULL, 1U << INDICES
const struct op indexing_ops[] = {
    [GATHER] = {"gather", &rules, call_gather, 2, TAKES_TABLE, ROWS_AND_LENGTH},
    [SCATTER] = {"scatter", &rules, call_scatter, 2, 0, ROWS_AND_LENGTH},
    {0},
};

/* ---- Cases ---- */

static struct array *indices_for(const struct indexing_case *c)
{
    static const int64_t skipped[] = {-1, -1, -7, INT64_MIN};
    const int64_t rows = c->table.size[0], count = elements_of(c->indices), *const order = shuffled(rows);
    int64_t *const indices = temporary((size_t)count * sizeof *indices);
    for (int64_t i = 0, used = 0; i < count; i++)
        indices[i] = c->op == GATHER                  ? random_in(0, rows - 1)
                     : used < rows && random_in(0, 5) ? order[used++]
                                                      : RANDOM_OF(skipped);
    return array_of_integers(random_type(is_index_type), c->indices,
                             c->from.arrangement == DENSE ? DENSE : random_arrangement(), indices);
}

struct job indexing_job(const struct indexing_case *c)
{
    struct shape picked = c->indices;
    for (int axis = 1; axis < c->table.rank; axis++)
        picked.size[picked.rank++] = c->table.size[axis];
    const bool gathers = c->op == GATHER, broadcast = c->from.arrangement != DENSE;
    struct job job = {.work = {&indexing_ops[c->op], .flags = OPS_TRANS_B, .packed = c->packed}};
    job.in[INDICES] = indices_for(c);
    job.in[SOURCE] = array_new(c->from.dtype,
                               gathers     ? c->table
                               : broadcast ? random_broadcast(picked)
                                           : picked,
                               c->from.arrangement, REALS);
    if (is_float(c->from.dtype) && is_integer(c->to.dtype))
        array_scale(job.in[SOURCE], 9); /* past where a byte saturates */
    job.out = array_new(c->to.dtype, gathers ? picked : c->table, c->to.arrangement, gathers ? NANS : REALS);
    describe_case("%s from %s %s to %s %s by %s %s, arranged %d and %d, packed %d", job.work.op->name,
                  dtype_name(c->from.dtype), shape_text(job.in[SOURCE]), dtype_name(c->to.dtype),
                  shape_text(job.out), dtype_name(job.in[INDICES]->view.dtype), shape_text(job.in[INDICES]),
                  c->from.arrangement, c->to.arrangement, c->packed);
    return job;
}

void check_indexing(const struct indexing_case *c)
{
    if (!sampled())
        return;
    const struct job job = indexing_job(c);
    check_job(&job, NULL);
}

/* ---- The course ---- */

static void check_in_every_type(int op)
{
    FOR_EACH_TYPE(from, is_number_type) {
        check_indexing(
            &(struct indexing_case){op, SHAPE(9), SHAPE(20, 256), {from, DENSE}, {from, DENSE}, false});
        check_indexing(&(struct indexing_case){op,
                                               SHAPE(2, 3),
                                               SHAPE(11, 2, 19),
                                               {from, random_arrangement()},
                                               {random_type(is_number_type), DENSE},
                                               false});
    }
}

static void gather(void)
{
    check_in_every_type(GATHER);
}

static void gather_from_weights(void)
{
    for (int i = 0; i < 2 * type_count(is_weight_type); i++) {
        const ops_dtype dtype = type_at(is_weight_type, i / 2);
        check_indexing(&(struct indexing_case){GATHER,
                                               SHAPE(9),
                                               SHAPE(70, round_up(96, dtype_group(dtype))),
                                               {dtype, DENSE},
                                               {OPS_F32, DENSE},
                                               i % 2});
    }
}

static void scatter(void)
{
    check_in_every_type(SCATTER);
}

static const struct named_check checks[] = {
    NAMED_CHECK(gather), NAMED_CHECK(gather_from_weights), NAMED_CHECK(scatter), {0}};

const struct family_kit indexing_family = {indexing_ops, checks, NULL};
