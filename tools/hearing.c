/* The operands make a product's sums exact, so an expression has no error of theirs to magnify. It can still
 * magnify its own, without limit: sin(exp(x0)) does. So an output that is far from the oracle's is compared
 * with what portable C makes of arguments that are a few roundings off. */
#include "hearing.h"

#include "kit/judge.h"

#include <math.h>

/* There are this many samples. Each moves an argument by up to this many roundings of itself. */
enum { SAMPLES = 64, MOST_NUDGE = 16 };

static double argument(const struct job *tile, int number, int64_t index)
{
    static const double *sums; /* a contender's process has only one tile */
    const struct op *const op = tile->work.op;
    if (number > 0 || !op->x0_from)
        return tile->in[op->inputs + number]->values[index];
    struct work plain = tile->work;
    plain.op = op->x0_from;
    sums = sums ? sums : ask_oracle(plain, job_operands(tile, array_exact));
    return sums[index];
}

/* A column of copies, each but the first moved a little. */
static ops_tensor nudged(double value, ops_dtype type)
{
    double values[SAMPLES] = {value};
    for (int i = 1; i < SAMPLES; i++)
        values[i] = value * (1 + MOST_NUDGE * unit_roundoff(type) * (double)random_in(-1000, 1000) / 1000);
    return ops_matrix(encode_values(type, values, SAMPLES), type, SAMPLES, 1);
}

static void take_samples(const struct job *tile, int64_t index, double samples[SAMPLES])
{
    const struct work *const work = &tile->work;
    const ops_dtype type = computing_type(work->type);
    const int count = expression_inputs(work->expression);
    const ops_expr expr = expression(work->expression);
    ops_tensor x[MOST_OPERANDS] = {0};
    for (int i = 0; i < count; i++)
        x[i] = nudged(argument(tile, i, index), type);
    double room[SAMPLES];
    const ops_tensor out = ops_matrix(room, work->out_type, SAMPLES, 1);
    const ops_tensor one = ops_slice(nudged(1, type), 0, 0, 1);
    ops_context cpu;
    open_portable(&cpu);
    /* A build may have products and no ops_map. */
    must(work->op->x0_from ? ops_linear_map(&cpu, out, x[0], one, ops_none(), &expr, x + 1, count - 1, 0)
                           : ops_map(&cpu, out, &expr, x, count, 0));
    ops_close(&cpu);
    decode_values(work->out_type, room, samples, SAMPLES);
}

static bool is_near(double got, double wanted, double tolerance)
{
    return got == wanted || (isnan(got) && isnan(wanted)) || fabs(got - wanted) <= tolerance;
}

bool rounding_explains(const struct job *tile, int64_t index, double got, double wanted)
{
    const struct work *const work = &tile->work;
    const bool coarse = work->type != computing_type(work->type) || work->flags & OPS_FAST_MATH;
    const double tolerance = (coarse ? 0x1p-5 : 0x1p-13) * (isfinite(wanted) ? fmax(1, fabs(wanted)) : 1);
    if (is_near(got, wanted, tolerance))
        return true;

    double samples[SAMPLES], lowest = INFINITY, highest = -INFINITY;
    take_samples(tile, index, samples);
    for (int i = 0; i < SAMPLES; i++) {
        lowest = fmin(lowest, samples[i]);
        highest = fmax(highest, samples[i]);
    }
    /* They are only a sample, so an output may lie as far from one as they lie from each other. */
    const double spread = highest > lowest ? highest - lowest : 0;
    bool explained = false;
    for (int i = 0; i < SAMPLES; i++)
        explained |= is_near(got, samples[i], tolerance + spread);
    return explained;
}
