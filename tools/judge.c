/* Compares a contender's output with the oracle's.
 *
 * The operands make a product's sums exact, so an expression has no error of theirs to magnify. It can still
 * magnify its own, without limit: sin(exp(x0)) does. So an output that is far from the oracle's gets a second
 * hearing, against what portable C makes of arguments that are a few roundings off. */
#include "config.h"

#include "judge.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The oracle is slow, so it is asked only for enough rows to make up this many outputs. */
enum { JUDGED_OUTPUTS = 8192 };

/* A second hearing has this many trials. Each moves an argument by up to this many epsilons of itself. */
enum { TRIALS = 64, MOST_NUDGE = 8 };

static bool has_expression(const struct work *work)
{
    return work->operation == LINEAR_MAP || work->operation == MAP;
}

static ops_dtype computing_type(const struct work *work)
{
    return work->type == OPS_F64 ? OPS_F64 : OPS_F32;
}

static ops_tensor last_rows(ops_tensor tensor, int64_t rows)
{
    return ops_slice(tensor, 0, tensor.shape[0] - rows, rows);
}

/* The caller frees its data. */
static ops_tensor ask_oracle(const struct work *work, struct operands operands, ops_dtype out_type)
{
    ops_context oracle;
    operands.out.dtype = out_type;
    operands.out.data = allocate((size_t)bytes_in(operands.out));
    require(ops_open(
        &oracle, &(ops_config){.device = OPS_DEVICE_REFERENCE, .vendor = OPS_VENDOR_NEVER, .threads = 1}));
    require(work_call(work, &oracle, &operands));
    ops_close(&oracle);
    return operands.out;
}

struct judge judge_prepare(const struct work *work)
{
    const int64_t enough = JUDGED_OUTPUTS / work->host.out.stride[0] + 1;
    const int64_t rows = enough < work->shape[0] ? enough : work->shape[0];
    struct operands judged = work->host;
    judged.out.shape[0] = rows;
    for (int i = 0; i < judged.count; i++)
        if (judged.in[i].rank == judged.out.rank && !(is_product(work) && i == WEIGHTS))
            judged.in[i] = last_rows(judged.in[i], rows);
    const ops_tensor answer = ask_oracle(work, judged, work->type);
    struct judge judge = {.work = work, .wanted = converted(answer, OPS_F64)};
    free(answer.data);

    for (int i = 0; i < work->expr_inputs; i++)
        judge.arguments[i] = judged.in[is_product(work) ? BIAS + i : i];
    if (work->operation == LINEAR_MAP) {
        struct work sums = *work;
        sums.operation = LINEAR;
        judge.arguments[0] = ask_oracle(&sums, judged, computing_type(work));
    }
    return judge;
}

void judge_release(struct judge *judge)
{
    if (judge->work->operation == LINEAR_MAP)
        free(judge->arguments[0].data);
    free(judge->wanted.data);
}

/* Copies of one element, each but the first moved a little. The caller frees their data. */
static ops_tensor nudged(const ops_context *cpu, ops_tensor dense, size_t index, ops_dtype type)
{
    static uint32_t state = 1;
    double values[TRIALS] = {0};
    const ops_tensor trials = ops_vector(values, OPS_F64, TRIALS);
    const ops_tensor flat = ops_vector(dense.data, dense.dtype, (int64_t)elements_in(dense));
    must(ops_copy(cpu, ops_slice(trials, 0, 0, 1), ops_slice(flat, 0, (int64_t)index, 1)));
    const double most = MOST_NUDGE * (type == OPS_F64 ? DBL_EPSILON : FLT_EPSILON);
    for (int i = 1; i < TRIALS; i++) {
        state = state * 1664525U + 1013904223U;
        values[i] = values[0] * (1 + most * (state * 0x1p-31 - 1));
    }
    return converted(trials, type);
}

/* The caller frees the results. */
static double *run_trials(const struct judge *judge, size_t index)
{
    const struct work *const work = judge->work;
    ops_context cpu;
    must(ops_open(
        &cpu,
        &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1, .isa = "generic"}));
    ops_tensor arguments[MOST_INPUTS] = {0};
    for (int i = 0; i < work->expr_inputs; i++)
        arguments[i] = nudged(&cpu, judge->arguments[i], index, computing_type(work));
    double room[TRIALS];
    const ops_tensor out = ops_vector(room, work->type, TRIALS);
    must(ops_map(&cpu, out, &work->expr, arguments, work->expr_inputs, 0));
    for (int i = 0; i < work->expr_inputs; i++)
        free(arguments[i].data);
    ops_close(&cpu);
    return converted(out, OPS_F64).data;
}

static bool is_near(double got, double wanted, double tolerance)
{
    return got == wanted || (isnan(got) && isnan(wanted)) || fabs(got - wanted) <= tolerance;
}

/* The trials are only a sample, so an output may lie as far from one as they lie from each other. */
static bool rounding_explains(const struct judge *judge, size_t index, double got, double tolerance)
{
    double *const trials = run_trials(judge, index);
    double lowest = INFINITY, highest = -INFINITY;
    for (int i = 0; i < TRIALS; i++) {
        lowest = fmin(lowest, trials[i]);
        highest = fmax(highest, trials[i]);
    }
    const double spread = highest > lowest ? highest - lowest : 0;
    bool explained = false;
    for (int i = 0; i < TRIALS; i++)
        explained |= is_near(got, trials[i], tolerance + spread);
    free(trials);
    return explained;
}

/* At least 1, as the operands are of about that size. */
static double magnitude(const double *values, size_t count)
{
    double largest = 1;
    for (size_t i = 0; i < count; i++)
        largest = isfinite(values[i]) ? fmax(largest, fabs(values[i])) : largest;
    return largest;
}

bool judge_accepts(const struct judge *judge, const ops_context *ctx, ops_tensor out)
{
    const struct work *const work = judge->work;
    const ops_tensor there = last_rows(out, judge->wanted.shape[0]);
    ops_tensor here = there;
    here.data = allocate((size_t)bytes_in(here));
    must(ops_download(ctx, here.data, there.data, (size_t)bytes_in(here)));
    double *const got = converted(here, OPS_F64).data;
    const double *const wanted = judge->wanted.data;
    const size_t count = (size_t)elements_in(here);
    const bool coarse = work->type == OPS_F16 || work->type == OPS_BF16 || work->flags & OPS_FAST_MATH;
    const double largest = magnitude(wanted, count);
    bool right = true;
    for (size_t i = 0; right && i < count; i++) {
        /* An expression's largest output says nothing of the others: think of exp(x0). */
        const double scale = has_expression(work) ? magnitude(&wanted[i], 1) : largest;
        const double tolerance = (coarse ? 0x1p-5 : 0x1p-13) * scale;
        right = is_near(got[i], wanted[i], tolerance) ||
                (has_expression(work) && rounding_explains(judge, i, got[i], tolerance));
    }
    free(got);
    free(here.data);
    return right;
}
