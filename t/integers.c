/* Integers in copies and expressions, and the comparisons, where and round that go with them. */
#include "support/array.h"

#include <math.h>
#include <string.h>

#define VALUES(...) ((const double[]){__VA_ARGS__})

/* Long enough for whole vectors and a tail, on every target. */
enum { LENGTH = 83 };

static bool is_number(int32_t dtype)
{
    return is_float(dtype) || is_integer(dtype);
}

static bool is_copied_to(int32_t dtype)
{
    return type_of(dtype)->writable;
}

static int64_t highest_of(ops_dtype dtype)
{
    return dtype == OPS_I8    ? INT8_MAX
           : dtype == OPS_U8  ? UINT8_MAX
           : dtype == OPS_I32 ? INT32_MAX
                              : INT64_MAX;
}

static int64_t saturated(ops_dtype dtype, int64_t value)
{
    const int64_t highest = highest_of(dtype), lowest = dtype == OPS_U8 ? 0 : -highest - 1;
    return value < lowest ? lowest : value > highest ? highest : value;
}

/* A double cannot hold every i64, so these two go by the bytes. */
static struct array *integers_of(ops_dtype dtype, const int64_t *values, int count)
{
    struct array *const array = array_new(dtype, SHAPE(LENGTH), DENSE, NANS);
    for (int i = 0; i < LENGTH; i++) {
        const int64_t value = saturated(dtype, values[i % count]);
        if (dtype == OPS_I64)
            ((int64_t *)array->view.data)[i] = value;
        else if (dtype == OPS_I32)
            ((int32_t *)array->view.data)[i] = (int32_t)value;
        else
            ((uint8_t *)array->view.data)[i] = (uint8_t)value;
    }
    return array;
}

static void check_integers(struct array *out, const struct target *target, const int64_t *values, int count)
{
    const struct array *const wanted = integers_of(out->view.dtype, values, count);
    const char *const got = array_bytes(out, target);
    const size_t size = dtype_bytes(out->view.dtype);
    for (size_t i = 0; i < LENGTH; i++)
        if (memcmp(got + i * size, wanted->memory + i * size, size) != 0) {
            FAIL("element %zu is not %lld, saturated", i, (long long)values[i % (size_t)count]);
            return;
        }
}

static double *repeated(const double *values, int count)
{
    double *const all = filled(LENGTH, 0);
    for (int i = 0; i < LENGTH; i++)
        all[i] = values[i % count];
    return all;
}

/* ---- Copies ---- */

static const int64_t edges[] = {0,
                                1,
                                -1,
                                127,
                                128,
                                -128,
                                -129,
                                255,
                                256,
                                (1 << 24) + 1,
                                INT32_MAX,
                                INT32_MAX + INT64_C(1),
                                INT32_MIN,
                                INT32_MIN - INT64_C(1),
                                (INT64_C(1) << 32) + 5,
                                (INT64_C(1) << 53) + 1,
                                INT64_MAX - 1,
                                INT64_MAX,
                                INT64_MIN};

static void a_copy_between_integers_is_exact_or_saturates(void)
{
    FOR_EACH_TYPE(from, is_integer)
        FOR_EACH_TYPE(to, is_integer) {
            int64_t stored[COUNT(edges)];
            for (int i = 0; i < COUNT(edges); i++)
                stored[i] = saturated(from, edges[i]);
            struct array *const in = integers_of(from, edges, COUNT(edges));
            struct array *const out = array_new(to, SHAPE(LENGTH), random_arrangement(), NANS);
            describe_case("%s to %s", dtype_name(from), dtype_name(to));
            FOR_EACH_TARGET(t)
                if (CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t))))
                    check_integers(out, t, stored, COUNT(stored));
        }
}

static void a_real_is_stored_to_nearest_even_and_saturated_with_nan_as_zero(void)
{
    static const double reals[] = {0.5,           1.5,      2.5,           -0.5,   -1.5,   -0.75,
                                   0x1.fffffep-2, 127.5,    -128.5,        254.5,  255.5,  8388607.5,
                                   0x1p31 - 128,  0x1p31,   -0x1p31 - 256, 0x1p62, 0x1p63, -0x1p63,
                                   1e30,          INFINITY, -INFINITY,     NAN,    1e-40};
    static const int64_t wanted[COUNT(reals)] = {0,
                                                 2,
                                                 2,
                                                 0,
                                                 -2,
                                                 -1,
                                                 0,
                                                 128,
                                                 -128,
                                                 254,
                                                 256,
                                                 8388608,
                                                 INT32_MAX - 127,
                                                 INT64_C(1) << 31,
                                                 INT32_MIN - INT64_C(256),
                                                 INT64_C(1) << 62,
                                                 INT64_MAX,
                                                 INT64_MIN,
                                                 INT64_MAX,
                                                 INT64_MAX,
                                                 INT64_MIN,
                                                 0,
                                                 0};
    const ops_expr same = expression("x0 * 1");
    for (int variant = 0; variant < 4; variant++)
        FOR_EACH_TYPE(to, is_integer) {
            const ops_dtype from = variant & 1 ? OPS_F64 : OPS_F32;
            struct array *const in = array_of(from, SHAPE(LENGTH), repeated(reals, COUNT(reals)));
            struct array *const out = array_new(to, SHAPE(LENGTH), DENSE, NANS);
            describe_case("a %s from %s to %s", variant & 2 ? "map" : "copy", dtype_name(from),
                          dtype_name(to));
            FOR_EACH_TARGET(t) {
                const ops_tensor x = array_on(in, t), y = array_on(out, t);
                if (CHECK_OK(variant & 2 ? ops_map(&t->ctx, y, &same, &x, 1, 0) : ops_copy(&t->ctx, y, x)))
                    check_integers(out, t, wanted, COUNT(wanted));
            }
        }
}

/* Each of these would come out otherwise through a second rounding. */
static void a_copy_of_integers_rounds_once(void)
{
    static const int64_t large[] = {(1 << 24) + 1, (INT64_C(1) << 53) + 3,
                                    (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1};
    struct array *const in = integers_of(OPS_I64, large, COUNT(large));
    struct array *const reals =
        array_of(OPS_F64, SHAPE(LENGTH), repeated(VALUES(0x1p24 + 1, 0.5 + 0x1p-40, 0x1p53 - 1), 3));
    struct array *const narrow = array_new(OPS_F32, SHAPE(LENGTH), DENSE, NANS);
    struct array *const wide = array_new(OPS_F64, SHAPE(LENGTH), DENSE, NANS);
    struct array *const whole = array_new(OPS_I64, SHAPE(LENGTH), DENSE, NANS);
    FOR_EACH_TARGET(t) {
        CHECK_OK(ops_copy(&t->ctx, array_on(narrow, t), array_on(in, t)));
        CHECK_RESULT(narrow, t, repeated(VALUES(0x1p24, 0x1p53, 0x1p60 + 0x1p37), 3), NULL);
        CHECK_OK(ops_copy(&t->ctx, array_on(wide, t), array_on(in, t)));
        CHECK_RESULT(wide, t, repeated(VALUES(0x1p24 + 1, 0x1p53 + 4, 0x1p60 + 0x1p36), 3), NULL);
        CHECK_OK(ops_copy(&t->ctx, array_on(whole, t), array_on(reals, t)));
        check_integers(whole, t, (int64_t[]){(1 << 24) + 1, 1, (INT64_C(1) << 53) - 1}, 3);
    }
}

/* Halves among them, and magnitudes on both sides of each type's limits. */
static struct array *random_numbers(ops_dtype dtype, struct shape shape, int most_bits)
{
    struct array *const array = array_new(dtype, shape, random_arrangement(), REALS);
    if (has_blocks(dtype)) {
        array_scale(array, 8);
        return array;
    }
    for (int64_t i = 0; i < array->count; i++) {
        const int64_t limit = INT64_C(1) << random_in(1, most_bits);
        array->values[i] = (double)random_in(-limit, limit) / 2;
    }
    array_assign(array, array->values);
    return array;
}

static void every_pair_of_types_copies_as_in_the_oracle(void)
{
    for (int round = 0; round < 4; round++)
        FOR_EACH_TYPE(from, is_type)
            FOR_EACH_TYPE(to, is_copied_to) {
                if ((!is_integer(from) && !is_integer(to)) || !sampled())
                    continue;
                const int64_t group = dtype_group(from) * dtype_group(to);
                const int64_t m = random_in(1, 70), n = round_up(random_in(1, round ? 150 : 1500), group);
                check_copied_bytes(
                    array_new(to, SHAPE(m, n), random_arrangement(), NANS),
                    random_numbers(from, SHAPE(round == 3 ? 1 : m, n), has_blocks(to) ? 16 : 52));
            }
}

/* ---- Expressions ---- */

static void check_map(struct array *out, const char *text, struct array *const *in, int count,
                      const double *wanted)
{
    const ops_expr expr = expression(text);
    FOR_EACH_TARGET(t) {
        ops_tensor inputs[3];
        for (int i = 0; i < count; i++)
            inputs[i] = array_on(in[i], t);
        if (CHECK_OK(ops_map(&t->ctx, in[0] == out ? inputs[0] : array_on(out, t), &expr, inputs, count, 0)))
            CHECK_RESULT(out, t, wanted, NULL);
    }
}

/* What the call must store, for a result that is exact in f32. */
static double *stored_as(ops_dtype dtype, double *values, int64_t count)
{
    for (int64_t i = 0; is_integer(dtype) && i < count; i++)
        values[i] = (double)saturated(dtype, (int64_t)nearbyint(values[i]));
    return values;
}

/* The first two have kernels of their own. */
static double formula(int which, double a, double b, double c)
{
    return which == 0 ? (a - b) * c : which == 1 ? fmax(a, 0) + b : a > b ? c : a - b;
}

static void integers_are_inputs_and_outputs_of_maps(void)
{
    static const char *const texts[] = {"(x0 - x1) * x2", "relu(x0) + x1", "where(x0 > x1, x2, x0 - x1)"};
    for (int trial = 0; trial < 240; trial++) {
        if (!sampled())
            continue;
        const int64_t m = random_in(1, 40), n = random_in(1, trial % 5 ? 40 : 1200);
        const bool is_f64 = trial % 7 == 0;
        ops_dtype types[4];
        for (int i = 0; i < 4; i++) {
            types[i] = random_type(i == trial % 4 ? is_integer : is_number);
            if (is_float(types[i]) && is_f64 != (types[i] == OPS_F64))
                types[i] = is_f64 ? OPS_F64 : OPS_F32;
        }
        struct array *const in[] = {random_numbers(types[0], SHAPE(m, n), 10),
                                    random_numbers(types[1], SHAPE(n), 10),
                                    random_numbers(types[2], SHAPE(m, 1), 4)};
        double *const wanted = filled(m * n, 0);
        for (int64_t i = 0; i < m * n; i++)
            wanted[i] = formula(trial % 3, in[0]->values[i], in[1]->values[i % n], in[2]->values[i / n]);
        describe_case("trial %d: %s = %s of %s, %s and %s, %lldx%lld", trial, dtype_name(types[3]),
                      texts[trial % 3], dtype_name(types[0]), dtype_name(types[1]), dtype_name(types[2]),
                      (long long)m, (long long)n);
        check_map(array_new(types[3], SHAPE(m, n), random_arrangement(), NANS), texts[trial % 3], in, 3,
                  stored_as(types[3], wanted, m * n));
        arrays_release();
    }
}

static void a_position_advances_in_place_and_exactly_up_to_2_to_the_24(void)
{
    const double before[] = {-1, 41, 0x1p24 - 1, 0x1p24}, after[] = {0, 42, 0x1p24, 0x1p24};
    FOR_EACH_TYPE(dtype, is_index_type) {
        describe_case("%s", dtype_name(dtype));
        struct array *const places = array_of(dtype, SHAPE(4), before);
        check_map(places, "x0 + 1", &places, 1, after);
        struct array *const place = array_of(dtype, (struct shape){0}, &before[1]);
        check_map(place, "x0 + 1", &place, 1, &after[1]);
    }
}

static void a_map_with_an_f64_tensor_computes_its_integers_in_f64(void)
{
    struct array *const in[] = {array_of(OPS_I64, SHAPE(1), VALUES(0x1p40 + 1)),
                                array_of(OPS_F64, SHAPE(1), VALUES(2))};
    check_map(array_new(OPS_I64, SHAPE(1), DENSE, NANS), "x0 + x1", in, 2, VALUES(0x1p40 + 3));
    check_map(array_new(OPS_F64, SHAPE(1), DENSE, NANS), "x0 + 2", in, 1, VALUES(0x1p40 + 3));
    check_map(array_new(OPS_I64, SHAPE(1), DENSE, NANS), "x0", in, 1, VALUES(0x1p40));
}

static void integers_are_inputs_of_an_epilogue(void)
{
    static const int64_t rows[] = {1, 5, 40, 150};
    static const char *const texts[] = {"x0 * x1", "relu(x0) + x1", "where(x1 > 0, x0, x1)"};
    for (int trial = 0; trial < 96; trial++) {
        const int64_t m = rows[trial % 4], n = random_in(1, 150), k = 32;
        if (!sampled() || !affordable(m * n * k))
            continue;
        const ops_dtype dtype = type_at(is_integer, trial / 4), real = random_type(is_float);
        struct array *const a = array_new(real, SHAPE(m, k), DENSE, INTEGERS), *const b = array_new(
                                                                                   real, SHAPE(n, k), DENSE,
                                                                                   INTEGERS);
        struct array *const extra = random_numbers(dtype, SHAPE(trial < 48 ? m : 1, n), 9);
        struct array *const out = array_new(real, SHAPE(m, n), DENSE, NANS);
        double *const wanted = filled(m * n, 0);
        for (int64_t i = 0; i < m * n; i++) {
            double x0 = 0;
            const double x1 = extra->values[i % extra->count];
            for (int64_t p = 0; p < k; p++)
                x0 += a->values[i / n * k + p] * b->values[i % n * k + p];
            wanted[i] = trial % 3 == 0 ? x0 * x1 : trial % 3 == 1 ? fmax(x0, 0) + x1 : x1 > 0 ? x0 : x1;
        }
        const ops_expr expr = expression(texts[trial % 3]);
        describe_case("trial %d: %s in %s with %s, %lldx%lld", trial, texts[trial % 3], dtype_name(real),
                      dtype_name(dtype), (long long)m, (long long)n);
        FOR_EACH_TARGET(t) {
            const ops_tensor x1 = array_on(extra, t);
            if (CHECK_OK(ops_linear_map(&t->ctx, array_on(out, t), array_on(a, t), array_on(b, t), ops_none(),
                                        &expr, &x1, 1, OPS_TRANS_B)))
                CHECK_RESULT(out, t, wanted, NULL);
        }
        arrays_release();
    }
}

static void comparisons_and_where_treat_nan_as_c_does(void)
{
    enum { CASES = 9 };
    static const double x0[CASES] = {1, 2, 3, NAN, 1, NAN, -0.0, INFINITY, 0},
                        x1[CASES] = {2, 2, 2, 1, NAN, NAN, 0, INFINITY, NAN};
    static const struct {
        const char *text;
        double wanted[CASES];
    } cases[] = {
        {"x0 < x1", {1, 0, 0, 0, 0, 0, 0, 0, 0}},
        {"x0 <= x1", {1, 1, 0, 0, 0, 0, 1, 1, 0}},
        {"x0 > x1", {0, 0, 1, 0, 0, 0, 0, 0, 0}},
        {"x0 >= x1", {0, 1, 1, 0, 0, 0, 1, 1, 0}},
        {"x0 == x1", {0, 1, 0, 0, 0, 0, 1, 1, 0}},
        {"x0 != x1", {1, 0, 1, 1, 1, 1, 0, 0, 1}},
        {"x0 + 1 > x1 * 1 == 0", {1, 0, 0, 1, 1, 1, 0, 1, 1}},
        {"where(x0, 5, x1)", {5, 5, 5, 5, 5, 5, 0, 5, NAN}},
        {"where(x1 == x1, x1, -1)", {2, 2, 2, 1, -1, -1, 0, INFINITY, -1}},
        {"where(x0 < 3, -inf, x0)",
         {-INFINITY, -INFINITY, 3, NAN, -INFINITY, NAN, -INFINITY, INFINITY, -INFINITY}},
    };
    FOR_EACH_TYPE(dtype, is_float)
        for (int i = 0; i < COUNT(cases); i++) {
            struct array *const in[] = {array_of(dtype, SHAPE(LENGTH), repeated(x0, CASES)),
                                        array_of(dtype, SHAPE(LENGTH), repeated(x1, CASES))};
            describe_case("%s in %s", cases[i].text, dtype_name(dtype));
            check_map(array_new(dtype, SHAPE(LENGTH), DENSE, NANS), cases[i].text, in, 2,
                      repeated(cases[i].wanted, CASES));
            arrays_release();
        }
}

static void a_number_is_compared_as_the_call_holds_it(void)
{
    struct array *const in = array_of(OPS_F32, SHAPE(2), VALUES(0.1, 1e-40));
    check_map(array_new(OPS_U8, SHAPE(2), DENSE, NANS), "x0 == 0.1", &in, 1, VALUES(1, 0));
    check_map(array_new(OPS_U8, SHAPE(2), DENSE, NANS), "where(x0, 1, 2)", &in, 1, VALUES(1, 1));
}

static void round_sends_ties_to_even(void)
{
    static const double x[] = {0.5,  1.5,       2.5,     -0.5,  -2.5,     -3.5, 0x1.fffffep-2,
                               0.75, 8388607.5, 8388609, -1e30, INFINITY, NAN};
    for (int is_f64 = 0; is_f64 < 2; is_f64++) {
        const ops_dtype dtype = is_f64 ? OPS_F64 : OPS_F32;
        struct array *const in = array_of(dtype, SHAPE(LENGTH), repeated(x, COUNT(x)));
        describe_case("%s", dtype_name(dtype));
        check_map(
            array_new(dtype, SHAPE(LENGTH), DENSE, NANS), "round(x0)", &in, 1,
            repeated(VALUES(0, 2, 2, 0, -2, -4, 0, 1, 8388608, 8388609, -1e30, INFINITY, NAN), COUNT(x)));
    }
}

int main(void)
{
    RUN_ON_TARGETS(a_copy_between_integers_is_exact_or_saturates);
    RUN_ON_TARGETS(a_real_is_stored_to_nearest_even_and_saturated_with_nan_as_zero);
    RUN_ON_TARGETS(a_copy_of_integers_rounds_once);
    RUN_ON_TARGETS(every_pair_of_types_copies_as_in_the_oracle);
    RUN_ON_TARGETS(integers_are_inputs_and_outputs_of_maps);
    RUN_ON_TARGETS(a_position_advances_in_place_and_exactly_up_to_2_to_the_24);
    RUN_ON_TARGETS(a_map_with_an_f64_tensor_computes_its_integers_in_f64);
    RUN_ON_TARGETS(integers_are_inputs_of_an_epilogue);
    RUN_ON_TARGETS(comparisons_and_where_treat_nan_as_c_does);
    RUN_ON_TARGETS(a_number_is_compared_as_the_call_holds_it);
    RUN_ON_TARGETS(round_sends_ties_to_even);
    return finish_tests();
}
