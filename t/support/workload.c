/* The calls of a workload. */
#include "config.h"

#include "support/workload.h"

#include "dispatch/core/problem.h"
#include "support/array.h"

#include <string.h>

enum { M = 50, N = 200, K = 288, NARROW = 20 };

struct workload {
    float a[M * K], b[N * K], out[M * K];
    uint16_t half[N * K];
    char packed[2 * sizeof(float) * N * K];
    char codes[NARROW * K / 32 * 34];
    double wide[2][NARROW * K];
    int32_t places[M], best[M * NARROW];
    ops_expr expr;
    uint64_t digest;
    bool failed;
    uintptr_t frame;
};

struct workload *workload_new(void)
{
    struct workload *const w = temporary(sizeof *w);
    memset(w, 0, sizeof *w); /* without maps, nothing else fills the copies of b */
    for (int i = 0; i < N * K; i++)
        w->a[i % (M * K)] = (w->b[i] = (float)(i * 37 % 101 - 50) / 77) / 3;
    for (int i = 0; i < M; i++)
        w->places[i] = i * 7 % M;
    w->a[0] = 1e-40F; /* shows whether subnormals are flushed */
    w->expr = expression("gelu(x0) * x1 + sin(x0)");
    return w;
}

/* Not inlined, so that its frame starts where an operator's did. */
__attribute__((noinline)) static void record(struct workload *w, ops_status status)
{
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    w->frame = frame > w->frame ? frame : w->frame;
    w->failed |= status != OPS_OK;
    const unsigned char *const bytes = (const unsigned char *)w->out;
    for (size_t i = 0; i < sizeof w->out;
         i += sizeof(float)) /* each float's lowest byte is its most delicate */
        w->digest = (w->digest ^ bytes[i]) * UINT64_C(0x100000001B3);
}

/* Makes the call only if its family is built. */
#define CALL(family, call) (LEFT_OUT_FAMILIES >> (family)&1 ? (void)0 : record(w, call))

static void multiply_quantised(struct workload *w, const ops_context *ctx, ops_dtype dtype)
{
    const ops_tensor codes = ops_matrix(w->codes, dtype, NARROW, K);
    ops_tensor packed;
    CALL(FAMILY_MAP, ops_copy(ctx, codes, ops_matrix(w->b, OPS_F32, NARROW, K)));
    CALL(FAMILY_MAP, ops_copy(ctx, ops_matrix(w->out, OPS_F32, NARROW, K), codes));
    CALL(FAMILY_PRODUCT, ops_pack(ctx, &packed, w->packed, sizeof w->packed, codes, OPS_TRANS_B));
    CALL(FAMILY_ROWS, ops_gather(ctx, ops_matrix(w->out, OPS_F32, 2, K),
                                 LEFT_OUT_FAMILIES >> FAMILY_PRODUCT & 1 ? codes : packed,
                                 ops_vector(w->places, OPS_I32, 2)));
    for (int variant = 0; variant < 8; variant++) {
        const int64_t m = variant & 1 ? 1 : 17;
        CALL(FAMILY_PRODUCT, ops_linear(ctx, ops_matrix(w->out, OPS_F32, m, NARROW),
                                        ops_matrix(w->a, OPS_F32, m, K), variant & 2 ? packed : codes,
                                        ops_none(), variant & 4 ? OPS_TRANS_B | OPS_FAST_MATH : OPS_TRANS_B));
    }
}

static void multiply_in_f64(struct workload *w, const ops_context *ctx)
{
    const ops_tensor b = ops_matrix(w->wide[0], OPS_F64, NARROW, K);
    const ops_tensor square = ops_matrix(w->wide[1], OPS_F64, NARROW, NARROW),
                     corner = ops_slice(b, 1, 0, NARROW);
    CALL(FAMILY_MAP, ops_copy(ctx, b, ops_matrix(w->b, OPS_F32, NARROW, K)));
    CALL(FAMILY_PRODUCT, ops_linear_map(ctx, square, b, b, ops_none(), &w->expr, &corner, 1, OPS_TRANS_B));
    CALL(FAMILY_MAP, ops_copy(ctx, ops_matrix(w->out, OPS_F32, NARROW, NARROW), square));
}

/* Many short rows, and then one long one, which threads must share. */
static void work_on_rows(struct workload *w, const ops_context *ctx)
{
    const ops_tensor places = ops_vector(w->places, OPS_I32, M), angles = ops_matrix(w->b, OPS_F32, M, K / 2);
    const ops_tensor a = ops_matrix(w->a, OPS_F32, M, K), same = ops_matrix(w->out, OPS_F32, M, K);
    CALL(FAMILY_ROWS, ops_gather(ctx, same, ops_matrix(w->half, OPS_BF16, N, K), places));
    CALL(FAMILY_ROWS, ops_scatter(ctx, same, a, places));
    CALL(FAMILY_ROWS, ops_rope(ctx, same, same, angles, angles, places, 0));
    CALL(FAMILY_ROWS, ops_rope(ctx, same, a, angles, angles, places, OPS_INTERLEAVED));
    CALL(FAMILY_ROWS, ops_reduce(ctx, ops_slice(same, 0, 0, 1), OPS_REDUCE_MEAN, NULL, &a, 1, 0));
    for (int64_t m = M; m >= 1; m -= M - 1) {
        const int64_t n = (int64_t)M * K / m;
        const ops_tensor x = ops_matrix(w->a, OPS_F32, m, n), out = ops_matrix(w->out, OPS_F32, m, n);
        const ops_tensor gamma = ops_vector(w->b, OPS_F32, n), all = ops_matrix(w->b, OPS_F32, m, N * n / M);
        CALL(FAMILY_ROWS, ops_softmax(ctx, out, x, 0));
        CALL(FAMILY_ROWS, ops_log_softmax(ctx, out, out, 0));
        CALL(FAMILY_ROWS, ops_rms_norm(ctx, out, x, gamma, 1e-5, 0));
        CALL(FAMILY_ROWS, ops_layer_norm(ctx, out, x, gamma, gamma, 1e-5, 0));
        CALL(FAMILY_ROWS, ops_reduce(ctx, ops_slice(out, 1, 0, 1), OPS_REDUCE_SUM, &w->expr,
                                     (ops_tensor[]){x, gamma}, 2, 0));
        CALL(FAMILY_ROWS, ops_reduce(ctx, ops_slice(out, 1, 0, 1), OPS_REDUCE_SUM, NULL, &all, 1, 0));
        CALL(FAMILY_ROWS,
             ops_top_k(ctx, ops_slice(out, 1, 0, NARROW), ops_matrix(w->best, OPS_I32, m, NARROW), x));
    }
}

/* Decoding against a long cache, a prompt, and the longest heads that there are. */
static void attend(struct workload *w, const ops_context *ctx)
{
    static const struct {
        int64_t queries, keys, size;
        unsigned flags;
    } cases[] = {{1, 800, 32, 0},
                 {1, 800, 32, OPS_REPRODUCIBLE},
                 {40, 60, 64, OPS_CAUSAL},
                 {3, 40, MOST_HEAD_SIZE, 0}};
    static const ops_attention_options options = {.soft_cap = 30};
    for (int i = 0; i < COUNT(cases); i++) {
        const int64_t queries[] = {4, cases[i].queries, cases[i].size},
                      keys[] = {2, cases[i].keys, cases[i].size};
        CALL(FAMILY_ATTENTION,
             ops_attention(ctx, ops_dense(w->out, OPS_F32, 3, queries), ops_dense(w->a, OPS_F32, 3, queries),
                           ops_dense(w->half, OPS_BF16, 3, keys), ops_dense(w->b, OPS_F32, 3, keys), &options,
                           cases[i].flags));
    }
}

/* A stem, a dense layer as given, packed and by Winograd's transforms, a depthwise layer and a pool. */
static void convolve(struct workload *w, const ops_context *ctx)
{
    for (int i = 0; i < 12; i++) {
        const int kind = i / 2;
        const int64_t channels = kind == 0 ? 3 : 32, groups = kind == 4 ? channels : 1;
        const int64_t of_x[] = {1, channels, 20, 20}, of_out[] = {1, 32, 20, 20},
                      of_filters[] = {32, channels / groups, 3, 3};
        const ops_window window = {{3, 3}, .pad_before = {1, 1}, .pad_after = {1, 1}, .groups = groups};
        const unsigned flags = kind == 3 ? OPS_FAST_MATH : 0;
        ops_tensor images[] = {ops_dense(w->out, OPS_F32, 4, of_out), ops_dense(w->a, OPS_F32, 4, of_x)};
        ops_tensor filters = ops_dense(w->b, OPS_F32, 4, of_filters);
        for (ops_tensor *t = images; t < images + 2 && i % 2; t++) { /* channels last */
            t->stride[2] *= t->shape[1];
            t->stride[3] *= t->shape[1];
            t->stride[1] = 1;
        }
        if (kind == 2 || kind == 3)
            CALL(FAMILY_CONV,
                 ops_pack_filters(ctx, &filters, w->packed, sizeof w->packed, filters, &window, flags));
        CALL(FAMILY_CONV, kind == 5 ? ops_pool(ctx, images[0], OPS_REDUCE_MEAN, images[1], &window, 0)
                                    : ops_conv(ctx, images[0], images[1], filters, ops_none(), &window,
                                               i % 2 ? NULL : &w->expr, images, 1 - i % 2, flags));
    }
}

uint64_t workload_run(struct workload *w, const ops_context *ctx)
{
    const ops_tensor a = ops_matrix(w->a, OPS_F32, M, K), same = ops_matrix(w->out, OPS_F32, M, K);
    const ops_tensor b = ops_matrix(w->b, OPS_F32, N, K), half = ops_matrix(w->half, OPS_BF16, N, K);
    const ops_tensor bias = ops_vector(w->b, OPS_F32, N), gamma = ops_vector(w->b, OPS_F32, K);
    ops_tensor packed;
    memset(w->out, 0, sizeof w->out);
    w->digest = 1;
    w->failed = false;
    CALL(FAMILY_MAP, ops_batch_k_scale(ctx, same, a, gamma));
    CALL(FAMILY_MAP, ops_batch_k_scale_plus(ctx, same, a, gamma, gamma));
    CALL(FAMILY_MAP, ops_batch_k_minus_scale(ctx, same, same, gamma, gamma));
    CALL(FAMILY_MAP, ops_add(ctx, same, same, a));
    CALL(FAMILY_MAP, ops_map(ctx, same, &w->expr, (ops_tensor[]){a, same}, 2, 0));
    CALL(FAMILY_MAP, ops_copy(ctx, half, b));
    CALL(FAMILY_PRODUCT, ops_pack(ctx, &packed, w->packed, sizeof w->packed, b, OPS_TRANS_B));
    CALL(FAMILY_PRODUCT, ops_gemv(ctx, ops_vector(w->out, OPS_F32, N), 0.3, b, gamma, 0.7, 0));
    for (int64_t m = 5; m <= M; m += M - 5) {
        const ops_tensor rows = ops_slice(a, 0, 0, m), out = ops_matrix(w->out, OPS_F32, m, N);
        CALL(FAMILY_PRODUCT, ops_linear(ctx, out, rows, b, bias, OPS_TRANS_B));
        CALL(FAMILY_PRODUCT, ops_linear(ctx, out, ops_slice(half, 0, 0, m), half, bias, OPS_TRANS_B));
        CALL(FAMILY_PRODUCT, ops_gemm(ctx, out, 0.3, rows, ops_matrix(w->b, OPS_F32, K, N), 0.7, 0));
        CALL(FAMILY_PRODUCT, ops_linear_map(ctx, out, rows, packed, bias, &w->expr, &out, 1, OPS_TRANS_B));
    }
    CALL(FAMILY_PRODUCT, ops_linear(ctx, ops_matrix(w->out, OPS_F32, M, NARROW), a,
                                    ops_slice(b, 0, 0, NARROW), ops_none(), OPS_TRANS_B | OPS_REPRODUCIBLE));
    FOR_EACH_TYPE(dtype, is_quantisable)
        multiply_quantised(w, ctx, dtype);
    multiply_in_f64(w, ctx);
    work_on_rows(w, ctx);
    attend(w, ctx);
    convolve(w, ctx);
    return w->failed ? 0 : w->digest;
}

uintptr_t workload_frame(const struct workload *w)
{
    return w->frame;
}

void on_host(unsigned ways, int threads, void (*check)(const ops_context *ctx))
{
    static const struct {
        unsigned way;
        const char *isa;
    } hosts[] = {
        {BEST_KERNELS, NULL},
        {REFERENCE, NULL},
        {OPENBLAS, NULL},
        {EVERY_KERNEL_SET, "generic"},
#if defined(__x86_64__)
        {EVERY_KERNEL_SET, "avx2"},
        {EVERY_KERNEL_SET, "avxvnni"},
        {EVERY_KERNEL_SET, "avx512"},
        {EVERY_KERNEL_SET, "avx512vnni"},
#elif defined(__aarch64__)
        {EVERY_KERNEL_SET, "neon"},
        {EVERY_KERNEL_SET, "neondot"},
#endif
    };
    for (int i = 0; i < COUNT(hosts); i++) {
        const ops_config config = {.device =
                                       hosts[i].way == REFERENCE ? OPS_DEVICE_REFERENCE : OPS_DEVICE_CPU,
                                   .vendor = hosts[i].way == OPENBLAS ? OPS_VENDOR_ALWAYS : OPS_VENDOR_NEVER,
                                   .threads = threads,
                                   .isa = hosts[i].isa};
        if ((ways & hosts[i].way) != hosts[i].way || !sampled())
            continue;
        ops_context ctx;
        const ops_status status = ops_open(&ctx, &config);
        if (status == OPS_ERR_UNAVAILABLE && hosts[i].way == OPENBLAS)
            continue;
        must(status);
        describe_case("%s", ops_handle_describe(ctx.handle));
        check(&ctx);
        ops_close(&ctx);
    }
}
