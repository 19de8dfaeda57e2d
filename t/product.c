/* ops_linear, ops_linear_map, ops_gemm and ops_gemv against the oracle. */
#include "support/product_case.h"

static const ops_dtype dtypes[] = {OPS_F32, OPS_F64, OPS_F16, OPS_BF16};
static const ops_dtype mixable[] = {OPS_F32, OPS_F16, OPS_BF16};

static void all_eight_layouts_reach_the_vendor_and_are_right(void)
{
    for (int type = 0; type < COUNT(dtypes); type++)
        for (unsigned layout = 0; layout < 16; layout++) {
            struct product_case c = plain_case(dtypes[type], 40, 56, 72);
            c.call = layout & 8 ? GEMM : LINEAR;
            c.flags = layout & (OPS_TRANS_A | OPS_TRANS_B);
            c.out.arrangement = layout & 4 ? TRANSPOSED : DENSE;
            c.alpha = 0.75;
            c.beta = -1.5;
            c.vendor_takes = true;
            check_product(&c);
        }
}

static void gemv_takes_both_orientations_and_any_increments(void)
{
    for (int type = 0; type < COUNT(dtypes); type++)
        for (int variant = 0; variant < 8; variant++) {
            struct product_case c = plain_case(dtypes[type], 1, 136, 264);
            c.call = GEMV;
            c.flags = variant & 1 ? OPS_TRANS_B : 0;
            c.beta = variant & 2 ? 0.5 : 0;
            c.alpha = -2;
            if (variant & 4) {
                c.a.arrangement = c.out.arrangement = SCRAMBLED;
                c.b.arrangement = PADDED;
            }
            c.vendor_takes = !(variant & 4);
            check_product(&c);
        }
}

/* Each count of rows has a kernel of its own, and the methods hand over to each other in this range. */
static void every_height_is_exact_on_integers(void)
{
    for (int64_t m = 1; m <= 66; m += m < 18 || m > 62 ? 1 : 5)
        for (int variant = 0; variant < 6; variant++) {
            struct product_case c =
                plain_case(dtypes[(m + variant) % 4], m, random_in(65, 130), random_in(257, 300));
            c.flags = variant & 1 ? OPS_TRANS_B : 0;
            c.packed = variant >= 4;
            c.fill = INTEGERS;
            check_product(&c);
        }
}

static void every_tail_is_exact_on_integers(void)
{
    for (int64_t size = 1; size <= 65; size++)
        for (int variant = 0; variant < 4; variant++) {
            struct product_case c =
                plain_case(RANDOM_OF(dtypes), variant & 2 ? 19 : random_in(1, 4), size, 66 - size);
            c.flags = variant & 1 ? OPS_TRANS_B : 0;
            c.packed = random_in(0, 3) == 0;
            c.fill = INTEGERS;
            check_product(&c);
        }
}

/* Past the size of a block in each direction, in turn. */
static void large_products_are_cut_into_blocks(void)
{
    static const int64_t shapes[][3] = {{530, 70, 270}, {40, 2700, 260}, {3, 70, 9000},   {1, 33000, 40},
                                        {6, 17000, 35}, {2500, 3, 300},  {130, 130, 520}, {1, 70, 2100},
                                        {1, 21, 9000},  {9, 1100, 1100}};
    for (int i = 0; i < COUNT(shapes); i++)
        for (int variant = 0; variant < 3; variant++) {
            struct product_case c =
                plain_case(dtypes[(i + variant) % 4], shapes[i][0], shapes[i][1], shapes[i][2]);
            c.flags = variant == 0 ? 0 : OPS_TRANS_B;
            c.packed = variant == 2;
            c.fill = INTEGERS;
            check_product(&c);
        }
}

/* From 128 KiB of weights, one row takes them in quarters, whether those are of n or of k. */
static void a_single_row_is_exact_on_quarters_of_any_size(void)
{
    for (int type = 0; type < COUNT(dtypes); type++)
        for (int variant = 0; variant < 12; variant++) {
            const int64_t n = variant < 2 ? 3 : 257 + 7 * variant, k = 70000 / n + variant / 2;
            struct product_case c = plain_case(dtypes[type], 1, n, k);
            c.flags = variant & 1 ? OPS_TRANS_B : 0;
            c.call = variant & 2 ? LINEAR_MAP : LINEAR;
            c.b.arrangement = variant & 4 ? PADDED : DENSE;
            c.fill = INTEGERS;
            check_product(&c);
        }
}

/* A matrix unit works in squares of 16, in steps of 32, and in longer stretches of k than other kernels. */
static void bf16_is_exact_at_the_edges_of_a_matrix_unit(void)
{
    static const int64_t heights[] = {5, 16, 17, 32, 33, 49, 70}, widths[] = {13, 16, 31, 48, 64, 81, 113};
    static const int64_t depths[] = {32, 33, 63, 64, 290, 1025, 2110};
    for (int i = 0; i < 2 * COUNT(heights) * COUNT(widths); i++) {
        const int height = i / 2 % COUNT(heights), width = i / 2 / COUNT(heights);
        struct product_case c =
            plain_case(OPS_BF16, heights[height], widths[width], depths[(height + width) % COUNT(depths)]);
        c.out.dtype = OPS_F32;
        c.flags = random_in(0, 1) ? OPS_TRANS_B : 0;
        c.packed = i % 2;
        c.fill = INTEGERS;
        check_product(&c);
    }
}

static void any_three_types_mix(void)
{
    for (int types = 0; types < 27; types++)
        for (int variant = 0; variant < 4; variant++) {
            struct product_case c = plain_case(OPS_F32, variant & 1 ? 37 : 3, 80, 96);
            c.a.dtype = mixable[types % 3];
            c.b.dtype = mixable[types / 3 % 3];
            c.out.dtype = mixable[types / 9];
            c.flags = variant & 2 ? OPS_TRANS_B : 0;
            c.packed = random_in(0, 2) == 0;
            check_product(&c);
        }
}

static void a_residual_may_be_overwritten(void)
{
    for (int type = 0; type < COUNT(dtypes); type++)
        for (int variant = 0; variant < 4; variant++) {
            struct product_case c = plain_case(dtypes[type], variant & 1 ? 72 : 2, 136, 600);
            c.call = LINEAR_MAP;
            c.in_place = variant & 2;
            c.vendor_takes = !c.in_place && dtype_bytes(dtypes[type]) > 2;
            check_product(&c);
        }
}

static int64_t random_size(int64_t most)
{
    static const int64_t edges[] = {0, 1, 1, 2, 15, 16, 17, 32, 64};
    const int64_t edge = RANDOM_OF(edges);
    return random_in(0, 3) == 0 && edge <= most ? edge : random_in(1, random_in(1, most));
}

static struct product_case random_case(int batch_rank)
{
    static const double scales[] = {0, 1, 1, -1, 0.5, 2};
    const bool wide = random_in(0, 4) == 0;
    struct product_case c = {.call = (enum call)random_in(LINEAR, batch_rank ? GEMM : GEMV),
                             .batch.rank = batch_rank};
    c.a = random_storage(wide);
    c.b = random_storage(wide);
    c.out = random_storage(wide);
    if (random_in(0, 1))
        c.a.dtype = c.out.dtype = c.b.dtype;
    c.vector = c.call == GEMV || random_in(0, 7) == 0;
    c.m = c.vector ? 1 : random_size(batch_rank ? 12 : 70);
    c.n = random_size(batch_rank ? 40 : 150);
    c.k = random_size(batch_rank ? 40 : 400);
    for (int axis = 0; axis < batch_rank; axis++)
        c.batch.size[axis] = random_in(0, 30) == 0 ? 0 : random_in(1, 3);
    c.a_shared = (unsigned)random_in(0, 15);
    c.packed = random_in(0, 4) == 0;
    c.b_shared = c.packed || random_in(0, 2) == 0 ? 15 : (unsigned)random_in(0, 15);
    c.flags = (unsigned)random_in(0, 3) & (c.vector ? OPS_TRANS_B : OPS_TRANS_A | OPS_TRANS_B);
    if (random_in(0, 9) == 0)
        c.flags |= OPS_FAST_MATH;
    c.fill = random_in(0, 1) ? REALS : INTEGERS;
    c.bias = (enum bias)random_in(0, BIASES - 1);
    c.alpha = RANDOM_OF(scales);
    c.beta = RANDOM_OF(scales);
    c.in_place = c.call == LINEAR_MAP && random_in(0, 1);
    c.constant = random_in(0, 1);
    return c;
}

static void random_products_on_random_views(void)
{
    for (int i = 0; i < 500; i++) {
        const struct product_case c = random_case(0);
        check_product(&c);
    }
}

static void random_batches_broadcast(void)
{
    for (int i = 0; i < 300; i++) {
        const struct product_case c = random_case((int)random_in(1, 4));
        check_product(&c);
    }
}

/* Scrambled strides keep the batch from being folded, and blocks and tiles then straddle its matrices. */
static void scattered_matrices_share_their_weights(void)
{
    static const ops_dtype weights[] = {OPS_F32, OPS_BF16, OPS_Q8_0};
    for (int i = 0; i < 4 * COUNT(weights); i++) {
        struct product_case c = plain_case(i % 3 == 1 ? OPS_BF16 : OPS_F32, random_in(2, 29), 70, 288);
        c.b.dtype = weights[i % COUNT(weights)];
        c.call = LINEAR_MAP;
        c.batch = i % 2 ? SHAPE(300 / c.m) : SHAPE(2, 2);
        c.b_shared = 3;
        c.a.arrangement = i < 6 ? DENSE : SCRAMBLED;
        c.out.arrangement = SCRAMBLED;
        c.bias = BIAS_FULL;
        c.packed = c.in_place = i % 4 < 2;
        check_product(&c);
    }
}

int main(void)
{
    RUN_ON_TARGETS(all_eight_layouts_reach_the_vendor_and_are_right);
    RUN_ON_TARGETS(gemv_takes_both_orientations_and_any_increments);
    RUN_ON_TARGETS(every_height_is_exact_on_integers);
    RUN_ON_TARGETS(every_tail_is_exact_on_integers);
    RUN_ON_TARGETS(large_products_are_cut_into_blocks);
    RUN_ON_TARGETS(a_single_row_is_exact_on_quarters_of_any_size);
    RUN_ON_TARGETS(bf16_is_exact_at_the_edges_of_a_matrix_unit);
    RUN_ON_TARGETS(any_three_types_mix);
    RUN_ON_TARGETS(a_residual_may_be_overwritten);
    RUN_ON_TARGETS(random_products_on_random_views);
    RUN_ON_TARGETS(random_batches_broadcast);
    RUN_ON_TARGETS(scattered_matrices_share_their_weights);
    return finish_tests();
}
