/* Reductions, softmax, the norms, top k and rope: cases worked by hand, and random ones against the oracle.
 */
#include "kit/families/rows_case.h"

#include <float.h>
#include <math.h>

/* ---- By hand ---- */

#define ROW(dtype, ...) array_of(dtype, SHAPE(COUNT(LIST(__VA_ARGS__))), LIST(__VA_ARGS__))

/* What is worked to four decimals. */
#define ROUGHLY 1e-4

static void check_by_hand(struct job job, const double *wanted, double tolerance)
{
    job.out = job.out ? job.out : array_new(job.in[0]->view.dtype, shape_of(&job.in[0]->view), DENSE, NANS);
    describe_case("%s of %s %s", job.work.op->name, dtype_name(job.in[0]->view.dtype), shape_text(job.in[0]));
    FOR_EACH_TARGET(t) {
        const struct operands placed = placed_on(&job, t);
        if (!CHECK_OK(job.work.op->call(&t->ctx, &job.work, &placed)))
            continue;
        CHECK_RESULT(job.out, t, wanted, filled(job.out->count, tolerance));
        if (job.work.op == &row_ops[TOP_K])
            check_top_values(&job, t);
    }
}

static void check_row(enum row_op op, struct array *x, const double *wanted, double tolerance)
{
    check_by_hand((struct job){{.op = &row_ops[op]}, .in = {x}}, wanted, tolerance);
}

static void softmax_takes_any_finite_row(void)
{
    check_row(SOFTMAX, ROW(OPS_F32, -1002, -1001, -1000), LIST(0.0900, 0.2447, 0.6652), ROUGHLY);
    check_row(LOG_SOFTMAX, ROW(OPS_F32, -1002, -1001, -1000), LIST(-2.4076, -1.4076, -0.4076), ROUGHLY);
    check_row(SOFTMAX, ROW(OPS_F32, FLT_MAX, -FLT_MAX, FLT_MAX), LIST(0.5, 0, 0.5), 1e-7);
    check_row(SOFTMAX, ROW(OPS_F32, -FLT_MAX, -FLT_MAX, -INFINITY), LIST(0.5, 0.5, 0), 1e-7);
    check_row(LOG_SOFTMAX, ROW(OPS_F32, 0, -500), LIST(0, -500), 1e-7);
    check_row(SOFTMAX, array_constant(OPS_F32, SHAPE(200000), DENSE, 0), filled(200000, 5e-6), 2e-12);
}

static void a_row_of_minus_infinity_has_no_weight(void)
{
    FOR_EACH_TYPE(dtype, is_float)
        for (int64_t length = 1; length < 100000; length *= 33) {
            struct array *const x = array_constant(dtype, SHAPE(length), DENSE, -INFINITY);
            check_row(SOFTMAX, x, filled(length, 0), 0);
            check_row(LOG_SOFTMAX, x, x->values, 0);
        }
}

static void a_nan_spoils_its_own_row_alone(void)
{
    struct array *const x = array_of(OPS_F32, SHAPE(2, 2), LIST(NAN, 1, 3, 3));
    check_row(SOFTMAX, x, LIST(NAN, NAN, 0.5, 0.5), ROUGHLY);
    check_row(LOG_SOFTMAX, x, LIST(NAN, NAN, -0.6931, -0.6931), ROUGHLY);
    check_row(RMS_NORM, x, LIST(NAN, NAN, 1, 1), ROUGHLY);
    check_row(LAYER_NORM, array_of(OPS_F32, SHAPE(2, 2), LIST(1, NAN, 2, 4)), LIST(NAN, NAN, -1, 1), ROUGHLY);
}

static void the_variance_survives_a_large_mean(void)
{
    check_row(LAYER_NORM, ROW(OPS_F32, 50000, 50001, 50002, 50003), LIST(-1.3416, -0.4472, 0.4472, 1.3416),
              ROUGHLY);
}

static void squares_do_not_overflow_in_f16(void)
{
    check_row(RMS_NORM, ROW(OPS_F16, 400, -400, 400, -400), LIST(1, -1, 1, -1), ROUGHLY);
}

static void epsilon_is_under_the_root_and_beta_after_gamma(void)
{
    struct array *const gamma = ROW(OPS_F32, 2, 10), *const beta = ROW(OPS_F32, 100, 200);
    check_by_hand((struct job){{&row_ops[RMS_NORM], .epsilon = 7}, .in = {ROW(OPS_F32, 3, -3), gamma}},
                  LIST(1.5, -7.5), ROUGHLY);
    check_by_hand((struct job){{&row_ops[LAYER_NORM], .epsilon = 7}, .in = {ROW(OPS_F32, 8, 2), gamma, beta}},
                  LIST(101.5, 192.5), ROUGHLY);
}

static void check_top(struct array *x, int64_t k, const double *wanted)
{
    check_by_hand((struct job){{.op = &row_ops[TOP_K]},
                               array_new(OPS_I32, SHAPE(k), DENSE, NANS),
                               .in = {x, array_new(x->view.dtype, SHAPE(k), DENSE, NANS)}},
                  wanted, 0);
}

static void ties_go_to_the_lower_index_and_nan_ranks_highest(void)
{
    enum { MANY = 1500 };
    double *const in_order = filled(MANY, 0);
    for (int i = 0; i < MANY; i++)
        in_order[i] = i;
    FOR_EACH_TYPE(dtype, is_float) {
        check_top(array_constant(dtype, SHAPE(5), DENSE, -INFINITY), 1, LIST(0));
        check_top(array_constant(dtype, SHAPE(4000), DENSE, 0), MANY, in_order);
        check_top(ROW(dtype, 1, NAN, 9, 4), 2, LIST(1, 2));
        check_top(ROW(dtype, INFINITY, -NAN, NAN), 3, LIST(1, 2, 0));
        check_top(ROW(dtype, -1, -0.0, 0, -0.0), 1, LIST(1));
        check_top(ROW(dtype, -1, -0.0, 0, -0.0), 4, LIST(1, 2, 3, 0));
    }
}

/* Position 1 turns each pair by its angle. */
static void check_turn(struct array *x, struct array *angles, unsigned flags, const double *wanted)
{
    const int64_t pairs = angles->count;
    double *const cosines = filled(2 * pairs, NAN), *const sines = filled(2 * pairs, NAN);
    for (int64_t i = 0; i < pairs; i++) {
        cosines[pairs + i] = cos(angles->values[i]);
        sines[pairs + i] = sin(angles->values[i]);
    }
    check_by_hand((struct job){{&row_ops[ROPE], .flags = flags},
                               .in = {x, array_of(OPS_F32, SHAPE(2, pairs), cosines),
                                      array_of(OPS_F32, SHAPE(2, pairs), sines),
                                      array_of(OPS_I32, (struct shape){0}, LIST(1))}},
                  wanted, ROUGHLY);
}

static void rope_pairs_halves_or_neighbours(void)
{
    const double right_angle = acos(0);
    check_turn(ROW(OPS_F32, 1, 0, 0, 0), ROW(OPS_F64, 1, 1), OPS_INTERLEAVED, LIST(0.5403, 0.8415, 0, 0));
    check_turn(ROW(OPS_F32, 1, 0, 0, 0), ROW(OPS_F64, 1, 1), 0, LIST(0.5403, 0, 0.8415, 0));
    check_turn(ROW(OPS_F32, 0, 1, 2, 3, 4, 5, 6, 7), ROW(OPS_F64, 0, right_angle), 0,
               LIST(0, -3, 2, 1, 4, 5, 6, 7));
}

/* The results of a sum, a mean, a maximum and a minimum, each the same for all of out. */
static void check_reductions(struct array *x, struct shape shape, const double *wanted)
{
    for (int i = 0; i <= OPS_REDUCE_MIN - OPS_REDUCE_SUM; i++) {
        struct array *const out = array_constant(OPS_F32, shape, DENSE, 7);
        check_by_hand((struct job){{&row_ops[REDUCE], .reduction = (ops_reduction)(OPS_REDUCE_SUM + i)},
                                   out,
                                   .in = {x}},
                      filled(out->count, wanted[i]), 0);
    }
}

static void reductions_of_nothing_and_of_special_values(void)
{
    check_reductions(array_new(OPS_F32, SHAPE(3, 0), DENSE, NANS), SHAPE(3, 1),
                     LIST(0, NAN, -INFINITY, INFINITY));
    check_reductions(array_new(OPS_F16, SHAPE(0, 40), DENSE, NANS), SHAPE(1, 40),
                     LIST(0, NAN, -INFINITY, INFINITY));
    check_reductions(ROW(OPS_F32, -5, -3, -4, -8), SHAPE(1), LIST(-20, -5, -3, -8));
    check_reductions(ROW(OPS_U8, 255, 253), SHAPE(1), LIST(508, 254, 255, 253));
    check_reductions(ROW(OPS_F32, 1, NAN, 2), SHAPE(1), LIST(NAN, NAN, NAN, NAN));
    check_reductions(ROW(OPS_F32, 1, INFINITY, 2), SHAPE(1), LIST(INFINITY, INFINITY, INFINITY, 1));
    check_reductions(array_constant(OPS_F16, SHAPE(4096, 3), DENSE, 64), SHAPE(1, 3),
                     LIST(262144, 64, 64, 64));
}

/* ---- Against the oracle ---- */

/* Often next to a power of two. Rows this short fit in registers, and the longest in no cache. */
static int64_t random_length(int64_t most)
{
    const int64_t any = random_in(1, most >> random_in(0, 5) | 1), step = INT64_C(8) << random_in(0, 7);
    return random_in(0, 2) == 0 || any < step ? any
                                              : any / step * step + (random_in(0, 1) ? 0 : random_in(-1, 1));
}

static struct shape random_rows(int64_t length)
{
    enum { ELEMENTS = 12000 };
    struct shape shape = {(int)random_in(1, random_in(0, 3) ? 3 : OPS_MAX_RANK), {0}};
    int64_t room = ELEMENTS / length + 2;
    for (int axis = 0; axis < shape.rank - 1; axis++) {
        const int64_t most = shape.rank == 2 ? 300 : shape.rank == 3 ? 12 : 3;
        shape.size[axis] = random_in(1, room < most ? room : most);
        room /= shape.size[axis];
    }
    shape.size[shape.rank - 1] = length;
    if (random_in(0, 50) == 0)
        shape.size[random_in(0, shape.rank - 1)] = 0;
    return shape;
}

static struct rows_case random_case(enum row_op op, struct shape shape)
{
    const ops_dtype dtype = random_in(0, 7) ? random_type(is_mixable) : OPS_F64;
    const unsigned mode = random_in(0, 1) || dtype == OPS_F64 ? OPS_FAST_MATH : OPS_REPRODUCIBLE;
    struct rows_case c = {op, shape, dtype, .awkward = random_in(0, 1)};
    c.in_place = op != REDUCE && op != TOP_K && random_in(0, 2) == 0;
    c.flags = op != TOP_K && random_in(0, 3) == 0 ? mode : 0;
    return c;
}

static void check_rows_of_any_length(enum row_op op)
{
    static const int64_t long_rows[] = {16384, 32769, 50257, 200000};
    for (int i = 0; i < 80; i++) {
        const struct rows_case c = random_case(op, random_rows(random_length(i % 2 ? 300 : 9000)));
        check_rows(&c);
    }
    for (int i = 0; i < COUNT(long_rows); i++) {
        const struct rows_case c = random_case(op, SHAPE(i < 2 ? 3 : 1, long_rows[i]));
        check_rows(&c);
    }
    /* Enough rows for every thread, and for every multiprocessor. */
    check_rows(&(struct rows_case){op, SHAPE(1100, 128), .dtype = random_type(is_mixable)});
}

static void softmax(void)
{
    check_rows_of_any_length(SOFTMAX);
}

static void log_softmax(void)
{
    check_rows_of_any_length(LOG_SOFTMAX);
}

static void rms_norm(void)
{
    check_rows_of_any_length(RMS_NORM);
}

static void layer_norm(void)
{
    check_rows_of_any_length(LAYER_NORM);
}

/* On a GPU: either side of what is split, of what a block's or a cluster's registers hold, and of what its
 * shared memory holds; in clusters of each size. A chunk is 16 bytes. */
static void softmax_and_norms_on_rows_of_many_chunks(void)
{
    static const struct {
        int64_t rows, chunks;
    } all[] = {{2, 512},   {1, 513},   {16, 1025}, {17, 1025},  {17, 4096}, {17, 4097},  {1, 8192},
               {1, 16385}, {34, 4099}, {67, 4101}, {133, 4103}, {3, 32063}, {1, 113001}, {1, 117001}};
    static const enum row_op ops[] = {SOFTMAX, LOG_SOFTMAX, RMS_NORM, LAYER_NORM};
    for (int i = 0; i < COUNT(all) * COUNT(ops); i++) {
        const ops_dtype dtype = random_type(is_mixable);
        const int64_t length = all[i / COUNT(ops)].chunks * 16 / (int64_t)ops_bytes(dtype, 1);
        const struct rows_case c = {ops[i % COUNT(ops)], SHAPE(all[i / COUNT(ops)].rows, length), dtype,
                                    .in_place = random_in(0, 1)};
        if (affordable(c.shape.size[0] * length))
            check_rows(&c);
    }
}

static void check_reduction(struct rows_case c)
{
    static const char *const whole[] = {
        NULL, NULL, "x0 * x1", "square(x0 - x1)", "abs(x0)", "x0 > x1", "where(x0 < 0, x1, x2) + 1"};
    static const char *const real[] = {
        NULL, NULL, "x0 * x1", "square(x0)", "abs(x0 - x1) * x2", "sqrt(x0 + 2) - x1"};
    c.reduction = (ops_reduction)random_in(OPS_REDUCE_SUM, OPS_REDUCE_MIN);
    c.lossless = random_in(0, 2);
    c.expression = c.lossless ? RANDOM_OF(whole) : RANDOM_OF(real);
    if (!c.lossless && c.dtype != OPS_F64 && random_in(0, 4) == 0)
        c.expression = "exp(x0 - x1)";
    check_rows(&c);
}

static void reductions_over_any_axes(void)
{
    for (int i = 0; i < 300; i++) {
        const struct shape shape =
            i % 100 == 0 ? (struct shape){0} : random_rows(random_length(i % 3 ? 100 : 5000));
        struct rows_case c = random_case(REDUCE, shape);
        c.reduced = (unsigned)random_in(0, (1 << shape.rank) - 1);
        check_reduction(c);
    }
}

static void reductions_over_six_axes_that_do_not_merge(void)
{
    for (unsigned reduced = 0; reduced < 1U << OPS_MAX_RANK; reduced++) {
        struct rows_case c = random_case(REDUCE, SHAPE(2, 3, 2, 3, 2, random_in(2, 9)));
        c.awkward = true;
        c.reduced = reduced;
        check_reduction(c);
    }
    for (int i = 0; i < 4; i++) {
        struct job job = {
            {&row_ops[REDUCE], .lossless = true},
            array_new(OPS_F32, i % 2 ? SHAPE(1, 1, 1, 1, 1, 1) : SHAPE(2, 3, 2, 3, 2, 3), PADDED, NANS),
            .in = {array_new(OPS_F32, SHAPE(2, 3, 2, 3, 2, 3), i / 2 ? SCRAMBLED : PADDED, INTEGERS)}};
        describe_case("padded on every axis, number %d", i);
        check_job(&job, NULL);
    }
}

static void long_reductions_along_and_across_rows(void)
{
    const struct {
        struct shape shape;
        unsigned reduced;
    } all[] = {{SHAPE(200000), 1},         {SHAPE(3, 40001), 1},  {SHAPE(40001, 3), 2},
               {SHAPE(1100, 130), 2},      {SHAPE(1100, 128), 1}, {SHAPE(300, 333), 3},
               {SHAPE(8, 24, 28, 28), 11}, {SHAPE(3, 49, 512), 2}};
    for (int i = 0; i < 2 * COUNT(all); i++) {
        struct rows_case c = random_case(REDUCE, all[i / 2].shape);
        c.reduced = all[i / 2].reduced;
        check_reduction(c);
    }
}

static void top_k_for_any_k(void)
{
    for (int i = 0; i < 200; i++) {
        struct rows_case c = random_case(TOP_K, random_rows(random_length(i % 2 ? 200 : 6000)));
        const int64_t length = c.shape.size[c.shape.rank - 1];
        const int64_t choices[] = {1, 1, random_in(0, 8), random_length(130), random_length(2100), length};
        c.k = RANDOM_OF(choices);
        c.k = c.k < length ? c.k : length;
        check_rows(&c);
    }
}

static void top_k_of_a_vocabulary(void)
{
    static const int64_t counts[] = {1, 1, 1, 5, 40, 40, 40, 64, 300, 1025, 5000};
    for (int i = 0; i < COUNT(counts); i++)
        check_rows(&(struct rows_case){TOP_K, SHAPE(i % 4 == 2 ? 2 : 1, 128256), type_at(is_float, i),
                                       .awkward = i % 5 == 3, .k = counts[i]});
    check_rows(&(struct rows_case){TOP_K, SHAPE(1, 20000), OPS_F32, .k = 20000});
    check_rows(&(struct rows_case){TOP_K, SHAPE(1100, 64), OPS_BF16, .k = 8});
}

/* On a GPU: clusters of each size, rows that end inside a chunk, either side of the largest k that a cluster
 * takes, and either side of its longest row. */
static void top_k_of_rows_in_parts(void)
{
    static const struct {
        int64_t rows, length;
    } all[] = {{1, 4095},  {1, 4096},  {3, 8200},  {1, 16391},  {17, 16384},
               {34, 8192}, {67, 4096}, {1, 50257}, {1, 524288}, {1, 524301}};
    static const int64_t counts[] = {1, 2, 33, 256, 257};
    for (int i = 0; i < COUNT(all) * COUNT(counts); i++) {
        const int64_t rows = all[i / COUNT(counts)].rows, length = all[i / COUNT(counts)].length;
        if (affordable(rows * length))
            check_rows(&(struct rows_case){TOP_K, SHAPE(rows, length),
                                           length > 500000 ? OPS_F32 : random_type(is_mixable),
                                           .k = counts[i % COUNT(counts)]});
    }
}

static void rope(void)
{
    static const int64_t sizes[] = {32, 64, 80, 96, 128, 256};
    for (int i = 0; i < 160; i++) {
        const int64_t size = i % 2 ? RANDOM_OF(sizes) : random_length(i % 16 ? 200 : 5000);
        struct rows_case c = random_case(ROPE, i < 2 ? SHAPE(130, 9, 128) : random_rows(size));
        c.flags |= random_in(0, 1) ? OPS_INTERLEAVED : 0;
        check_rows(&c);
    }
}

/* ---- Bad input ---- */

static void a_bad_position_is_refused_on_the_host_and_gives_nan_on_the_gpu(void)
{
    enum { PLACES = 4, SIZE = 64 };
    static const int64_t bad[] = {-1, PLACES, INT64_C(0x100000001), INT64_MIN, INT64_MAX};
    for (int i = 0; i < 2 * COUNT(bad); i++) {
        const int64_t pairs = i % 2 ? SIZE / 2 : 3;
        struct job job = {
            {.op = &row_ops[ROPE]},
            array_constant(OPS_F32, SHAPE(3, SIZE), DENSE, 7),
            .in = {array_constant(OPS_F32, SHAPE(3, SIZE), DENSE, 2),
                   array_constant(OPS_F32, SHAPE(PLACES, pairs), DENSE, 1),
                   array_constant(OPS_F32, SHAPE(PLACES, pairs), DENSE, 0),
                   array_of_integers(OPS_I64, SHAPE(3), DENSE, (const int64_t[]){1, bad[i / 2], 3})}};
        double *const wanted = filled(job.out->count, 2);
        for (int j = 0; j < SIZE; j++)
            wanted[SIZE + j] = NAN;
        describe_case("position %lld, %lld pairs", (long long)bad[i / 2], (long long)pairs);
        check_bad_index(&job, "positions[1] is", wanted, NULL);
    }
}

static void bad_arguments_leave_the_output_untouched(void)
{
    struct array *const result = array_constant(OPS_F32, SHAPE(2, 8), DENSE, 7), *const input = array_new(
                                                                                     OPS_F32, SHAPE(2, 8),
                                                                                     DENSE, REALS);
    struct array *const integers = array_constant(OPS_I32, SHAPE(2, 9), DENSE, 1);
    FOR_EACH_TARGET(t) {
        const ops_context *const ctx = &t->ctx;
        const ops_tensor out = array_on(result, t), x = array_on(input, t), indices = array_on(integers, t);
        const ops_tensor none = ops_none(), three = ops_slice(x, 1, 0, 3),
                         positions = ops_select(indices, 1, 0);
        CHECK_ERROR(ops_softmax(ctx, out, three, 0), OPS_ERR_SHAPE, "x is [2, 3]");
        CHECK_ERROR(ops_softmax(ctx, out, x, OPS_CAUSAL), OPS_ERR_ARGUMENT, "flag");
        CHECK_ERROR(ops_log_softmax(ctx, ops_slice(out, 1, 1, 7), ops_slice(out, 1, 0, 7), 0),
                    OPS_ERR_ARGUMENT, "overlap");
        CHECK_ERROR(ops_rms_norm(ctx, out, x, three, 1e-5, 0), OPS_ERR_SHAPE, "gamma");
        CHECK_ERROR(ops_rms_norm(ctx, out, x, none, -1, 0), OPS_ERR_ARGUMENT, "epsilon");
        CHECK_ERROR(ops_layer_norm(ctx, out, x, none, out, 1e-5, 0), OPS_ERR_ARGUMENT, "overlap");
        CHECK_ERROR(ops_reduce(ctx, out, (ops_reduction)0, NULL, &x, 1, 0), OPS_ERR_ARGUMENT, "how is 0");
        CHECK_ERROR(ops_reduce(ctx, ops_select(out, 1, 0), OPS_REDUCE_SUM, NULL, &x, 1, 0), OPS_ERR_SHAPE,
                    "keeps each reduced axis");
        CHECK_ERROR(ops_top_k(ctx, none, indices, x), OPS_ERR_SHAPE, "no 9 largest");
        CHECK_ERROR(ops_top_k(ctx, none, out, x), OPS_ERR_UNSUPPORTED, "i32 or i64");
        CHECK_ERROR(ops_rope(ctx, out, x, x, x, positions, 0), OPS_ERR_SHAPE, "at most 4 pairs");
        CHECK_ERROR(ops_rope(ctx, out, x, three, ops_slice(x, 1, 0, 2), positions, 0), OPS_ERR_SHAPE,
                    "sines is [2, 2]");
        CHECK_ALL(result, t, 7);
        CHECK_ALL(integers, t, 1);
    }
}

int main(void)
{
    RUN_ON_TARGETS(softmax_takes_any_finite_row);
    RUN_ON_TARGETS(a_row_of_minus_infinity_has_no_weight);
    RUN_ON_TARGETS(a_nan_spoils_its_own_row_alone);
    RUN_ON_TARGETS(the_variance_survives_a_large_mean);
    RUN_ON_TARGETS(squares_do_not_overflow_in_f16);
    RUN_ON_TARGETS(epsilon_is_under_the_root_and_beta_after_gamma);
    RUN_ON_TARGETS(ties_go_to_the_lower_index_and_nan_ranks_highest);
    RUN_ON_TARGETS(rope_pairs_halves_or_neighbours);
    RUN_ON_TARGETS(reductions_of_nothing_and_of_special_values);
    RUN_ON_TARGETS(softmax);
    RUN_ON_TARGETS(log_softmax);
    RUN_ON_TARGETS(rms_norm);
    RUN_ON_TARGETS(layer_norm);
    RUN_ON_TARGETS(softmax_and_norms_on_rows_of_many_chunks);
    RUN_ON_TARGETS(reductions_over_any_axes);
    RUN_ON_TARGETS(reductions_over_six_axes_that_do_not_merge);
    RUN_ON_TARGETS(long_reductions_along_and_across_rows);
    RUN_ON_TARGETS(top_k_for_any_k);
    RUN_ON_TARGETS(top_k_of_a_vocabulary);
    RUN_ON_TARGETS(top_k_of_rows_in_parts);
    RUN_ON_TARGETS(rope);
    RUN_ON_TARGETS(a_bad_position_is_refused_on_the_host_and_gives_nan_on_the_gpu);
    RUN_ON_TARGETS(bad_arguments_leave_the_output_untouched);
    return finish_tests();
}
