/* Shapes on both sides of the CUDA backend's thresholds, and of its kernels' tiles, rounds and segments. */
#include "config.h"

#include "cuda_support.h"
#include "support/product_case.h"

#include <math.h>

/* The types of a and b for which there are kernels. */
static const ops_dtype pairs[][2] = {{OPS_F16, OPS_F16}, {OPS_BF16, OPS_BF16}, {OPS_F32, OPS_F32},
                                     {OPS_F32, OPS_F16}, {OPS_F32, OPS_BF16},  {OPS_F64, OPS_F64}};
static const ops_dtype dtypes[] = {OPS_F32, OPS_F64, OPS_F16, OPS_BF16};

/* On integers, into an output that holds every sum exactly. */
static struct product_case exact_case(int pair, int64_t m, int64_t n, int64_t k)
{
    struct product_case c = plain_case(pairs[pair][1], m, n, k);
    c.a.dtype = pairs[pair][0];
    c.out.dtype = c.a.dtype == OPS_F64 ? OPS_F64 : OPS_F32;
    c.fill = INTEGERS;
    c.constant = random_in(0, 1);
    return c;
}

static void few_rows_at_each_depth_of_a_warp_a_block_and_a_ring(void)
{
    static const int64_t heights[] = {1, 2, 4, 5, 8, 9, 16, 17};
    static const int64_t depths[] = {8, 128, 264, 512, 1032, 1536, 2048, 2056, 4096, 4104, 8200};
    for (int pair = 0; pair < COUNT(pairs); pair++)
        for (int i = 0; i < COUNT(heights); i++)
            for (int j = 0; j < COUNT(depths); j++) {
                struct product_case c = exact_case(pair, heights[i], random_in(17, 41), depths[j]);
                if ((i + j + pair) % 3 == 0) {
                    c.flags = 0;
                    c.n += -c.n & 7;
                }
                check_product(&c);
            }
}

/* Enough columns for a narrow tile to be full on any GPU, and an end that cuts a chunk. */
static void few_rows_of_many_columns(void)
{
    for (int pair = 0; pair < COUNT(pairs); pair++)
        for (int variant = 0; variant < 4; variant++) {
            struct product_case c = exact_case(pair, variant & 1 ? 13 : 3, variant & 2 ? 8448 : 4227, 77);
            c.flags = variant & 2 ? 0 : OPS_TRANS_B;
            c.packed = !(variant & 2);
            check_product(&c);
        }
}

/* Layers of a few million weights, on which the kernel and its warps change with the count of blocks. */
static void few_rows_of_mid_sized_layers(void)
{
    static const int64_t shapes[][3] = {
        {1, 3000, 768}, {1, 4400, 1032}, {3, 1500, 576}, {4, 3000, 776}, {12, 1500, 576}};
    for (int i = 0; i < 3 * COUNT(shapes); i++) {
        struct product_case c = exact_case(i % 3, shapes[i / 3][0], shapes[i / 3][1], shapes[i / 3][2]);
        if (i % 4 == 3) {
            c.b.dtype = OPS_Q4_0;
            c.n = 4400;
            c.k = 2080;
        }
        check_product(&c);
    }
}

/* Enough columns for several pairs in each block and for every width of tile, and a k that cuts a span. */
static void quantised_layers_in_every_format(void)
{
    static const int64_t shapes[][3] = {{1, 3001, 2304}, {1, 40000, 288}, {1, 132, 4640},
                                        {4, 1501, 4352}, {2, 9, 14336},   {13, 4300, 544},
                                        {64, 300, 1312}, {50, 8500, 256}, {300, 2100, 288}};
    for (int i = 0; i < type_count(is_quantised) * COUNT(shapes); i++) {
        const int64_t *const shape = shapes[i % COUNT(shapes)];
        const int type = i / COUNT(shapes);
        const ops_dtype dtype = type_at(is_quantised, type);
        struct product_case c = exact_case(0, shape[0], shape[1], round_up(shape[2], dtype_group(dtype)));
        c.a.dtype = (i + type) % 3 ? OPS_BF16 : shape[0] > 4 ? OPS_F16 : OPS_F32;
        c.b.dtype = dtype;
        c.out.dtype = OPS_F32;
        c.flags = OPS_TRANS_B | (shape[0] <= 4 || (i + type) % 2 ? OPS_FAST_MATH : 0);
        check_product(&c);
    }
}

/* The integer kernel takes up to four times as long there. */
static void fast_math_on_several_rows_stays_on_tensor_cores(void)
{
    enum { N = 72, K = 576 };
    for (int i = 0; i < 4; i++) {
        const int64_t m = i % 2 ? 2 : 4;
        const ops_dtype weights = i / 2 ? OPS_Q8_0 : OPS_Q4_0;
        FOR_EACH_TARGET(t) {
            if (t->config.vendor == OPS_VENDOR_ALWAYS || !is_built(weights))
                continue;
            CHECK_OK(ops_linear(&t->ctx, array_on(array_new(OPS_F32, SHAPE(m, N), DENSE, NANS), t),
                                array_on(array_new(OPS_F16, SHAPE(m, K), DENSE, REALS), t),
                                array_on(array_new(weights, SHAPE(N, K), DENSE, REALS), t), ops_none(),
                                OPS_TRANS_B | OPS_FAST_MATH));
            CHECK_PATH("quantised_gemv");
        }
        arrays_release();
    }
}

/* With an odd pitch, runs start at every even address. The last one ends where its memory does. */
static void few_rows_on_runs_that_start_anywhere(void)
{
    for (int i = 0; i < 32; i++) {
        struct product_case c = exact_case(i % 4, i & 4 ? 16 : 3, i & 8 ? 4227 : 41, i & 8 ? 131 : 2309);
        c.flags = i & 16 ? 0 : OPS_TRANS_B;
        c.b.arrangement = i % 3 == 0 ? SHIFTED : DENSE;
        check_product(&c);
    }
}

static void wide_tiles_in_every_layout(void)
{
    static const int64_t shapes[][3] = {{640, 768, 256}, {648, 648, 72}, {513, 897, 67}};
    for (int pair = 0; pair < COUNT(pairs); pair++)
        for (unsigned layout = 0; layout < 4; layout++) {
            const int64_t *const shape = shapes[((unsigned)pair + layout) % 3];
            struct product_case c = exact_case(pair, shape[0], shape[1], shape[2]);
            c.flags = layout;
            c.call = layout == 1 ? LINEAR_MAP : layout == 2 ? GEMM : LINEAR;
            c.beta = 2;
            check_product(&c);
        }
}

/* Sides that are no multiple of a chunk, in a workspace that takes them whole, in pieces or not at all. */
static void awkward_products_are_staged_for_cublas(void)
{
    static const int64_t shapes[][3] = {{300, 259, 64}, {300, 264, 61}, {131, 517, 125}, {264, 264, 64}};
    for (int i = 0; i < 4 * COUNT(shapes); i++) {
        struct product_case c =
            plain_case(i % 2 ? OPS_F16 : OPS_BF16, shapes[i / 4][0], shapes[i / 4][1], shapes[i / 4][2]);
        c.flags = (unsigned)i % 4;
        c.fill = INTEGERS;
        c.call = i % 3 == 0 ? LINEAR_MAP : i % 3 == 1 ? GEMM : LINEAR;
        c.beta = -2;
        c.in_place = c.call == LINEAR_MAP;
        c.vendor_takes = true;
        check_product(&c);
    }
    struct product_case c = plain_case(OPS_BF16, 256, 520, 512);
    c.batch = SHAPE(2, 2);
    c.a_shared = 2;
    c.call = LINEAR_MAP;
    c.vendor_takes = true;
    check_product(&c);
}

/* Layers of real size, on which cuBLASLt picks other kernels than on small ones. */
static void large_products_are_not_rounded_before_their_addend(void)
{
    static const int64_t shapes[][3] = {
        {32, 2048, 2048}, {1, 4096, 2048}, {512, 1024, 256}, {64, 128, 16384}};
    for (int i = 0; i < 4 * COUNT(shapes); i++) {
        const int64_t *const shape = shapes[i / 4];
        struct product_case c = plain_case(i & 1 ? OPS_F16 : OPS_BF16, shape[0], shape[1], shape[2]);
        c.call = i & 2 ? GEMM : LINEAR;
        c.beta = 1;
        c.fill = INTEGERS;
        c.cancels = c.vendor_takes = true;
        check_product(&c);
    }
}

/* Columns in whole chunks, words and halves of a word; a part of a slab, several warps and laps of their
 * rings. */
static void quantised_weights_at_each_grain_and_depth(void)
{
    static const int64_t heights[] = {1, 8, 9, 17, 65};
    static const int64_t depths[] = {256, 576, 2336, 6400};
    for (int i = 0; i < 9 * COUNT(depths); i++) {
        struct product_case c =
            exact_case(i % 3, heights[i % COUNT(heights)], random_in(15, 50), depths[i / 9]);
        c.b = (struct storage){(ops_dtype)(OPS_I8 + i / 3 % 3), i % 7 == 0 ? SHIFTED : DENSE};
        c.packed = i % 4 == 0;
        check_product(&c);
    }
}

/* In pieces, where the workspace is small. */
static void quantised_weights_are_staged_for_cublas(void)
{
    for (int i = 0; i < 18; i++) {
        struct product_case c = exact_case(i % 3, 72, i % 2 ? 264 : 259, 96);
        c.b.dtype = (ops_dtype)(OPS_I8 + i / 3 % 3);
        c.out.arrangement = i % 5 == 0 ? TRANSPOSED : DENSE;
        c.flags |= i < 9 ? OPS_FAST_MATH : 0;
        c.vendor_takes = true;
        check_product(&c);
    }
}

/* A row gets the same bits from the widest tile as from each smaller one, over several turns of the warps. */
static void every_ordered_kernel_gives_the_same_bits(void)
{
    enum { M = 256, N = 8192, K = 8 * 256 + 300 };
    static const int64_t parts[][2] = {{1, N}, {3, 40}, {16, 100}, {37, 33}, {64, N}};
    FOR_EACH_TARGET(t) {
        if (!sampled() || !affordable((int64_t)M * N * K))
            continue;
        struct array *const narrow = array_new(OPS_F32, SHAPE(M, N), DENSE, NANS);
        struct array *const wide = array_new(OPS_F32, SHAPE(M, N), DENSE, NANS);
        const ops_tensor x = array_on(array_new(OPS_F32, SHAPE(M, K), DENSE, REALS), t);
        const ops_tensor y = array_on(narrow, t), weights = device_matrix(t, OPS_F32, N, K);
        const unsigned flags = OPS_TRANS_B | OPS_REPRODUCIBLE;
        must(ops_add(&t->ctx, weights, ops_slice(x, 0, 0, 1),
                     array_on(array_new(OPS_F32, SHAPE(N, 1), DENSE, REALS), t)));
        const ops_tensor whole = array_on(wide, t);
        CHECK_OK(ops_linear(&t->ctx, whole, x, weights, ops_none(), flags));
        CHECK_PATH("wide");
        const double *const wanted = array_result(wide, t);
        must(ops_copy(&t->ctx, y, whole));
        for (int64_t i = 0, row = 0; i < COUNT(parts); row += parts[i++][0]) {
            const ops_tensor part = ops_slice(ops_slice(y, 0, row, parts[i][0]), 1, 0, parts[i][1]);
            must(ops_add(&t->ctx, part, part, part));
            CHECK_OK(ops_linear(&t->ctx, part, ops_slice(x, 0, row, parts[i][0]),
                                ops_slice(weights, 0, 0, parts[i][1]), ops_none(), flags));
            CHECK_PATH(parts[i][0] < 64 ? "ordered" : "cuda/");
        }
        CHECK_RESULT(narrow, t, wanted, NULL);
        ops_free(t->ctx.handle, weights.data);
        arrays_release();
    }
}

static double *oracle_map(const ops_expr *expr, struct shape shape, const ops_tensor *inputs, int count,
                          int64_t size)
{
    double *const wanted = filled(size, 0);
    must(ops_map(&oracle, ops_dense(wanted, OPS_F64, shape.rank, shape.size), expr, inputs, count, 0));
    return wanted;
}

/* The shortcuts, what only looks like one, x0 read late, temporaries, every input, the most steps and numbers
 * that a resident kernel takes and one more of each, and libm. */
static const char *const epilogues[] = {"relu(x0)",
                                        "x1 * relu(x0)",
                                        "x1 + x0",
                                        "relu(x1) + x0",
                                        "x1 + x1",
                                        "relu(x0) + x0",
                                        "x0 * x0 - x2",
                                        "(x1 - x2) * (x0 - 2) + abs(x0) * fma(x3, 2, x1)",
                                        "x7 - x6 + x5 * x4 - clamp(x0, x3, 9) + x2 * x1",
                                        "(((x0 + 1) * 2 - 3) * 4 + x1 - 5) * 6 + x2 - x3 + x4 - x5 + x6",
                                        "(((x0 + 1) * 2 - 3) * 4 + x1 - 5) * 6 + x2 - x3 + x4 - x5 + x6 - x7",
                                        "(((x0 + 1) * 2 - 3) * 4 - 5) * 6 + 7",
                                        "floor(pow(x0, 2) / 64 + 1 / 256) - x1"};

static void check_epilogue(ops_dtype dtype, int64_t m, int64_t n, unsigned flags, const char *text)
{
    enum { K = 40, EXTRA = 7 };
    if (!sampled())
        return;
    describe_case("%s, %s, m %lld, flags %u", text, dtype_name(dtype), (long long)m, flags);
    const ops_expr expr = expression(text);
    const struct shape shape = SHAPE(m, n);
    struct array *const a = array_new(dtype, SHAPE(m, K), DENSE, INTEGERS);
    struct array *const b = array_new(dtype, flags ? SHAPE(n, K) : SHAPE(K, n), DENSE, INTEGERS);
    struct array *const out = array_new(dtype, shape, DENSE, NANS), *in[1 + EXTRA];
    ops_tensor inputs[1 + EXTRA];
    for (int i = 0; i <= EXTRA; i++) {
        in[i] = array_new(dtype, i % 3 == 0 ? SHAPE(n) : i == 2 ? SHAPE(m, 1) : shape, DENSE, INTEGERS);
        inputs[i] = array_exact(in[i]);
    }
    double *const wanted = filled(out->count, 0);
    must(ops_linear_map(&oracle, ops_matrix(wanted, OPS_F64, m, n), array_exact(a), array_exact(b), inputs[0],
                        &expr, inputs + 1, EXTRA, flags));
    FOR_EACH_TARGET(t) {
        for (int i = 0; i <= EXTRA; i++)
            inputs[i] = array_on(in[i], t);
        CHECK_OK(ops_linear_map(&t->ctx, array_on(out, t), array_on(a, t), array_on(b, t), inputs[0], &expr,
                                inputs + 1, EXTRA, flags));
        CHECK_RESULT(out, t, wanted, NULL);
    }
    arrays_release();
}

static void every_family_runs_every_kind_of_epilogue(void)
{
    for (int i = 0; i < COUNT(epilogues); i++) {
        check_epilogue(dtypes[i % 4], 3, 40, OPS_TRANS_B, epilogues[i]);
        check_epilogue(dtypes[(i + 1) % 4], 14, 72, 0, epilogues[i]);
        check_epilogue(dtypes[(i + 2) % 4], 520, 520, OPS_TRANS_B, epilogues[i]);
    }
}

static void check_map(const char *text, ops_dtype dtype, struct shape shape, const struct shape shapes[3],
                      enum arrangement arrangement, const char *path)
{
    if (!sampled())
        return;
    describe_case("%s, %s, last axis %lld, arrangement %d", text, dtype_name(dtype),
                  (long long)shape.size[shape.rank - 1], arrangement);
    const ops_expr expr = expression(text);
    struct array *const out = array_new(dtype, shape, arrangement == TRANSPOSED ? DENSE : arrangement, NANS),
                        *in[3];
    ops_tensor inputs[3];
    for (int i = 0; i < 3; i++) {
        in[i] = array_new(dtype, shapes[i], i == 0 ? arrangement : DENSE, INTEGERS);
        inputs[i] = array_exact(in[i]);
    }
    const double *const wanted = oracle_map(&expr, shape, inputs, 3, out->count);
    FOR_EACH_TARGET(t) {
        for (int i = 0; i < 3; i++)
            inputs[i] = array_on(in[i], t);
        CHECK_OK(ops_map(&t->ctx, array_on(out, t), &expr, inputs, 3, 0));
        CHECK_PATH(path);
        CHECK_RESULT(out, t, wanted, NULL);
    }
    arrays_release();
}

static void maps_at_each_length_of_row(void)
{
    static const int64_t lengths[] = {16, 17, 33, 127, 128, 255, 256, 257, 520, 1025};
    for (int i = 0; i < COUNT(lengths); i++)
        for (enum arrangement arrangement = DENSE; arrangement < ARRANGEMENTS; arrangement++) {
            const struct shape shape = SHAPE(2, random_in(15, 17), lengths[i]);
            const struct shape shapes[] = {shape, SHAPE(lengths[i]), SHAPE(2, 1, 1)};
            const ops_dtype dtype = dtypes[(i + (int)arrangement) % 4];
            const bool streams = dtype != OPS_F64 && lengths[i] >= 128;
            check_map("(x0 - x1) * (x2 + 1) - max(x0, x2)", dtype, shape, shapes, arrangement,
                      arrangement != DENSE ? "cuda/"
                      : streams            ? "stream"
                      : dtype == OPS_F64   ? "strided_f64/general"
                                           : "strided_f32/general");
        }
}

/* Enough elements to fill any GPU with long segments: whole ones, short ones and ragged ones. */
static void large_maps_take_long_segments(void)
{
    static const int64_t lengths[] = {1024, 1000, 2041};
    for (int i = 0; i < 2 * COUNT(lengths); i++) {
        const struct shape shape = SHAPE(1600000 / lengths[i / 2], lengths[i / 2]);
        const struct shape shapes[] = {shape, SHAPE(shape.size[1]), SHAPE(shape.size[0], 1)};
        check_map("clamp(x0 * x1, x2 - 2, 4) - min(x1, x0) / 2", pairs[i % 3][0], shape, shapes,
                  i == 1 ? PADDED : DENSE, "stream_long");
    }
}

static void channels_fall_anywhere_in_a_chunk(void)
{
    static const char *const forms[] = {"x0 * x1", "x0 * x1 + x2", "x1 * (x0 - x2)", "x2 + x0",
                                        "(x0 - x2) * x1 + x2"};
    static const int64_t sizes[][3] = {{7, 40, 1},    {8, 8, 49},  {9, 24, 3},  {1, 5, 64},
                                       {17, 1000, 1}, {255, 8, 1}, {259, 24, 1}};
    for (int i = 0; i < COUNT(forms) * COUNT(sizes); i++) {
        const int64_t *const size = sizes[i / COUNT(forms)];
        const struct shape shape = SHAPE(size[0], size[1], size[2]);
        const struct shape shapes[] = {shape, SHAPE(size[1], 1), SHAPE(size[1], 1)};
        check_map(forms[i % COUNT(forms)], dtypes[i % 4], shape, shapes, DENSE, "channels");
        check_map("(x2 - x0) * x1", dtypes[i % 4], shape, shapes, DENSE, "cuda/str");
        check_map(forms[i % COUNT(forms)], dtypes[i % 4], shape, shapes, SHIFTED, "cuda/str");
    }
}

int main(void)
{
    select_targets("cuda");
    RUN_ON_TARGETS(few_rows_at_each_depth_of_a_warp_a_block_and_a_ring);
    RUN_ON_TARGETS(few_rows_of_many_columns);
    RUN_ON_TARGETS(few_rows_of_mid_sized_layers);
    RUN_ON_TARGETS(quantised_layers_in_every_format);
    RUN_ON_TARGETS(fast_math_on_several_rows_stays_on_tensor_cores);
    RUN_ON_TARGETS(few_rows_on_runs_that_start_anywhere);
    RUN_ON_TARGETS(wide_tiles_in_every_layout);
    RUN_ON_TARGETS(awkward_products_are_staged_for_cublas);
    RUN_ON_TARGETS(large_products_are_not_rounded_before_their_addend);
    RUN_ON_TARGETS(quantised_weights_at_each_grain_and_depth);
    RUN_ON_TARGETS(quantised_weights_are_staged_for_cublas);
    RUN_ON_TARGETS(every_ordered_kernel_gives_the_same_bits);
    RUN_ON_TARGETS(every_family_runs_every_kind_of_epilogue);
    RUN_ON_TARGETS(maps_at_each_length_of_row);
    RUN_ON_TARGETS(large_maps_take_long_segments);
    RUN_ON_TARGETS(channels_fall_anywhere_in_a_chunk);
    return finish_tests();
}
