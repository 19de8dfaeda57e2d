/* ops_map, ops_add, ops_copy and ops_batch_k_* on every kind of view, against the oracle. */
#include "support/array.h"

#include <math.h>
#include <string.h>

static const ops_dtype dtypes[] = {OPS_F32, OPS_F64, OPS_F16, OPS_BF16};
static const ops_dtype mixable[] = {OPS_F32, OPS_F16, OPS_BF16};

static struct shape random_shape(int lowest_rank)
{
    static const int64_t most[] = {0, 3000, 150, 24, 9, 6, 4};
    struct shape shape = {.rank = (int)random_in(lowest_rank, OPS_MAX_RANK)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.size[axis] = random_in(0, 60) == 0 ? 0 : random_in(1, most[shape.rank]);
    return shape;
}

static struct array *random_array(bool wide, struct shape shape, enum fill fill)
{
    const ops_dtype dtype = wide ? OPS_F64 : RANDOM_OF(mixable);
    return array_new(dtype, shape, random_in(0, 1) ? DENSE : (enum arrangement)random_in(0, ARRANGEMENTS - 1),
                     fill);
}

static ops_tensor blank_like(const struct array *array)
{
    return ops_dense(filled(array->count, 0), OPS_F64, array->view.rank, array->view.shape);
}

static void maps_broadcast_up_to_eight_inputs(void)
{
    static const char *const formulas[] = {"2.5",
                                           "3 - x0",
                                           "x0 - 2 * x1",
                                           "x0 * x1 - x2",
                                           "max(x0, x1) - x2 * x3",
                                           "x4 - (x0 - x1) * (x2 + x3)",
                                           "x5 * 2 - x1",
                                           "fma(x0, x1, x2) - clamp(x3, x4, x5) * x6",
                                           "(x0 - x1) * (x2 + x3) - (x4 + 2 * x5) * (x6 - x7)"};
    for (int i = 0; i < 400; i++) {
        if (!sampled())
            continue;
        const int count = (int)random_in(0, 8);
        const bool wide = random_in(0, 4) == 0, in_place = count > 0 && random_in(0, 3) == 0;
        const struct shape shape = random_shape(0);
        const ops_expr expr = expression(formulas[count]);
        describe_case("number %d, %s, rank %d", i, formulas[count], shape.rank);
        struct array *const out = random_array(wide, shape, in_place ? INTEGERS : NANS), *in[8];
        ops_tensor inputs[8];
        for (int j = 0; j < count; j++) {
            in[j] = in_place && j == count - 1 ? out : random_array(wide, random_broadcast(shape), INTEGERS);
            inputs[j] = array_exact(in[j]);
        }
        const ops_tensor wanted = blank_like(out);
        must(ops_map(&oracle, wanted, &expr, inputs, count, 0));
        FOR_EACH_TARGET(t) {
            const ops_tensor result = array_on(out, t);
            for (int j = 0; j < count; j++)
                inputs[j] = in[j] == out ? result : array_on(in[j], t);
            if (CHECK_OK(ops_map(&t->ctx, result, &expr, inputs, count, 0)))
                CHECK_RESULT(out, t, wanted.data, NULL);
        }
        arrays_release();
    }
}

static void add_broadcasts_both_sides(void)
{
    for (int i = 0; i < 100; i++) {
        if (!sampled())
            continue;
        const bool wide = random_in(0, 3) == 0;
        const struct shape shape = random_shape(0);
        describe_case("number %d", i);
        struct array *const out = random_array(wide, shape, NANS);
        struct array *const a = random_array(wide, random_broadcast(shape), INTEGERS);
        struct array *const b = random_array(wide, random_broadcast(shape), INTEGERS);
        const ops_tensor wanted = blank_like(out);
        must(ops_add(&oracle, wanted, array_exact(a), array_exact(b)));
        FOR_EACH_TARGET(t)
            if (CHECK_OK(ops_add(&t->ctx, array_on(out, t), array_on(a, t), array_on(b, t))))
                CHECK_RESULT(out, t, wanted.data, NULL);
        arrays_release();
    }
}

static void check_copy(struct array *out, struct array *in)
{
    FOR_EACH_TARGET(t)
        if (CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t))))
            CHECK_RESULT(out, t, in->values, NULL);
    arrays_release();
}

static void copy_converts_between_any_types_and_views(void)
{
    for (int i = 0; i < 320; i++) {
        if (!sampled())
            continue;
        const ops_dtype to = dtypes[i % 4], from = dtypes[i / 4 % 4];
        const struct shape shape = random_shape(0);
        describe_case("number %d, %s to %s", i, dtype_name(from), dtype_name(to));
        struct array *const in =
            array_new(from, shape, (enum arrangement)random_in(0, ARRANGEMENTS - 1), REALS);
        check_copy(array_new(to, shape, (enum arrangement)random_in(0, ARRANGEMENTS - 1), NANS), in);
    }
}

/* Every 16-bit value, the midpoint above it, and the numbers just either side of that. */
static void copy_rounds_once_to_nearest_even(void)
{
    enum { CODES = 1 << 16 };
    for (int i = 0; i < 4; i++) {
        if (!sampled())
            continue;
        const ops_dtype half = i & 1 ? OPS_F16 : OPS_BF16, full = i & 2 ? OPS_F64 : OPS_F32;
        describe_case("%s to %s", dtype_name(full), dtype_name(half));
        uint16_t *const codes = temporary(CODES * sizeof *codes);
        double *const values = filled(4 * (int64_t)CODES, 0);
        for (int code = 0; code < CODES; code++)
            codes[code] = (uint16_t)code;
        must(ops_copy(&oracle, ops_vector(values, OPS_F64, CODES), ops_vector(codes, half, CODES)));
        for (int code = 1; code + 1 < CODES; code++) {
            const double next =
                isinf(values[code + 1]) ? 2 * values[code] - values[code - 1] : values[code + 1];
            const double middle = (values[code] + next) / 2;
            values[CODES + code] = middle;
            values[2 * CODES + code] = middle * (1 + 2 * unit_roundoff(full));
            values[3 * CODES + code] = middle * (1 - 2 * unit_roundoff(full));
        }
        struct array *const narrow = array_of(half, SHAPE(CODES), values);
        struct array *const wide = array_new(full, SHAPE(CODES), DENSE, NANS);
        FOR_EACH_TARGET(t)
            if (CHECK_OK(ops_copy(&t->ctx, array_on(wide, t), array_on(narrow, t))))
                CHECK_RESULT(wide, t, values, NULL);
        check_copy(array_new(half, SHAPE(4, CODES), DENSE, NANS), array_of(full, SHAPE(4, CODES), values));
    }
}

static ops_status batch_k(int formula, const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma,
                          ops_tensor beta)
{
    return formula == 0   ? ops_batch_k_scale(ctx, y, x, gamma)
           : formula == 1 ? ops_batch_k_scale_plus(ctx, y, x, gamma, beta)
                          : ops_batch_k_minus_scale(ctx, y, x, gamma, beta);
}

/* An f32 sum or product is the double one, rounded. So this is each formula exactly, with nothing fused. */
static double by_formula(int formula, bool wide, double x, double gamma, double beta)
{
    const volatile double first = formula == 2 ? x - beta : x * gamma;
    const double rounded = wide ? first : (float)first;
    const double second = formula == 0 ? rounded : formula == 1 ? rounded + beta : rounded * gamma;
    return wide ? second : (float)second;
}

static void check_batch_k(int formula, struct array *y, struct array *x, bool plain)
{
    const bool wide = y->view.dtype == OPS_F64;
    const int64_t channels = y->view.shape[1];
    struct array *const gamma = plain ? array_new(y->view.dtype, SHAPE(channels), DENSE, REALS)
                                      : random_array(wide, SHAPE(channels), REALS);
    struct array *const beta = plain ? array_new(y->view.dtype, SHAPE(channels), DENSE, REALS)
                                     : random_array(wide, SHAPE(channels), REALS);
    double *const wanted = filled(y->count, 0), *const in_double = filled(y->count, 0);
    for (int64_t i = 0; i < y->count; i++) {
        const int64_t k = i / (y->count / y->view.shape[0] / channels) % channels;
        wanted[i] = by_formula(formula, wide, x->values[i], gamma->values[k], beta->values[k]);
        in_double[i] = by_formula(formula, true, x->values[i], gamma->values[k], beta->values[k]);
    }
    FOR_EACH_TARGET(t) {
        const ops_tensor result = array_on(y, t);
        if (CHECK_OK(batch_k(formula, &t->ctx, result, x == y ? result : array_on(x, t), array_on(gamma, t),
                             array_on(beta, t))))
            CHECK_RESULT(y, t, t->config.device == OPS_DEVICE_REFERENCE ? in_double : wanted, NULL);
    }
    arrays_release();
}

static void batch_k_gives_the_bits_of_its_formula(void)
{
    const struct shape usual[] = {SHAPE(37, 1000), SHAPE(9, 64), SHAPE(3, 70, 7, 7), SHAPE(2, 5, 56, 56),
                                  SHAPE(2, 40, 17)};
    for (int i = 0; i < COUNT(usual) * 24; i++) {
        if (!sampled())
            continue;
        describe_case("usual shape %d, variant %d", i / 24, i % 24);
        const ops_dtype dtype = dtypes[i % 4];
        struct array *const x = array_new(dtype, usual[i / 24], DENSE, REALS);
        check_batch_k(i % 3, i % 24 < 12 ? x : array_new(dtype, usual[i / 24], SHIFTED, NANS), x, true);
    }
    for (int i = 0; i < 150; i++) {
        if (!sampled())
            continue;
        describe_case("number %d", i);
        const struct shape shape = random_shape(2);
        const bool wide = random_in(0, 3) == 0, in_place = random_in(0, 2) == 0;
        struct array *const x = random_array(wide, shape, REALS);
        check_batch_k(i % 3, in_place ? x : random_array(wide, shape, NANS), x, false);
    }
}

/* Large enough for the CPU to store around its caches, from an address that is not aligned. The first call
 * has its rows gathered; the others go through the per-channel loop, by column and by row. */
static void a_map_larger_than_the_caches_is_whole(void)
{
    enum { ROWS = 4300, COLUMNS = 999 };
    const size_t size = (size_t)ROWS * COLUMNS * sizeof(float);
    float *const got = temporary(size), terms[ROWS + COLUMNS];
    for (int i = 0; i < ROWS + COLUMNS; i++)
        terms[i] = (float)(i < ROWS ? i * COLUMNS : i - ROWS);
    FOR_EACH_TARGET(t) {
        void *memory;
        must(ops_alloc(t->ctx.handle, &memory, sizeof(float) + 2 * size + sizeof terms));
        float *const start = (float *)memory + 1, *const placed = start + 2 * (ptrdiff_t)ROWS * COLUMNS;
        const ops_tensor both = ops_matrix(start, OPS_F32, 2 * ROWS, COLUMNS);
        const ops_tensor first = ops_slice(both, 0, 0, ROWS), second = ops_slice(both, 0, ROWS, ROWS);
        const ops_tensor by_row = ops_matrix(placed, OPS_F32, ROWS, 1),
                         by_column = ops_vector(placed + ROWS, OPS_F32, COLUMNS);
        must(ops_upload(&t->ctx, placed, terms, sizeof terms));
        CHECK_OK(ops_add(&t->ctx, first, by_row, by_column));
        CHECK_OK(ops_add(&t->ctx, second, first, by_column));
        CHECK_OK(ops_add(&t->ctx, first, second, by_row));
        must(ops_download(&t->ctx, got, start, size));
        int wrong = 0;
        for (int i = 0; i < ROWS * COLUMNS; i++)
            wrong += got[i] != (float)(2 * i);
        CHECK(wrong == 0);
        ops_free(t->ctx.handle, memory);
    }
}

int main(void)
{
    RUN_ON_TARGETS(maps_broadcast_up_to_eight_inputs);
    RUN_ON_TARGETS(add_broadcasts_both_sides);
    RUN_ON_TARGETS(copy_converts_between_any_types_and_views);
    RUN_ON_TARGETS(copy_rounds_once_to_nearest_even);
    RUN_ON_TARGETS(batch_k_gives_the_bits_of_its_formula);
    RUN_ON_TARGETS(a_map_larger_than_the_caches_is_whole);
    return finish_tests();
}
