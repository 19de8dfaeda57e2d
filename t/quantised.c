/* Quantised weights: the formats, copies to and from them, products on them, and what is refused. */
#include "config.h"

#include "support/product_case.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static const ops_dtype floats[] = {OPS_F32, OPS_F16, OPS_BF16, OPS_F64};

/* The index wraps around. */
static ops_dtype quantised(int64_t index)
{
    return type_at(is_quantised, index);
}

static enum arrangement any_arrangement(void)
{
    return (enum arrangement)random_in(0, ARRANGEMENTS - 1);
}

/* A ramp, ties, extremes of both signs, zeros, and a scale that f16 barely holds. */
static double sample_weight(int sample, int i)
{
    const double samples[] = {(i - 13) * 0.37, i == 31 ? 127 : (i % 2 ? 1 : -1) * (i + 0.5),
                              i == 3    ? -4
                              : i == 20 ? 4
                                        : (i - 16) * 0.25,
                              0, (i * i % 29 - 11) * 1e-7};
    return samples[sample];
}

/* The bytes are those of gguf 0.19's quantize, and the first and last weight those of its dequantize. */
static void blocks_are_those_of_the_gguf_package(void)
{
    static const struct {
        const char *bytes;
        double first, last;
    } blocks[2][5] = {
        {{"b62aa4abb2b9c1c8cfd6dde4ebf2f900070e151c232a31383f474e555c636a71787f", -0x1.34b4p+2, 0x1.aa25p+2},
         {"003cff02fd04fb06f908f70af50cf30ef110ef12ed14eb16e918e71ae51ce31ee17f", -1, 127},
         {"082881899181a1a9b1b9c0c8d0d8e0e8f0f8000810187f28303840474f575f676f77", -0x1.fff8p+1, 0x1.dfb8p+1},
         {"00000000000000000000000000000000000000000000000000000000000000000000", 0, 0},
         {"0000aeb5ccf12569e243db5a0fd37f615252617fd30f5adb43e26925f1ccb5aeb5cc", 0, 0}},
        {{"a9ba7e6d6d5c5c4c4b4b3a3a292918180807", -0x1.3fbp+2, 0x1.aa4p+2},
         {"f0cb9878987898789878a967a967a967a907", 0, 127},
         {"0038809191a0f2b3b3c4c4d5d5e6e6f7f7f8", -4, 3.5},
         {"008088888888888888888888888888888888", 0, 0},
         {"04802d0dbb7926a14aa41a6297bbd0d2d3b3", -0x1.4p-20, -0x1.8p-21}}};
    for (int type = 0; type < 2; type++)
        for (int sample = 0; sample < COUNT(blocks[0]); sample++) {
            const ops_dtype dtype = type == 0 ? OPS_Q8_0 : OPS_Q4_0;
            describe_case("%s, sample %d", dtype_name(dtype), sample);
            double weights[32];
            for (int i = 0; i < 32; i++)
                weights[i] = sample_weight(sample, i);
            struct array *const plain = array_of(OPS_F32, SHAPE(32), weights);
            struct array *const block = array_new(dtype, SHAPE(32), DENSE, NANS);
            FOR_EACH_TARGET(t) {
                const ops_tensor written = array_on(block, t), values = array_on(plain, t);
                CHECK_OK(ops_copy(&t->ctx, written, values));
                CHECK_OK(ops_copy(&t->ctx, values, written));
                const unsigned char *const bytes = array_bytes(block, t);
                char text[2 * 34 + 1];
                for (size_t i = 0; i < dtype_bytes(dtype); i++)
                    sprintf(text + 2 * i, "%02x", bytes[i]);
                if (strcmp(text, blocks[type][sample].bytes) != 0)
                    FAIL("the block is %s", text);
                const double *const read = array_result(plain, t);
                CHECK(read[0] == blocks[type][sample].first && read[31] == blocks[type][sample].last);
            }
        }
}

static void a_copy_to_i8_rounds_to_even_and_saturates(void)
{
    const double given[] = {0.5, 1.5, -2.5, 126.5, 127.5, 300, -128.5, -1e4, INFINITY, -INFINITY, NAN};
    const int8_t wanted[] = {0, 2, -2, 126, 127, 127, -128, -128, 127, -128, 0};
    struct array *const out = array_new(OPS_I8, SHAPE(COUNT(given)), DENSE, NANS);
    for (int type = 0; type < COUNT(floats); type++) {
        struct array *const in = array_of(floats[type], SHAPE(COUNT(given)), given);
        FOR_EACH_TARGET(t)
            if (CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t))))
                CHECK(memcmp(array_bytes(out, t), wanted, sizeof wanted) == 0);
    }
}

static void a_weight_that_is_not_finite_spoils_its_block_alone(void)
{
    for (int variant = 0; variant < 4; variant++) {
        double *const weights = filled(64, 1);
        weights[7] = variant & 1 ? NAN : INFINITY;
        struct array *const in = array_of(OPS_F32, SHAPE(64), weights);
        struct array *const out = array_new(variant & 2 ? OPS_Q8_0 : OPS_Q4_0, SHAPE(64), DENSE, NANS);
        FOR_EACH_TARGET(t) {
            CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t)));
            const double *const got = array_result(out, t);
            CHECK(!isfinite(got[7]) && fabs(got[32] - 1) < 1e-3);
        }
    }
}

static void check_copy(struct array *out, struct array *in)
{
    const struct target judge = {.ctx = oracle};
    describe_case("%s to %s, %lld elements", dtype_name(in->view.dtype), dtype_name(out->view.dtype),
                  (long long)out->count);
    must(ops_copy(&oracle, array_on(out, &judge), array_on(in, &judge)));
    const void *const wanted = array_bytes(out, &judge);
    const size_t size = (size_t)(out->count / dtype_group(out->view.dtype)) * dtype_bytes(out->view.dtype);
    FOR_EACH_TARGET(t)
        if (CHECK_OK(ops_copy(&t->ctx, array_on(out, t), array_on(in, t))))
            CHECK(memcmp(array_bytes(out, t), wanted, size) == 0);
    arrays_release();
}

static void copies_on_any_view_write_the_bytes_of_the_oracle(void)
{
    for (int i = 0; i < 120; i++) {
        if (!sampled())
            continue;
        const ops_dtype coded = random_type(i % 2 ? is_quantised : is_quantisable),
                        plain = random_in(0, 5) ? RANDOM_OF(floats) : OPS_I8;
        const int64_t columns = round_up(random_in(1, coded == OPS_I8 ? 90 : 352), dtype_group(coded));
        const struct shape shape = i < 8 ? SHAPE(130, round_up(544, dtype_group(coded)))
                                         : SHAPE(random_in(1, 3), random_in(1, 20), columns);
        struct array *const in =
            array_new(i % 2 ? coded : plain, i % 7 == 6 ? SHAPE(shape.size[shape.rank - 1]) : shape,
                      any_arrangement(), REALS);
        if (is_float(in->view.dtype)) {
            for (int64_t j = 0; j < in->count; j++)
                in->values[j] *= 150;
            array_assign(in, in->values);
        }
        check_copy(array_new(i % 2 ? plain : coded, shape, any_arrangement(), NANS), in);
    }
}

static struct product_case quantised_case(ops_dtype weights, int64_t m, int64_t n, int64_t k)
{
    struct product_case c = plain_case(floats[random_in(0, 2)], m, n, round_up(k, dtype_group(weights)));
    c.b.dtype = weights;
    c.out.dtype = OPS_F32;
    c.fill = INTEGERS;
    return c;
}

static void every_height_is_right_packed_or_not_and_fast_or_not(void)
{
    for (int64_t m = 1; m <= 70; m += m < 18 ? 1 : 13)
        for (int variant = 0; variant < 4 * type_count(is_quantised); variant++) {
            struct product_case c =
                quantised_case(quantised(variant / 4), m, random_in(65, 130), random_in(257, 300));
            c.packed = variant & 1;
            c.flags |= variant & 2 ? OPS_FAST_MATH : 0;
            check_product(&c);
        }
}

static void every_tail_is_right(void)
{
    for (int64_t size = 1; size <= 65; size++)
        for (int variant = 0; variant < 2 * type_count(is_quantised); variant++) {
            struct product_case c =
                quantised_case(quantised(variant / 2), variant % 2 ? 19 : random_in(1, 4), size, 66 - size);
            c.packed = random_in(0, 2) == 0;
            c.flags |= random_in(0, 1) ? OPS_FAST_MATH : 0;
            check_product(&c);
        }
}

static void large_products_are_cut_into_blocks(void)
{
    static const int64_t shapes[][3] = {{300, 70, 288}, {20, 1700, 288}, {3, 70, 9000},
                                        {1, 9000, 64},  {1, 21, 9000},   {200, 1, 300}};
    for (int i = 0; i < COUNT(shapes); i++)
        for (int variant = 0; variant < 4; variant++) {
            struct product_case c =
                quantised_case(quantised(i + variant), shapes[i][0], shapes[i][1], shapes[i][2]);
            c.packed = variant & 1;
            c.flags |= variant & 2 ? OPS_FAST_MATH : 0;
            check_product(&c);
        }
}

static void random_products_on_random_views(void)
{
    for (int i = 0; i < 300; i++) {
        struct product_case c = quantised_case(random_type(is_quantised), random_in(1, random_in(1, 40)),
                                               random_in(1, 100), random_in(0, 330));
        c.call = (enum call)random_in(LINEAR, GEMV);
        c.m = c.call == GEMV ? 1 : c.m;
        c.batch = c.call != GEMV && i % 4 == 0 ? SHAPE(2, random_in(1, 3)) : c.batch;
        c.packed = random_in(0, 2) == 0;
        c.a_shared = (unsigned)random_in(0, 3);
        c.b_shared = c.packed ? 3 : (unsigned)random_in(0, 3);
        c.a.arrangement = any_arrangement();
        c.b.arrangement = any_arrangement();
        c.out = (struct storage){floats[random_in(0, 2)], any_arrangement()};
        c.flags = c.b.dtype != OPS_I8 || random_in(0, 1) ? OPS_TRANS_B : 0;
        c.flags |= c.call != GEMV && random_in(0, 3) == 0 ? OPS_TRANS_A : 0;
        c.flags |= random_in(0, 2) == 0 ? OPS_FAST_MATH : 0;
        c.fill = random_in(0, 1) ? REALS : INTEGERS;
        c.bias = (enum bias)random_in(0, BIASES - 1);
        c.alpha = (double)random_in(-1, 2);
        c.beta = (double)random_in(-1, 1);
        c.constant = random_in(0, 1);
        check_product(&c);
    }
}

/* Whole numbers beyond 256 do not all fit bf16, to which OPS_FAST_MATH may round weights on a GPU. */
static bool may_round(const struct target *target, const struct array *weights, unsigned flags)
{
    bool large = false;
    for (int64_t i = 0; i < weights->count; i++)
        large |= fabs(weights->values[i]) > 256;
    return large && flags & OPS_FAST_MATH && target->config.device == OPS_DEVICE_CUDA;
}

/* Runs x W' + bias packed and not, fast and not, and wants exactly these results. */
static void check_every_way(struct array *x, struct array *weights, struct array *bias, const double *wanted)
{
    const int64_t m = x->view.shape[0];
    struct array *const out = array_new(OPS_F32, SHAPE(m, weights->view.shape[0]), DENSE, NANS);
    for (int way = 0; way < 4; way++) {
        const unsigned flags = OPS_TRANS_B | (way & 1 ? OPS_FAST_MATH : 0);
        describe_case("%s, m %lld, way %d", dtype_name(weights->view.dtype), (long long)m, way);
        FOR_EACH_TARGET(t) {
            if (may_round(t, weights, flags))
                continue;
            const ops_tensor w = way & 2 ? pack_on(array_on(weights, t), flags, t) : array_on(weights, t);
            if (CHECK_OK(ops_linear(&t->ctx, array_on(out, t), array_on(x, t), w,
                                    bias ? array_on(bias, t) : ops_none(), flags)))
                CHECK_RESULT(out, t, wanted, NULL);
        }
    }
}

/* Pairs of such products overflow 16 bits. Each weight's scale is 1, and so is each activation's. */
static void extreme_codes_do_not_saturate(void)
{
    enum { N = 70, K = 320 };
    static const struct {
        ops_dtype dtype;
        int weight, byte;
    } extremes[] = {{OPS_I8, -128, 0x80},  {OPS_I8, 127, 0x7F},  {OPS_Q8_0, -128, 0x80},
                    {OPS_Q8_0, 127, 0x7F}, {OPS_Q4_0, -8, 0x00}, {OPS_Q4_0, 7, 0xFF}};
    for (int i = 0; i < COUNT(extremes); i++)
        for (int variant = 0; variant < 4; variant++) {
            const ops_dtype dtype = extremes[i].dtype;
            const int64_t m = variant & 1 ? 20 : 1, activation = variant & 2 ? 127 : -127;
            struct array *const weights = array_new(dtype, SHAPE(N, K), DENSE, NANS);
            memset(weights->memory, extremes[i].byte, weights->size);
            for (size_t at = 0; dtype != OPS_I8 && at < weights->size; at += dtype_bytes(dtype))
                memcpy(weights->memory + at, &(uint16_t){0x3C00}, 2);
            check_every_way(array_constant(OPS_F32, SHAPE(m, K), DENSE, (double)activation), weights, NULL,
                            filled(m * N, (double)(activation * K * extremes[i].weight)));
            arrays_release();
        }
}

/* With 127 in each block of 32, quantising whole activations loses nothing, and neither do 16 bits. */
static void fast_math_is_exact_where_nothing_needs_rounding(void)
{
    static const int64_t heights[] = {1, 2, 3, 4, 5, 6, 7, 9, 20, 70};
    for (int i = 0; i < type_count(is_quantised) * COUNT(heights); i++) {
        if (!sampled())
            continue;
        const ops_dtype dtype = quantised(i / COUNT(heights));
        const int64_t m = heights[i % COUNT(heights)], n = random_in(65, 130),
                      k = round_up(random_in(257, 320), dtype_group(dtype));
        struct array *const x = array_new(OPS_F32, SHAPE(m, k), DENSE, NANS);
        struct array *const weights = array_new(dtype, SHAPE(n, k), PADDED, INTEGERS);
        for (int64_t j = 0; j < x->count; j++)
            x->values[j] = j % k % 32 == 0 ? 127 : (double)random_in(-127, 127);
        array_assign(x, x->values);
        double *const wanted = filled(m * n, 0);
        must(ops_linear(&oracle, ops_matrix(wanted, OPS_F64, m, n), array_exact(x), array_exact(weights),
                        ops_none(), OPS_TRANS_B));
        check_every_way(x, weights, NULL, wanted);
        arrays_release();
    }
}

/* Its one weight meets a zero. That gives a block a scale, under which the bias of its codes must cancel
 * exactly. */
static void a_channel_of_zeros_gives_its_bias(void)
{
    enum { N = 5, K = 64 };
    for (int i = 0; i < 2 * type_count(is_quantisable); i++) {
        const int64_t m = i % 2 ? 20 : 7;
        double *const x = filled(m * K, 0), *const weights = filled((int64_t)N * K, 0);
        for (int64_t at = 0; at < m * K; at++)
            x[at] = at % K == 0 ? 0 : (double)random_in(-1000, 1000) / 999;
        for (int64_t j = 0; j < N; j++)
            weights[j * K] = 3;
        check_every_way(array_of(OPS_F32, SHAPE(m, K), x),
                        array_of(type_at(is_quantisable, i / 2), SHAPE(N, K), weights),
                        array_constant(OPS_F32, SHAPE(N), DENSE, 0x1p-9), filled(m * N, 0x1p-9));
    }
}

/* Rows 1 to 3 are all zero, subnormal and huge: none may turn into NaN as it is quantised. */
static void only_activations_that_are_not_finite_show_as_such(void)
{
    enum { N = 20, K = LONGEST_BLOCK };
    for (int i = 0; i < 8 * type_count(is_quantised); i++) {
        const int64_t m = i & 1 ? 20 : 4;
        double *const values = filled(m * K, 1);
        values[40] = i & 2 ? NAN : INFINITY;
        for (int j = K; j < 4 * K; j++)
            values[j] = (double[]){0, 1e-42, 1e30}[j / K - 1];
        struct array *const x = array_of(OPS_F32, SHAPE(m, K), values), *const out =
                                                                            array_new(OPS_F32, SHAPE(m, N),
                                                                                      DENSE, NANS);
        struct array *const weights = array_new(quantised(i / 8), SHAPE(N, K), DENSE, REALS);
        describe_case("variant %d", i);
        FOR_EACH_TARGET(t) {
            const ops_tensor w = i & 4 ? pack_on(array_on(weights, t), OPS_TRANS_B, t) : array_on(weights, t);
            CHECK_OK(ops_linear(&t->ctx, array_on(out, t), array_on(x, t), w, ops_none(),
                                OPS_TRANS_B | OPS_FAST_MATH));
            const double *const got = array_result(out, t);
            for (int64_t j = 0; j < out->count; j++)
                CHECK(!isfinite(got[j]) == (j < N));
        }
        arrays_release();
    }
}

/* As in a GGUF file: after a header that leaves the blocks aligned to only two bytes. */
static void weights_are_used_straight_from_a_read_only_mapping(void)
{
    enum { M = 20, N = 70, K = 96, HEADER = 6 };
    struct array *const weights = array_new(OPS_Q4_0, SHAPE(N, K), DENSE, INTEGERS), *const x = array_new(
                                                                                         OPS_F32, SHAPE(M, K),
                                                                                         DENSE, INTEGERS);
    FILE *const file = tmpfile();
    if (!CHECK(file))
        return;
    CHECK(fwrite("header", HEADER, 1, file) == 1 && fwrite(weights->memory, weights->size, 1, file) == 1 &&
          fflush(file) == 0);
    char *const mapping = mmap(NULL, HEADER + weights->size, PROT_READ, MAP_SHARED, fileno(file), 0);
    fclose(file);
    if (!CHECK(mapping != MAP_FAILED))
        return;
    /* The middle block of the last 60 rows. */
    const ops_tensor part =
        ops_slice(ops_slice(ops_matrix(mapping + HEADER, OPS_Q4_0, N, K), 0, 10, 60), 1, 32, 32);
    const ops_tensor exact = ops_slice(ops_slice(array_exact(weights), 0, 10, 60), 1, 32, 32);
    ops_context cpu;
    must(ops_open(&cpu, &(ops_config){.device = OPS_DEVICE_CPU}));
    for (int64_t m = 1; m <= M; m += M - 1) {
        float got[M * 60] = {0};
        double wanted[M * 60] = {0};
        must(ops_linear(&oracle, ops_matrix(wanted, OPS_F64, m, 60), ops_matrix(x->values, OPS_F64, m, 32),
                        exact, ops_none(), OPS_TRANS_B));
        must(ops_linear(&cpu, ops_matrix(got, OPS_F32, m, 60), ops_matrix(x->memory, OPS_F32, m, 32), part,
                        ops_none(), OPS_TRANS_B));
        for (int64_t i = 0; i < m * 60; i++)
            CHECK(got[i] == wanted[i]);
    }
    ops_close(&cpu);
    munmap(mapping, HEADER + weights->size);
}

static void packed_weights_grow_by_at_most_five_percent(void)
{
    FOR_EACH_TARGET(t)
        FOR_EACH_TYPE(dtype, is_quantised)
            for (int64_t n = 512; n < 600; n++)
                for (int64_t k = 512; k < 720; k += round_up(3, dtype_group(dtype))) {
                    const ops_tensor b = {(void *)floats, (int32_t)dtype, 2, 0, 0, {n, k}, {0, 1}};
                    const size_t given = (size_t)(n * k / dtype_group(dtype)) * dtype_bytes(dtype);
                    size_t packed = SIZE_MAX;
                    CHECK_OK(ops_pack_size(t->ctx.handle, &packed, b, OPS_TRANS_B));
                    if (20 * packed > 21 * given)
                        FAIL("%s [%lld, %lld] takes %zu bytes for %zu", dtype_name(dtype), (long long)n,
                             (long long)k, packed, given);
                }
}

static void blocks_that_do_not_fit_are_refused_and_nothing_is_written(void)
{
    for (ops_dtype dtype = OPS_Q8_0; dtype <= OPS_Q4_0; dtype++) {
        struct array *const weights = array_new(dtype, SHAPE(64, 64), DENSE, REALS), *const x = array_new(
                                                                                         OPS_F32,
                                                                                         SHAPE(2, 64), DENSE,
                                                                                         REALS);
        struct array *const out = array_constant(OPS_F32, SHAPE(2, 64), DENSE, 7), *const wide =
                                                                                       array_constant(
                                                                                           OPS_F64,
                                                                                           SHAPE(4, 64),
                                                                                           DENSE, 7);
        FOR_EACH_TARGET(t) {
            const ops_context *const ctx = &t->ctx;
            const ops_tensor w = array_on(weights, t), a = array_on(x, t), y = array_on(out, t),
                             none = ops_none(), f64 = array_on(wide, t);
            const ops_tensor odd = ops_matrix((char *)w.data + 1, dtype, 64, 32),
                             short_rows = ops_matrix(w.data, dtype, 64, 48);
            size_t size;
            CHECK_ERROR(ops_linear(ctx, y, ops_slice(a, 1, 0, 48), short_rows, none, OPS_TRANS_B),
                        OPS_ERR_SHAPE, "multiple of 32");
            CHECK_ERROR(ops_linear(ctx, y, a, w, none, 0), OPS_ERR_SHAPE, "along the summed axis");
            CHECK_ERROR(ops_pack_size(ctx->handle, &size, w, 0), OPS_ERR_SHAPE, "along the summed axis");
            CHECK_ERROR(ops_gemv(ctx, ops_vector(y.data, OPS_F32, 64), 1, w, ops_vector(a.data, OPS_F32, 64),
                                 0, OPS_TRANS_A),
                        OPS_ERR_SHAPE, "along the summed axis");
            CHECK_ERROR(ops_linear(ctx, y, a, ops_transpose(w, 0, 1), none, OPS_TRANS_B), OPS_ERR_SHAPE,
                        "along the last axis");
            CHECK_ERROR(
                ops_linear(ctx, y, ops_slice(a, 1, 0, 32), ops_slice(w, 1, 16, 32), none, OPS_TRANS_B),
                OPS_ERR_SHAPE, "cuts a block");
            CHECK_ERROR(ops_linear(ctx, y, ops_slice(a, 1, 0, 32), odd, none, OPS_TRANS_B), OPS_ERR_ARGUMENT,
                        "not aligned");
            CHECK_ERROR(
                ops_linear(ctx, ops_slice(f64, 0, 0, 2), ops_slice(f64, 0, 2, 2), w, none, OPS_TRANS_B),
                OPS_ERR_UNSUPPORTED, "f64");
            CHECK_ERROR(ops_add(ctx, y, a, ops_slice(w, 0, 0, 2)), OPS_ERR_UNSUPPORTED, "may be quantised");
            CHECK_ALL(out, t, 7);
            CHECK_ALL(wide, t, 7);
        }
    }
}

int main(void)
{
    RUN_ON_TARGETS(blocks_are_those_of_the_gguf_package);
    RUN_ON_TARGETS(a_copy_to_i8_rounds_to_even_and_saturates);
    RUN_ON_TARGETS(a_weight_that_is_not_finite_spoils_its_block_alone);
    RUN_ON_TARGETS(copies_on_any_view_write_the_bytes_of_the_oracle);
    RUN_ON_TARGETS(every_height_is_right_packed_or_not_and_fast_or_not);
    RUN_ON_TARGETS(every_tail_is_right);
    RUN_ON_TARGETS(large_products_are_cut_into_blocks);
    RUN_ON_TARGETS(random_products_on_random_views);
    RUN_ON_TARGETS(extreme_codes_do_not_saturate);
    RUN_ON_TARGETS(fast_math_is_exact_where_nothing_needs_rounding);
    RUN_ON_TARGETS(a_channel_of_zeros_gives_its_bias);
    RUN_ON_TARGETS(only_activations_that_are_not_finite_show_as_such);
    RUN(weights_are_used_straight_from_a_read_only_mapping);
    RUN_ON_TARGETS(packed_weights_grow_by_at_most_five_percent);
    RUN_ON_TARGETS(blocks_that_do_not_fit_are_refused_and_nothing_is_written);
    return finish_tests();
}
