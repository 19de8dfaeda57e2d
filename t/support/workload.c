/* The calls of a workload. */
#include "support/workload.h"

#include "support/array.h"

enum { M = 50, N = 200, K = 300 };

struct workload {
    float a[M * K], b[N * K], out[M * K];
    uint16_t half[N * K];
    char packed[2 * sizeof(float) * N * K];
    ops_expr expr;
    uint64_t digest;
    bool failed;
};

struct workload *workload_new(void)
{
    struct workload *const w = temporary(sizeof *w);
    for (int i = 0; i < N * K; i++)
        w->a[i % (M * K)] = (w->b[i] = (float)(i * 37 % 101 - 50) / 77) / 3;
    w->a[0] = 1e-40F; /* shows whether subnormals are flushed */
    w->expr = expression("gelu(x0) * x1 + sin(x0)");
    return w;
}

static void record(struct workload *w, ops_status status)
{
    w->failed |= status != OPS_OK;
    const unsigned char *const bytes = (const unsigned char *)w->out;
    for (size_t i = 0; i < sizeof w->out;
         i += sizeof(float)) /* each float's lowest byte is its most delicate */
        w->digest = (w->digest ^ bytes[i]) * UINT64_C(0x100000001B3);
}

uint64_t workload_run(struct workload *w, const ops_context *ctx)
{
    const ops_tensor a = ops_matrix(w->a, OPS_F32, M, K), same = ops_matrix(w->out, OPS_F32, M, K);
    const ops_tensor b = ops_matrix(w->b, OPS_F32, N, K), half = ops_matrix(w->half, OPS_BF16, N, K);
    const ops_tensor bias = ops_vector(w->b, OPS_F32, N), gamma = ops_vector(w->b, OPS_F32, K);
    ops_tensor packed;
    w->digest = 1;
    w->failed = false;
    record(w, ops_batch_k_scale(ctx, same, a, gamma));
    record(w, ops_batch_k_scale_plus(ctx, same, a, gamma, gamma));
    record(w, ops_batch_k_minus_scale(ctx, same, same, gamma, gamma));
    record(w, ops_add(ctx, same, same, a));
    record(w, ops_map(ctx, same, &w->expr, (ops_tensor[]){a, same}, 2, 0));
    record(w, ops_copy(ctx, half, b));
    record(w, ops_pack(ctx, &packed, w->packed, sizeof w->packed, b, OPS_TRANS_B));
    record(w, ops_gemv(ctx, ops_vector(w->out, OPS_F32, N), 0.3, b, gamma, 0.7, 0));
    for (int64_t m = 5; m <= M; m += M - 5) {
        const ops_tensor rows = ops_slice(a, 0, 0, m), out = ops_matrix(w->out, OPS_F32, m, N);
        record(w, ops_linear(ctx, out, rows, b, bias, OPS_TRANS_B));
        record(w, ops_linear(ctx, out, ops_slice(half, 0, 0, m), half, bias, OPS_TRANS_B));
        record(w, ops_gemm(ctx, out, 0.3, rows, ops_matrix(w->b, OPS_F32, K, N), 0.7, 0));
        record(w, ops_linear_map(ctx, out, rows, packed, bias, &w->expr, &out, 1, OPS_TRANS_B));
    }
    return w->failed ? 0 : w->digest;
}
