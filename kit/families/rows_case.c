/* Turns a recipe for an operator on rows into a job. */
#include "kit/families/rows_case.h"

#include <math.h>

static struct array *operand(const struct rows_case *c, struct shape shape, enum fill fill)
{
    const struct storage storage =
        c->awkward ? random_storage(c->dtype == OPS_F64) : (struct storage){c->dtype, DENSE};
    return array_new(storage.dtype, shape, storage.arrangement, fill);
}

/* A model may keep its small operands in f32. */
static struct array *parameter(const struct rows_case *c, struct shape shape)
{
    struct rows_case own = *c;
    own.dtype = random_in(0, 1) ? c->dtype : computing_type(c->dtype);
    return operand(&own, shape, REALS);
}

static enum arrangement arrangement_for(const struct rows_case *c)
{
    return c->awkward ? random_arrangement() : DENSE;
}

static struct shape with_length(struct shape shape, int64_t length)
{
    shape.size[shape.rank - 1] = length;
    return shape;
}

static void make_reduce(const struct rows_case *c, struct job *job)
{
    struct shape reduced = c->shape;
    for (int axis = 0; axis < reduced.rank; axis++)
        reduced.size[axis] = c->reduced >> (reduced.rank - 1 - axis) & 1 ? 1 : reduced.size[axis];
    job->out = operand(c, reduced, NANS);
    for (int i = 0; i == 0 || i < expression_inputs(c->expression); i++) {
        const struct shape shape = i > 0 ? random_broadcast(c->shape) : c->shape;
        if (c->lossless && c->awkward && random_in(0, 2) == 0) {
            job->in[i] = array_new(random_type(is_integer), shape, random_arrangement(), NANS);
            array_assign(job->in[i], array_new(OPS_F32, shape, DENSE, INTEGERS)->values);
        } else {
            job->in[i] = operand(c, shape, c->lossless ? INTEGERS : REALS);
        }
    }
}

/* Where a kernel is likeliest to lose an element. */
static int64_t telling_place(int64_t length)
{
    return random_in(0, 1) ? length - 1 : random_in(0, length - 1);
}

/* Near or far from zero, flat or steep, perhaps with a peak, and perhaps masked in part or in whole. */
static void draw_logits(double *row, int64_t length)
{
    static const double offsets[] = {0, 0, 0, -1000, 300}, spreads[] = {0.01, 1, 4, 4, 30, 200};
    const double offset = RANDOM_OF(offsets), spread = RANDOM_OF(spreads);
    const int64_t kind = random_in(0, 11), edge = random_in(0, length - 1);
    for (int64_t i = 0; i < length; i++) {
        const bool masked =
            kind == 0 || (kind == 1 && i < edge) || (kind == 2 && i > edge) || (kind == 3 && random_in(0, 1));
        row[i] =
            masked ? -INFINITY : offset + spread * (kind == 4 ? (double)i / (double)length : random_real());
    }
    if (kind > 7)
        row[telling_place(length)] = offset + spread + log((double)length);
}

/* Perhaps on a mean that dwarfs them, and perhaps with an outlier that holds much of the variance. */
static void draw_activations(double *row, int64_t length)
{
    static const double means[] = {0, 0, 0, 1, -100, 10000}, spreads[] = {0.001, 1, 1, 1, 5};
    const double spread = RANDOM_OF(spreads), mean = spread * RANDOM_OF(means);
    for (int64_t i = 0; i < length; i++)
        row[i] = mean + spread * random_real();
    if (random_in(0, 2) == 0)
        row[telling_place(length)] = mean + spread * sqrt((double)length);
}

/* Distinct, tied, sorted either way, or strewn with the values that break an order. */
static void draw_candidates(double *row, int64_t length)
{
    static const double special[] = {NAN, -NAN, INFINITY, -INFINITY, 0, -0.0, 0x1p-140, -0x1p-140};
    const int64_t kind = random_in(0, 8);
    for (int64_t i = 0; i < length; i++)
        switch (kind) {
        case 0: row[i] = (double)random_in(-2, 2); break;
        case 1: row[i] = (double)i / (double)length; break;
        case 2: row[i] = -(double)i / (double)length; break;
        case 3: row[i] = RANDOM_OF(special); break;
        case 4: row[i] = random_in(0, 9) ? -INFINITY : random_in(0, 1) ? 0 : -0.0; break;
        case 5: row[i] = random_in(0, length / 4) ? random_real() : RANDOM_OF(special); break;
        default: row[i] = 8 * random_real() * random_real();
        }
    if (kind == 6)
        row[telling_place(length)] = 9;
}

static void make_x(const struct rows_case *c, struct job *job, void (*draw)(double *row, int64_t length))
{
    struct array *const x = job->in[0] = operand(c, c->shape, draw ? NANS : REALS);
    for (int64_t start = 0; draw && start < x->count; start += array_size(x, 0))
        draw(x->values + start, array_size(x, 0));
    if (draw)
        array_assign(x, x->values);
    if (c->op != TOP_K)
        job->out = c->in_place ? x : operand(c, c->shape, NANS);
}

static void make_norm(const struct rows_case *c, struct job *job)
{
    static const double epsilons[] = {1e-5, 1e-5, 1e-12, 0.5};
    make_x(c, job, draw_activations);
    job->work.epsilon = RANDOM_OF(epsilons);
    for (int i = GAMMA; i < job->work.op->inputs; i++)
        if (random_in(0, 4))
            job->in[i] = parameter(c, c->awkward && random_in(0, 1) ? random_broadcast(c->shape)
                                                                    : SHAPE(array_size(job->out, 0)));
}

static void make_top_k(const struct rows_case *c, struct job *job)
{
    enum { ORACLE_COMPARISONS = 2000000 };
    make_x(c, job, draw_candidates);
    job->out = array_new(random_type(is_index_type), with_length(c->shape, c->k), arrangement_for(c), NANS);
    job->in[TOP_VALUES] = random_in(0, 3) ? operand(c, with_length(c->shape, c->k), NANS) : NULL;
    job->large = job->in[0]->count * c->k > ORACLE_COMPARISONS;
}

static void make_rope(const struct rows_case *c, struct job *job)
{
    make_x(c, job, NULL);
    const int64_t half = array_size(job->out, 0) / 2, places = random_in(1, 40);
    const int64_t pairs = random_in(0, 2) ? half : c->awkward ? random_in(0, half) : half / 2;
    job->in[COSINES] = parameter(c, SHAPE(places, pairs));
    job->in[SINES] = c->awkward ? parameter(c, SHAPE(places, pairs))
                                : array_new(job->in[COSINES]->view.dtype, SHAPE(places, pairs), DENSE, REALS);
    struct shape rows = c->shape;
    rows.rank--;
    struct array *const positions =
        array_new(random_type(is_index_type), random_broadcast(rows), arrangement_for(c), NANS);
    for (int64_t i = 0; i < positions->count; i++)
        positions->values[i] = (double)random_in(0, places - 1);
    array_assign(positions, positions->values);
    job->in[POSITIONS] = positions;
}

struct job rows_job(const struct rows_case *c)
{
    struct job job = {.work = {&row_ops[c->op], .flags = c->flags, .expression = c->expression,
                               .reduction = c->reduction, .lossless = c->lossless}};
    switch (c->op) {
    case REDUCE: make_reduce(c, &job); break;
    case SOFTMAX:
    case LOG_SOFTMAX: make_x(c, &job, draw_logits); break;
    case RMS_NORM:
    case LAYER_NORM: make_norm(c, &job); break;
    case TOP_K: make_top_k(c, &job); break;
    case ROPE: make_rope(c, &job); break;
    }
    describe_case("%s of %s %s to %s %s, awkward %d, in place %d, flags %u; reduction %d of %s, lossless %d",
                  job.work.op->name, dtype_name(job.in[0]->view.dtype), shape_text(job.in[0]),
                  dtype_name(job.out->view.dtype), shape_text(job.out), c->awkward, c->in_place, c->flags,
                  c->reduction, c->expression ? c->expression : "x0", c->lossless);
    return job;
}

void check_top_values(const struct job *job, const struct target *target)
{
    if (!job->in[TOP_VALUES])
        return;
    const int64_t k = array_size(job->out, 0), length = array_size(job->in[0], 0);
    const double *const indices = array_result(job->out, target);
    double *const wanted = filled(job->out->count, NAN);
    for (int64_t i = 0; i < job->out->count; i++)
        if (indices[i] >= 0 && indices[i] < (double)length)
            wanted[i] = job->in[0]->values[i / k * length + (int64_t)indices[i]];
    CHECK_RESULT(job->in[TOP_VALUES], target, wanted, NULL);
}

void check_rows(const struct rows_case *c)
{
    if (!sampled())
        return;
    const struct job job = rows_job(c);
    check_job(&job, c->op == TOP_K ? check_top_values : NULL);
}
