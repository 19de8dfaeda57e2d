/* A short course through the operators on rows. */
#include "kit/families/rows_case.h"

/* Many short rows, a few of a model's width, ragged ones, and one that must be shared out. */
static struct rows_case course(enum row_op op, int number)
{
    const struct shape shapes[] = {SHAPE(40, 64), SHAPE(2, 4096), SHAPE(3, 5, 101), SHAPE(1, 20000)};
    const int shape = number / type_count(is_float);
    return (struct rows_case){op, shapes[shape], type_at(is_float, number), .awkward = shape == 2};
}

static int course_length(void)
{
    return 4 * type_count(is_float);
}

static void check_in_and_out_of_place(enum row_op op)
{
    for (int i = 0; i < course_length(); i++) {
        struct rows_case c = course(op, i);
        c.in_place = random_in(0, 1);
        check_rows(&c);
    }
}

static void reduce(void)
{
    for (int i = 0; i < course_length(); i++) {
        struct rows_case c = course(REDUCE, i);
        c.reduction = (ops_reduction)(OPS_REDUCE_SUM + (i + i / 4) % 4);
        c.reduced = (unsigned)random_in(1, 3);
        c.expression = random_in(0, 1) ? "square(x0 - x1)" : NULL;
        c.lossless = random_in(0, 1);
        check_rows(&c);
    }
}

static void softmax(void)
{
    check_in_and_out_of_place(SOFTMAX);
}

static void log_softmax(void)
{
    check_in_and_out_of_place(LOG_SOFTMAX);
}

static void rms_norm(void)
{
    check_in_and_out_of_place(RMS_NORM);
}

static void layer_norm(void)
{
    check_in_and_out_of_place(LAYER_NORM);
}

static void top_k(void)
{
    for (int i = 0; i < course_length(); i++) {
        struct rows_case c = course(TOP_K, i);
        c.k = random_in(0, 1) ? 1 : 40;
        check_rows(&c);
    }
}

static void rope(void)
{
    for (int i = 0; i < 3 * type_count(is_float); i++) {
        const int kind = i / type_count(is_float);
        const struct rows_case c = {ROPE,
                                    SHAPE(9, 4, kind == 2 ? 21 : 128),
                                    type_at(is_float, i),
                                    .awkward = kind == 2,
                                    .in_place = random_in(0, 1),
                                    .flags = kind == 1 ? OPS_INTERLEAVED : 0};
        check_rows(&c);
    }
}

static void reproducible_results(void)
{
    static const enum row_op ops[] = {REDUCE, SOFTMAX, LOG_SOFTMAX, RMS_NORM, LAYER_NORM, ROPE};
    for (int i = 0; i < 2 * COUNT(ops); i++) {
        const struct rows_case c = {ops[i / 2], i % 2 ? SHAPE(2, 3000) : SHAPE(9, 96), OPS_F32,
                                    .flags = OPS_REPRODUCIBLE, .reduced = 1};
        const struct job job = rows_job(&c);
        check_portable_bits(&job);
    }
}

static const struct named_check checks[] = {
    NAMED_CHECK(reduce),     NAMED_CHECK(softmax), NAMED_CHECK(log_softmax), NAMED_CHECK(rms_norm),
    NAMED_CHECK(layer_norm), NAMED_CHECK(top_k),   NAMED_CHECK(rope),        {0},
};

const struct family_kit rows_family = {row_ops, checks, reproducible_results};
