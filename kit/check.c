/* Runs jobs on the targets, and fails the test where the judge objects. */
#include "kit/check.h"

#include "kit/judge.h"

#include <math.h>
#include <string.h>

const void *array_bytes(struct array *array, const struct target *target)
{
    int64_t stray;
    const void *const dense = array_fetch(array, target, &stray);
    if (stray >= 0)
        FAIL("byte %lld, outside the view, was written", (long long)stray);
    return dense;
}

const double *array_result(struct array *array, const struct target *target)
{
    double *const values = filled(array->count, 0);
    decode_values(array->view.dtype, array_bytes(array, target), values, array->count);
    return values;
}

static bool check_answer(const char *file, int line, struct array *array, const struct target *target,
                         struct answer answer)
{
    const double *const got = array_result(array, target);
    for (int64_t i = 0; i < array->count; i++)
        if (!answer_allows(&answer, i, got[i]))
            return fail_at(file, line, "element %lld is %.17g, not %.17g within %.3g", (long long)i, got[i],
                           answer.wanted[i], answer.slack ? answer.slack[i] : 0);
    return true;
}

bool check_result(const char *file, int line, struct array *array, const struct target *target,
                  const double *wanted, const double *slack)
{
    return check_answer(file, line, array, target,
                        answer_within(array->view.dtype, array->count, wanted, slack));
}

struct operands placed_on(const struct job *job, const struct target *target)
{
    struct operands o = job_operands(job, array_exact);
    o.out = array_on(job->out, target);
    for (int i = 0; i < o.count; i++)
        if (job->in[i])
            o.in[i] = job->in[i] == job->out ? o.out : array_on(job->in[i], target);
    if (job->work.constant)
        o.in[WEIGHTS].flags |= OPS_CONSTANT;
    if (job->work.packed) {
        size_t size;
        must(pack_weights(&target->ctx, &job->work, &o.in[WEIGHTS], NULL, &size));
        must(pack_weights(&target->ctx, &job->work, &o.in[WEIGHTS], memory_on(target, size, false), &size));
    }
    return o;
}

void check_job(const struct job *job, void (*after)(const struct job *job, const struct target *target))
{
    const struct answer answer = answer_to(job);
    FOR_EACH_TARGET(t) {
        if (job->large && t->config.device == OPS_DEVICE_REFERENCE)
            continue;
        const struct operands placed = placed_on(job, t);
        if (!CHECK_OK(job->work.op->call(&t->ctx, &job->work, &placed)))
            continue;
        if (after)
            after(job, t);
        check_answer(__FILE__, __LINE__, job->out, t, answer);
    }
    arrays_release();
}

void check_bad_index(const struct job *job, const char *text, const double *wanted, const double *slack)
{
    FOR_EACH_TARGET(t) {
        const struct operands placed = placed_on(job, t);
        const ops_status status = job->work.op->call(&t->ctx, &job->work, &placed);
        if (t->config.device != OPS_DEVICE_CUDA) {
            CHECK_ERROR(status, OPS_ERR_ARGUMENT, text);
            CHECK_RESULT(job->out, t, job->out->values, NULL);
        } else if (CHECK_OK(status)) {
            CHECK_RESULT(job->out, t, wanted, slack);
        }
    }
    arrays_release();
}

bool check_same_bits(const double *got, const double *wanted, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (isnan(wanted[i]) ? !isnan(got[i])
                             : got[i] != wanted[i] || !signbit(got[i]) != !signbit(wanted[i]))
            return FAIL("element %lld is %a, not %a, on %s", (long long)i, got[i], wanted[i],
                        ops_last_path());
    return true;
}

const double *portable_result(const struct job *job)
{
    struct target portable = {0};
    open_portable(&portable.ctx);
    const struct operands placed = placed_on(job, &portable);
    const ops_status status = job->work.op->call(&portable.ctx, &job->work, &placed);
    const double *const result = array_result(job->out, &portable);
    ops_close(&portable.ctx);
    must(status);
    return result;
}

void check_job_bits(const struct job *job, const double *wanted)
{
    FOR_EACH_PROMISING_TARGET(t)
    {
        const struct operands placed = placed_on(job, t);
        if (CHECK_OK(job->work.op->call(&t->ctx, &job->work, &placed)))
            check_same_bits(array_result(job->out, t), wanted, job->out->count);
    }
    arrays_release();
}

void check_portable_bits(const struct job *job)
{
    check_job_bits(job, portable_result(job));
}

void check_copied_bytes(struct array *out, struct array *in)
{
    const struct target judge = {.ctx = oracle};
    describe_case("%s to %s, %lld elements", dtype_name(in->view.dtype), dtype_name(out->view.dtype),
                  (long long)out->count);
    must(ops_copy(&oracle, array_on(out, &judge), array_on(in, &judge)));
    const void *const wanted = array_bytes(out, &judge);
    FOR_EACH_TARGET(t)
        if (CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t))))
            CHECK(memcmp(array_bytes(out, t), wanted, dense_bytes(out->view.dtype, out->count)) == 0);
    arrays_release();
}
