/* An empty input is never read, so it may have no data and any strides. The sanitizers watch the arithmetic.
 */
#include "support/array.h"

static ops_tensor wild(struct shape shape, int64_t stride)
{
    ops_tensor tensor = ops_dense(NULL, OPS_F32, shape.rank, shape.size);
    for (int axis = 0; axis < shape.rank; axis++)
        tensor.stride[axis] = stride;
    return tensor;
}

static const int64_t strides[] = {0, 1, INT64_MAX, -INT64_MAX};

static struct array *constant(struct shape shape, double value)
{
    return array_constant(OPS_F32, shape, DENSE, value);
}

static void heads_of_no_size_weigh_all_keys_alike(void)
{
    struct array *const out = constant(SHAPE(3, 3, 5), 7), *const v = constant(SHAPE(3, 4, 5), 2);
    FOR_EACH_TARGET(t)
        for (int i = 0; i < COUNT(strides); i++) {
            CHECK_OK(ops_attention(&t->ctx, array_on(out, t), wild(SHAPE(3, 3, 0), strides[i]),
                                   wild(SHAPE(3, 4, 0), strides[i]), array_on(v, t), NULL, 0));
            CHECK_ALL(out, t, 2);
        }
}

static void attention_on_no_keys_gives_zeros(void)
{
    struct array *const out = constant(SHAPE(3, 3, 5), 7), *const q = constant(SHAPE(3, 3, 5), 1);
    FOR_EACH_TARGET(t)
        for (int i = 0; i < COUNT(strides); i++) {
            const ops_tensor k = wild(SHAPE(3, 0, 5), strides[i]);
            const ops_attention_options options = {.bias = wild(SHAPE(3, 3, 0), strides[i])};
            CHECK_OK(ops_attention(&t->ctx, array_on(out, t), array_on(q, t), k, k, &options, 0));
            CHECK_ALL(out, t, 0);
        }
}

static void rope_with_no_angles_copies(void)
{
    struct array *const out = constant(SHAPE(3, 6), 7), *const x = constant(SHAPE(3, 6), 2);
    struct array *const positions = array_of_integers(OPS_I32, SHAPE(3), DENSE, (const int64_t[]){0, 3, 2});
    FOR_EACH_TARGET(t)
        for (int i = 0; i < COUNT(strides); i++) {
            const ops_tensor table = wild(SHAPE(4, 0), strides[i]);
            CHECK_OK(
                ops_rope(&t->ctx, array_on(out, t), array_on(x, t), table, table, array_on(positions, t), 0));
            CHECK_ALL(out, t, 2);
        }
}

static void a_sum_of_no_terms_is_zero(void)
{
    struct array *const out = constant(SHAPE(3, 1, 9), 7);
    FOR_EACH_TARGET(t)
        for (int i = 0; i < COUNT(strides); i++) {
            const ops_tensor x = wild(SHAPE(3, 0, 9), strides[i]);
            CHECK_OK(ops_reduce(&t->ctx, array_on(out, t), OPS_REDUCE_SUM, NULL, &x, 1, 0));
            CHECK_ALL(out, t, 0);
        }
}

static void a_product_of_no_depth_is_its_bias(void)
{
    struct array *const out = constant(SHAPE(3, 3, 5), 7), *const bias = constant(SHAPE(5), 2);
    FOR_EACH_TARGET(t)
        for (int i = 0; i < COUNT(strides); i++) {
            CHECK_OK(ops_linear(&t->ctx, array_on(out, t), wild(SHAPE(3, 3, 0), strides[i]),
                                wild(SHAPE(3, 0, 5), strides[i]), array_on(bias, t), 0));
            CHECK_ALL(out, t, 2);
        }
}

int main(void)
{
    RUN_ON_TARGETS(heads_of_no_size_weigh_all_keys_alike);
    RUN_ON_TARGETS(attention_on_no_keys_gives_zeros);
    RUN_ON_TARGETS(rope_with_no_angles_copies);
    RUN_ON_TARGETS(a_sum_of_no_terms_is_zero);
    RUN_ON_TARGETS(a_product_of_no_depth_is_its_bias);
    return finish_tests();
}
