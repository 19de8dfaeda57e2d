/* Overlap detection against brute force, on small random views of one buffer. */
#include "support/array.h"

#include <string.h>

enum { BYTES = 8192 };
static _Alignas(double) char buffer[BYTES];

static ops_tensor random_view(int rank, const int64_t *shape)
{
    static const ops_dtype dtypes[] = {OPS_F32, OPS_F32, OPS_F64, OPS_F16};
    const ops_dtype dtype = RANDOM_OF(dtypes);
    ops_tensor view =
        ops_dense(buffer + BYTES / 2 + random_in(-12, 12) * (int64_t)dtype_bytes(dtype), dtype, rank, shape);
    for (int axis = 0; axis < rank; axis++)
        view.stride[axis] = random_in(-1, 1) * random_in(0, 8) + random_in(0, 1) * random_in(-20, 20);
    return view;
}

static ptrdiff_t offset_of(const ops_tensor *view, int64_t element)
{
    ptrdiff_t offset = (char *)view->data - buffer;
    for (int axis = 0; axis < view->rank; element /= view->shape[axis++])
        offset +=
            (ptrdiff_t)(element % view->shape[axis] * view->stride[axis] * (int64_t)dtype_bytes(view->dtype));
    return offset;
}

static bool is_legal(const ops_tensor *out, const ops_tensor *in, int64_t count)
{
    char written[BYTES] = {0};
    bool same = dtype_bytes(out->dtype) == dtype_bytes(in->dtype), shared = false;
    for (int64_t i = 0; i < count; i++) {
        if (written[offset_of(out, i)])
            return false;
        memset(written + offset_of(out, i), 1, dtype_bytes(out->dtype));
    }
    for (int64_t i = 0; i < count; i++) {
        same &= offset_of(in, i) == offset_of(out, i);
        shared |= memchr(written + offset_of(in, i), 1, dtype_bytes(in->dtype)) != NULL;
    }
    return same || !shared;
}

static void a_copy_is_refused_exactly_when_brute_force_finds_overlap(void)
{
    enum { TRIALS = 60000 };
    int legal = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const int rank = (int)random_in(0, 4);
        int64_t shape[4], count = 1;
        for (int axis = 0; axis < rank; axis++)
            count *= shape[axis] = random_in(1, 4);
        const ops_tensor out = random_view(rank, shape),
                         in = random_in(0, 20) ? random_view(rank, shape) : out;
        const bool wanted = is_legal(&out, &in, count);
        legal += wanted;
        if (ops_copy(&oracle, out, in) != (wanted ? OPS_OK : OPS_ERR_ARGUMENT))
            FAIL("trial %d should be %s", trial, wanted ? "legal" : "refused");
    }
    CHECK(legal > TRIALS / 4 && legal < TRIALS * 3 / 4);
}

static void large_interleaved_views_are_decided(void)
{
    const int64_t shape[] = {50, 3, 40, 2, 30};
    const ops_tensor whole = ops_dense(temporary(sizeof(float) * 50 * 3 * 40 * 2 * 30), OPS_F32, 5, shape);
    CHECK_OK(ops_copy(&oracle, ops_slice(whole, 3, 0, 1), ops_slice(whole, 3, 1, 1)));
    CHECK_OK(ops_copy(&oracle, ops_slice(whole, 2, 20, 20), ops_slice(whole, 2, 0, 20)));
    CHECK_ERROR(ops_copy(&oracle, ops_slice(whole, 2, 19, 20), ops_slice(whole, 2, 0, 20)), OPS_ERR_ARGUMENT,
                "overlaps");
}

int main(void)
{
    RUN(a_copy_is_refused_exactly_when_brute_force_finds_overlap);
    RUN(large_interleaved_views_are_decided);
    return finish_tests();
}
