/* A caller's rounding, flushing and trapping reach no result, on any backend. */
#include "config.h"

#include "os/float_mode.h"
#include "support/array.h"

/* Rounds down and flushes subnormals. On x86-64 it also traps on every exception. */
#if defined(__x86_64__)
enum { HOSTILE_MODE = 0xA040 };
#else
enum { HOSTILE_MODE = 0x01800000 & MODE_BITS };
#endif

static void set_mode(float_mode mode)
{
    WRITE_MODE(mode);
}

static bool mode_is(float_mode wanted)
{
    float_mode mode;
    READ_MODE(mode);
    return (mode & MODE_BITS) == wanted;
}

#define CHECK_IN_HOSTILE_MODE(call)              \
    do {                                         \
        set_mode(HOSTILE_MODE);                  \
        const ops_status status = (call);        \
        const bool kept = mode_is(HOSTILE_MODE); \
        set_mode(DEFAULT_MODE);                  \
        CHECK_OK(status);                        \
        CHECK(kept);                             \
    } while (0)

/* The nearest f32 is above 0.1. The sizes take the product to each kind of kernel, and to the vendor's. */
static void numbers_and_scales_round_to_nearest(void)
{
    static const int64_t heights[] = {1, 16, 200};
    enum { N = 256, K = 256 };
    const ops_expr tenth = expression("x0 * 0.1");
    for (int i = 0; i < COUNT(heights) && affordable(heights[i] * N * K); i++) {
        const struct shape shape = SHAPE(heights[i], N);
        struct array *const a = array_constant(OPS_F32, SHAPE(heights[i], K), DENSE, 1.0 / K);
        struct array *const b = array_constant(OPS_F32, SHAPE(N, K), DENSE, 1);
        struct array *const out = array_constant(OPS_F32, shape, DENSE, 1);
        FOR_EACH_TARGET(t) {
            const ops_context *const ctx = &t->ctx;
            const ops_tensor x = array_on(a, t), w = array_on(b, t);
            ops_tensor y = array_on(out, t);
            CHECK_IN_HOSTILE_MODE(ops_map(ctx, y, &tenth, &y, 1, 0));
            CHECK_ALL(out, t, 0.1F);
            CHECK_IN_HOSTILE_MODE(ops_gemm(ctx, y, 0.1, x, w, 0, OPS_TRANS_B));
            CHECK_ALL(out, t, 0.1F);
            CHECK_IN_HOSTILE_MODE(ops_linear_map(ctx, y, x, w, ops_none(), &tenth, NULL, 0, OPS_TRANS_B));
            CHECK_ALL(out, t, 0.1F);
            y = array_on(out, t);
            CHECK_IN_HOSTILE_MODE(ops_gemm(ctx, y, 0, x, w, 0.1, OPS_TRANS_B));
            CHECK_ALL(out, t, 0.1F);
        }
    }
}

static void subnormal_numbers_and_scales_are_not_zero(void)
{
    struct array *const large = array_constant(OPS_F64, SHAPE(1, 1), DENSE, 0x1p500);
    struct array *const out = array_constant(OPS_F64, SHAPE(1, 1), DENSE, 0x1p1000);
    ops_expr expr;
    CHECK_IN_HOSTILE_MODE(ops_expr_parse(&expr, "0 + x0 * 5e-324"));
    FOR_EACH_TARGET(t) {
        const ops_tensor x = array_on(large, t), y = array_on(out, t);
        CHECK_IN_HOSTILE_MODE(ops_gemm(&t->ctx, y, 0x1p-1040, x, x, 0x1p-1041, 0));
        CHECK_ALL(out, t, 0x1.8p-40);
        CHECK_IN_HOSTILE_MODE(ops_map(&t->ctx, y, &expr, &x, 1, 0));
        CHECK_ALL(out, t, 0x1p-574);
    }
}

int main(void)
{
    RUN_ON_TARGETS(numbers_and_scales_round_to_nearest);
    RUN_ON_TARGETS(subnormal_numbers_and_scales_are_not_zero);
    return finish_tests();
}
