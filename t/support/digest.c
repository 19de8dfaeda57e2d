/* Fixed operands, and digests of results. */
#include "support/digest.h"

#include "kit/work.h"

#include <math.h>
#include <string.h>

struct array *fixed_values(ops_dtype dtype, struct shape shape, uint32_t state, double size,
                           int highest_exponent)
{
    struct array *const array = array_new(dtype, shape, DENSE, NANS);
    for (int64_t i = 0; i < array->count; i++) {
        state = state * 1664525U + 1013904223U;
        const double unit = (double)(state >> 8) * 0x1p-23 - 1;
        array->values[i] = i % 8 == 5 ? ldexp(unit, highest_exponent - (int)(state % 191)) : unit * size;
    }
    array_assign(array, array->values);
    return array;
}

/* FNV-1a over the values as doubles, low byte first, with one NaN for all. */
static uint64_t digest(uint64_t state, const double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = UINT64_MAX;
        if (!isnan(values[i]))
            memcpy(&bits, &values[i], sizeof bits);
        for (int byte = 0; byte < 8; byte++)
            state = (state ^ (bits >> 8 * byte & 0xFF)) * UINT64_C(0x100000001B3);
    }
    return state;
}

void check_digest(struct array *out, const struct target *target, uint64_t wanted)
{
    const uint64_t got = digest(UINT64_C(0xCBF29CE484222325), array_result(out, target), out->count);
    if (got != wanted)
        FAIL("the digest is 0x%016llX, not 0x%016llX", (unsigned long long)got, (unsigned long long)wanted);
}

void check_job_digest(const struct job *job, uint64_t wanted)
{
    FOR_EACH_PROMISING_TARGET(t)
    {
        const struct operands placed = placed_on(job, t);
        if (CHECK_OK(job->work.op->call(&t->ctx, &job->work, &placed)))
            check_digest(job->out, t, wanted);
    }
    arrays_release();
}
