/* Asks the oracle, and turns its result into a range. */
#include "kit/judge.h"

#include <math.h>
#include <string.h>

double *ask_oracle(struct work work, struct operands exact)
{
    const size_t size = (size_t)bytes_in(exact.out);
    exact.out.data = memcpy(temporary(size), exact.out.data, size);
    work.flags &= ~(unsigned)OPS_REPRODUCIBLE; /* in f64, gelu cannot be */
    must(work.op->call(&oracle, &work, &exact));
    return exact.out.data;
}

/* Rounding is monotonic, so the ends of the range are rounded, and nothing is added for it. */
struct answer answer_within(ops_dtype dtype, int64_t count, const double *wanted, const double *slack)
{
    const struct answer answer = {wanted, slack, filled(count, 0), filled(count, 0)};
    for (int64_t i = 0; i < count; i++) {
        const double margin = slack && isfinite(wanted[i]) ? slack[i] : 0;
        answer.low[i] = wanted[i] - margin;
        answer.high[i] = wanted[i] + margin;
    }
    encode_values(dtype, answer.low, count);
    encode_values(dtype, answer.high, count);
    return answer;
}

struct answer answer_to(const struct job *job)
{
    const struct rules *const rules = job->work.op->rules;
    const double *const wanted =
        rules->wanted ? rules->wanted(job) : ask_oracle(job->work, job_operands(job, array_exact));
    return answer_within(job->out->view.dtype, job->out->count, wanted,
                         rules->slack ? rules->slack(job, wanted) : NULL);
}

bool answer_allows(const struct answer *answer, int64_t index, double got)
{
    return isnan(answer->wanted[index]) ? isnan(got)
                                        : got >= answer->low[index] && got <= answer->high[index];
}
