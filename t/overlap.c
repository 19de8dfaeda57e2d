/* Overlap detection against brute force, on small random views of one buffer. */
#include "support/array.h"

#include <string.h>

enum { BYTES = 16384 };
static _Alignas(double) char buffer[BYTES];

/* The bytes of an element, or of a block of 32. */
static int64_t unit_bytes(int32_t dtype)
{
    return (int64_t[]){4, 8, 2, 2, 1, 34, 18}[dtype - OPS_F32];
}

static int64_t unit_elements(int32_t dtype)
{
    return dtype >= OPS_Q8_0 ? 32 : 1;
}

static ops_tensor random_view(ops_dtype dtype, int rank, const int64_t *shape)
{
    const bool blocks = unit_elements(dtype) > 1;
    const int64_t start = blocks ? 2 * random_in(-200, 200) : random_in(-12, 12) * unit_bytes(dtype);
    ops_tensor view = ops_dense(buffer + BYTES / 2 + start, dtype, rank, shape);
    for (int axis = 0; axis < rank - blocks; axis++)
        view.stride[axis] = (random_in(-1, 1) * random_in(0, 8) + random_in(0, 1) * random_in(-20, 20)) *
                            unit_elements(dtype);
    return view;
}

static ptrdiff_t offset_of(const ops_tensor *view, int64_t element)
{
    int64_t offset = 0;
    for (int axis = view->rank - 1; axis >= 0; element /= view->shape[axis--])
        offset += element % view->shape[axis] * view->stride[axis];
    return (char *)view->data - buffer +
           (ptrdiff_t)(offset / unit_elements(view->dtype) * unit_bytes(view->dtype));
}

static bool is_legal(const ops_tensor *out, const ops_tensor *in, int64_t count)
{
    char written[BYTES] = {0};
    bool same = unit_bytes(out->dtype) == unit_bytes(in->dtype), shared = false;
    for (int64_t i = 0; i < count; i += unit_elements(out->dtype)) {
        if (written[offset_of(out, i)])
            return false;
        memset(written + offset_of(out, i), 1, (size_t)unit_bytes(out->dtype));
    }
    for (int64_t i = 0; i < count; i += unit_elements(in->dtype)) {
        same &= offset_of(in, i) == offset_of(out, i);
        shared |= memchr(written + offset_of(in, i), 1, (size_t)unit_bytes(in->dtype)) != NULL;
    }
    return same || !shared;
}

/* Returns whether the copy is legal. */
static bool check_copy(int trial, ops_tensor out, ops_tensor in)
{
    int64_t count = 1;
    for (int axis = 0; axis < out.rank; axis++)
        count *= out.shape[axis];
    const bool legal = is_legal(&out, &in, count);
    describe_case("trial %d", trial);
    if (legal)
        CHECK_OK(ops_copy(&oracle, out, in));
    else
        CHECK_ERROR(ops_copy(&oracle, out, in), OPS_ERR_ARGUMENT, "");
    return legal;
}

static void a_copy_is_refused_exactly_when_brute_force_finds_overlap(void)
{
    static const ops_dtype dtypes[] = {OPS_F32, OPS_F32, OPS_F64, OPS_F16, OPS_I8};
    enum { TRIALS = 40000 };
    int legal = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const int rank = (int)random_in(0, 4);
        int64_t shape[4];
        for (int axis = 0; axis < rank; axis++)
            shape[axis] = random_in(1, 4);
        const ops_tensor out = random_view(RANDOM_OF(dtypes), rank, shape);
        legal += check_copy(trial, out, random_in(0, 20) ? random_view(RANDOM_OF(dtypes), rank, shape) : out);
    }
    CHECK(legal > TRIALS / 4 && legal < TRIALS * 3 / 4);
}

static void blocks_overlap_exactly_when_brute_force_says_so(void)
{
    enum { TRIALS = 4000 };
    int legal = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const int64_t shape[] = {random_in(1, 2), random_in(1, 3), 32 * random_in(1, 2)};
        const ops_tensor blocks = random_view(trial & 1 ? OPS_Q8_0 : OPS_Q4_0, 3, shape);
        const ops_tensor plain = random_view(OPS_F16, 3, shape);
        legal += trial & 2 ? check_copy(trial, blocks, plain) : check_copy(trial, plain, blocks);
    }
    CHECK(legal > TRIALS / 5 && legal < TRIALS * 4 / 5);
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
    RUN(blocks_overlap_exactly_when_brute_force_says_so);
    RUN(large_interleaved_views_are_decided);
    return finish_tests();
}
