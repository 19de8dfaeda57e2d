/* What configure has left out is refused by the name of its option, and what it has built is not. */
#include "config.h"

#include "dispatch/core/problem.h"
#include "kit/check.h"

#include <string.h>

/* CHECK_ERROR would end the test at such a refusal, and count it as skipped. */
static void check_status(ops_status status, bool built, const char *option)
{
    if (built)
        CHECK(status == OPS_OK);
    else if (status != OPS_ERR_UNSUPPORTED || !strstr(ops_last_error(), option))
        FAIL("wanted a refusal that names %s, got status %d", option, status);
}

static bool has_family(enum family family)
{
    return !(LEFT_OUT_FAMILIES >> family & 1);
}

static void each_family_runs_or_names_its_option(void)
{
    struct array *const x = array_constant(OPS_F32, SHAPE(2, 2), DENSE, 1);
    struct array *const y = array_constant(OPS_F32, SHAPE(2, 2), DENSE, 7);
    FOR_EACH_TARGET(t) {
        const ops_tensor in = array_on(x, t);
        check_status(ops_add(&t->ctx, array_on(y, t), in, in), has_family(FAMILY_MAP), "--with-operators");
        CHECK_ALL(y, t, has_family(FAMILY_MAP) ? 2 : 7);
        check_status(ops_linear(&t->ctx, array_on(y, t), in, in, ops_none(), 0), has_family(FAMILY_PRODUCT),
                     "--with-operators");
        CHECK_ALL(y, t, has_family(FAMILY_PRODUCT) ? 2 : 7);
        check_status(ops_softmax(&t->ctx, array_on(y, t), in, 0), has_family(FAMILY_ROWS),
                     "--with-operators");
        CHECK_ALL(y, t, has_family(FAMILY_ROWS) ? 0.5 : 7);
        const int64_t shape[] = {1, 2, 2};
        const ops_tensor head = ops_reshape(in, 3, shape), key = ops_slice(head, 1, 0, 1);
        check_status(ops_attention(&t->ctx, ops_reshape(array_on(y, t), 3, shape), head, key, key, NULL, 0),
                     has_family(FAMILY_ATTENTION), "--with-operators");
        CHECK_ALL(y, t, has_family(FAMILY_ATTENTION) ? 1 : 7);
        const bool pools = has_family(FAMILY_CONV);
        check_status(ops_pool(&t->ctx, ops_reshape(array_on(y, t), 3, shape), OPS_REDUCE_MAX, head,
                              &(ops_window){.size = {1}}, 0),
                     pools, "--with-operators");
        CHECK_ALL(y, t, pools ? 1 : 7);
    }
}

/* In every format, a block of zeros holds zeros. */
static void each_block_type_runs_or_names_its_option(void)
{
    if (!has_family(FAMILY_PRODUCT) && !has_family(FAMILY_MAP) && !has_family(FAMILY_ROWS)) {
        skip_test("no operator of this build reads blocks");
        return;
    }
    for (int32_t dtype = 0; dtype < DTYPE_LIMIT; dtype++) {
        if (!has_blocks(dtype))
            continue;
        const int64_t k = dtype_group((ops_dtype)dtype);
        struct array *const zeros = array_constant(OPS_F32, SHAPE(1, k), DENSE, 0);
        struct array *const y = array_constant(OPS_F32, SHAPE(1, k), DENSE, 7);
        describe_case("%s", dtype_name((ops_dtype)dtype));
        FOR_EACH_TARGET(t) {
            const ops_tensor x = array_on(zeros, t), w = ops_matrix(x.data, (ops_dtype)dtype, 1, k);
            const ops_tensor out = array_on(y, t);
            check_status(has_family(FAMILY_PRODUCT)
                             ? ops_linear(&t->ctx, ops_slice(out, 1, 0, 1), x, w, ops_none(), OPS_TRANS_B)
                         : has_family(FAMILY_MAP)
                             ? ops_copy(&t->ctx, out, w)
                             : ops_gather(&t->ctx, out, w, ops_vector(x.data, OPS_I32, 1)),
                         is_built(dtype), "--with-block-types");
            CHECK(array_result(y, t)[0] == (is_built(dtype) ? 0 : 7));
        }
    }
}

int main(void)
{
    RUN_ON_TARGETS(each_family_runs_or_names_its_option);
    RUN_ON_TARGETS(each_block_type_runs_or_names_its_option);
    return finish_tests();
}
