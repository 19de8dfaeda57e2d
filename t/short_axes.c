/* Views with short axes, short steps and broadcast terms, which have ways of their own through the kernels.
 */
#include "kit/families.h"
#include "kit/families/indexing.h"
#include "kit/families/product_case.h"
#include "kit/families/rows_case.h"
#include "support/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One long axis among short ones. */
static struct shape mostly_short(int rank)
{
    struct shape shape = {rank, {0}};
    for (int axis = 0; axis < rank; axis++)
        shape.size[axis] = random_in(2, rank < 4 ? 9 : 4);
    shape.size[random_in(0, rank - 1)] = random_in(16, 300);
    return shape;
}

static struct array *any_array(ops_dtype dtype, struct shape shape, enum fill fill)
{
    return array_new(dtype, shape, random_in(0, 1) ? DENSE : random_arrangement(), fill);
}

static void copies_between_any_types(void)
{
    for (int i = 0; i < 600; i++) {
        if (!sampled())
            continue;
        const ops_dtype from = i % 2 ? OPS_F32 : random_type(is_number_type);
        const ops_dtype to = i % 3 ? from : random_type(is_number_type);
        const struct shape shape = mostly_short((int)random_in(2, 5));
        check_copied_bytes(any_array(to, shape, NANS),
                           any_array(from, i % 4 ? shape : random_broadcast(shape), REALS));
    }
}

/* Its first and last elements touch the ends of the memory. */
static void every_short_step_stays_inside_its_view(void)
{
    for (int i = 0; i < 19 * 3; i++) {
        const int64_t step = i / 3 - 9, length = random_in(4, 70), span = (length - 1) * llabs(step) + 1;
        const ops_dtype dtype = (const ops_dtype[]){OPS_F32, OPS_F16, OPS_U8}[i % 3];
        describe_case("%lld of %s at step %lld", (long long)length, dtype_name(dtype), (long long)step);
        struct array *const in = array_new(dtype, SHAPE(span), DENSE, REALS);
        struct array *const out = array_new(OPS_F32, SHAPE(length), DENSE, NANS);
        const int64_t first = step < 0 ? span - 1 : 0;
        double *const wanted = filled(length, 0);
        for (int64_t at = 0; at < length; at++)
            wanted[at] = in->values[first + at * step];
        FOR_EACH_TARGET(t) {
            ops_tensor view = array_on(in, t);
            view.data = (char *)view.data + dense_bytes(dtype, first);
            view.shape[0] = length;
            view.stride[0] = step;
            if (CHECK_OK(ops_copy(&t->ctx, array_on(out, t), view)))
                CHECK_RESULT(out, t, wanted, NULL);
        }
        arrays_release();
    }
}

static void a_long_row_is_filled_with_one_element(void)
{
    FOR_EACH_TYPE(dtype, is_number_type)
        check_copied_bytes(array_new(dtype, SHAPE(3, random_in(500, 9000)), PADDED, NANS),
                           array_of(dtype, SHAPE(3, 1), LIST(0, 3, 77)));
}

static struct job map_job(const char *text, ops_dtype dtype, struct shape shape)
{
    struct job job = {.work = {op_named("map"), shape, dtype, .out_type = dtype, .expression = text},
                      .out = any_array(dtype, shape, NANS)};
    describe_case("%s in %s on %s", text, dtype_name(dtype), shape_text(job.out));
    for (int i = 0; i < expression_inputs(text); i++)
        job.in[i] = any_array(dtype, i == 0 && random_in(0, 3) ? shape : random_broadcast(shape), REALS);
    return job;
}

/* Portable C computes every element on its own. */
static void a_broadcast_term_has_the_bits_of_one_computed_in_place(void)
{
    static const char *const formulas[] = {"x0 * exp(x1)",
                                           "exp(x0)",
                                           "x0 * tanh(x1) + x2 * sigmoid(x1)",
                                           "x1 / (x2 + 2) - x0 * x1",
                                           "fma(sqrt(x1 + 1), x0, erf(x2) * exp(x3))",
                                           "exp(2) * x0 + where(x0 < x1, log(x2 + 2), silu(x2))",
                                           "(x0 - x1) * x2",
                                           "exp(x1) + exp(x2) * x0 - exp(x3) * (x4 + x5 + x6) * exp(x7)",
                                           "exp(x1) * x0 + exp(x2) * (x3 + x4 + x5 + x6)"};
    for (int i = 0; i < 360; i++) {
        if (!sampled())
            continue;
        const struct shape shapes[] = {mostly_short((int)random_in(2, 4)),
                                       SHAPE(2, random_in(4, 30), random_in(16, 40)), SHAPE(3, 2100),
                                       SHAPE(2100, 3)};
        struct job job = map_job(formulas[i % COUNT(formulas)], i % 5 ? OPS_F32 : random_type(is_mixable),
                                 shapes[random_in(0, 7) ? i % 2 : 2 + i % 2]);
        job.work.flags = OPS_REPRODUCIBLE;
        check_portable_bits(&job);
    }
}

static void small_matrices_and_terms_in_f64(void)
{
    for (int i = 0; i < 60; i++) {
        if (!sampled())
            continue;
        const struct job job = map_job(i % 2 ? "x0 * cos(x1) + x2" : "x0 - x1 * x2", OPS_F64,
                                       mostly_short((int)random_in(2, 5)));
        check_job(&job, NULL);
    }
}

static void many_short_rows_have_the_bits_of_single_ones(void)
{
    static const enum row_op ops[] = {SOFTMAX, LOG_SOFTMAX, RMS_NORM, LAYER_NORM, REDUCE};
    for (int i = 0; i < 300; i++) {
        if (!sampled())
            continue;
        const struct shape shapes[] = {SHAPE(random_in(8, 600), random_in(1, 9)),
                                       SHAPE(random_in(8, 80), random_in(10, 65)), mostly_short(3)};
        const enum row_op op = ops[i % COUNT(ops)];
        const struct job job = rows_job(&(struct rows_case){
            op, RANDOM_OF(shapes), i % 3 ? OPS_F32 : random_type(is_mixable), .awkward = random_in(0, 1),
            .in_place = op != REDUCE && i % 4 == 0, .flags = OPS_REPRODUCIBLE,
            .reduction = (ops_reduction)random_in(OPS_REDUCE_SUM, OPS_REDUCE_MIN), .reduced = 1,
            .expression = op == REDUCE && i % 2 ? "x0 * x1" : NULL});
        check_portable_bits(&job);
    }
}

static void spoil(struct array *x)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY, -INFINITY, 0, -0.0, 0.5, 0.5};
    for (int i = 0; i < 60; i++)
        x->values[random_in(0, x->count - 1)] = RANDOM_OF(specials);
    for (int64_t i = 0; i < array_size(x, 0); i++)
        x->values[i] = -INFINITY;
    array_assign(x, x->values);
}

/* As the channels of a planar image do. The lengths are on each side of what a kernel holds. */
static void rows_that_lie_side_by_side(void)
{
    static const enum row_op ops[] = {SOFTMAX, LOG_SOFTMAX, RMS_NORM, LAYER_NORM, TOP_K};
    static const int64_t lengths[] = {2, 3, 21, 33, 130, 256, 257, 512, 513, 1024, 1025};
    for (int i = 0; i < COUNT(ops) * COUNT(lengths); i++) {
        if (!sampled())
            continue;
        const enum row_op op = ops[i % COUNT(ops)];
        const int64_t length = lengths[i / COUNT(ops)];
        struct job job = rows_job(&(struct rows_case){op, SHAPE(random_in(17, 45), length), OPS_F32,
                                                      .flags = op == TOP_K ? 0 : OPS_REPRODUCIBLE,
                                                      .k = random_in(1, length < 9 ? length : 9)});
        spoil(job.in[0]);
        job.in[0] = array_rearranged(job.in[0], TRANSPOSED);
        job.out = array_rearranged(job.out, i % 2 ? TRANSPOSED : DENSE);
        if (op == TOP_K)
            check_job(&job, check_top_values);
        else
            check_portable_bits(&job);
    }
}

static void top_k_of_many_short_rows(void)
{
    for (int i = 0; i < 80; i++) {
        if (!sampled())
            continue;
        const int64_t length = random_in(1, i % 2 ? 9 : 70);
        const struct job job = rows_job(&(struct rows_case){
            TOP_K, SHAPE(random_in(8, 300), length), random_type(is_mixable), .k = random_in(1, length)});
        spoil(job.in[0]);
        check_job(&job, check_top_values);
    }
}

static void many_short_rows_are_gathered_and_scattered(void)
{
    for (int i = 0; i < 120; i++)
        check_indexing(
            &(struct indexing_case){i % 2 ? GATHER : SCATTER,
                                    SHAPE(random_in(8, 400)),
                                    SHAPE(400, random_in(1, 40)),
                                    {random_type(is_number_type), i % 3 ? DENSE : random_arrangement()},
                                    {random_type(is_number_type), i % 5 ? DENSE : TRANSPOSED},
                                    false});
}

/* Rows whose bytes are a power of two fill a buffer to its very end. */
static void a_gather_is_transposed_in_whole_buffers(void)
{
    for (int64_t length = 2; length <= 32; length *= 2)
        check_indexing(&(struct indexing_case){
            GATHER, SHAPE(1024), SHAPE(50, length), {OPS_F32, DENSE}, {OPS_F32, TRANSPOSED}, false});
}

static void products_of_one_row_and_a_few_columns(void)
{
    for (int i = 0; i < 150; i++) {
        struct product_case c =
            plain_case(OPS_F32, 1, i % 3 ? random_in(2, 9) : 1, random_in(1, i % 2 ? 200 : 1200));
        c.call = (enum call)random_in(LINEAR, GEMM);
        c.flags = 0;
        c.fill = i % 4 ? INTEGERS : REALS;
        c.alpha = 2;
        c.beta = (double)random_in(0, 1);
        c.batch = i % 5 == 0   ? (struct shape){0}
                  : i % 5 == 1 ? SHAPE(3, random_in(1, 5))
                               : SHAPE(random_in(2, 70));
        c.a_shared = i % 7 == 0;
        c.out.arrangement = random_arrangement();
        check_product(&c);
    }
}

static bool takes_general_path(const struct target *target, const char *text, ops_dtype dtype, int64_t step)
{
    enum { LENGTH = 1000 };
    const ops_expr expr = expression(text);
    ops_tensor x = array_on(array_constant(dtype, SHAPE(LENGTH * step), DENSE, 0.5), target);
    x.shape[0] = LENGTH;
    x.stride[0] = step;
    CHECK_OK(ops_map(&target->ctx, array_on(array_new(dtype, SHAPE(LENGTH), DENSE, NANS), target), &expr, &x,
                     1, 0));
    return strstr(ops_last_path(), "/general");
}

static void the_path_says_when_elements_go_one_at_a_time(void)
{
    FOR_EACH_TARGET(t) {
        if (t->config.device != OPS_DEVICE_CPU || strstr(ops_handle_describe(t->ctx.handle), "generic"))
            continue;
        CHECK(!takes_general_path(t, "sin(x0) * pow(x0, 3)", OPS_F32, 1));
        CHECK(!takes_general_path(t, "exp(x0)", OPS_F16, 3));
        CHECK(takes_general_path(t, "exp(x0)", OPS_F32, 20));
        CHECK(takes_general_path(t, "exp(x0)", OPS_F64, 1));
        CHECK(takes_general_path(t, "pow(x0, 2.5)", OPS_F32, 1));
        CHECK(takes_general_path(t, "asin(x0)", OPS_F32, 1));
    }
}

int main(void)
{
    RUN_ON_TARGETS(copies_between_any_types);
    RUN_ON_TARGETS(every_short_step_stays_inside_its_view);
    RUN_ON_TARGETS(a_long_row_is_filled_with_one_element);
    RUN_ON_TARGETS(a_broadcast_term_has_the_bits_of_one_computed_in_place);
    RUN_ON_TARGETS(small_matrices_and_terms_in_f64);
    RUN_ON_TARGETS(many_short_rows_have_the_bits_of_single_ones);
    RUN_ON_TARGETS(rows_that_lie_side_by_side);
    RUN_ON_TARGETS(top_k_of_many_short_rows);
    RUN_ON_TARGETS(many_short_rows_are_gathered_and_scattered);
    RUN_ON_TARGETS(a_gather_is_transposed_in_whole_buffers);
    RUN_ON_TARGETS(products_of_one_row_and_a_few_columns);
    RUN_ON_TARGETS(the_path_says_when_elements_go_one_at_a_time);
    return finish_tests();
}
