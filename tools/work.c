/* Makes a benchmark's operands, and calls its operator. */
#include "config.h"

#include "work.h"

#include "opstool.h"

#include <math.h>
#include <stdlib.h>

/* Quantised weights, and activations that meet them under OPS_FAST_MATH, have a scale for this many. */
enum { BLOCK_LENGTH = 32 };

double elements_in(ops_tensor tensor)
{
    double count = 1;
    for (int axis = 0; axis < tensor.rank; axis++)
        count *= (double)tensor.shape[axis];
    return count;
}

double bytes_in(ops_tensor dense)
{
    static const double each[] = {
        [OPS_F32] = 4, [OPS_F64] = 8,          [OPS_F16] = 2,         [OPS_BF16] = 2,
        [OPS_I8] = 1,  [OPS_Q8_0] = 34.0 / 32, [OPS_Q4_0] = 18.0 / 32};
    return elements_in(dense) * each[dense.dtype];
}

double work_bytes(const struct work *work)
{
    double bytes = bytes_in(work->host.out);
    for (int i = 0; i < work->host.count; i++)
        bytes += bytes_in(work->host.in[i]);
    return bytes;
}

double work_multiply_adds(const struct work *work)
{
    return is_product(work) ? elements_in(work->host.out) * (double)work->shape[2] : 0;
}

void work_lay_out(struct work *work)
{
    const int counts[] = {[LINEAR] = 3,      [LINEAR_MAP] = BIAS + work->expr_inputs,
                          [GEMM] = 2,        [GEMV] = 2,
                          [SCALE] = 2,       [SCALE_PLUS] = 3,
                          [MINUS_SCALE] = 3, [MAP] = work->expr_inputs,
                          [ADD] = 2,         [COPY] = 1};
    struct operands *const o = &work->host;
    const int64_t m = work->shape[0], n = work->shape[1], k = work->shape[2];
    o->count = counts[work->operation];
    o->out = ops_dense(NULL, work->type, is_product(work) ? 2 : work->rank, work->shape);
    for (int i = 0; i < MOST_INPUTS; i++)
        o->in[i] = o->out;
    if (is_product(work)) {
        const bool by_n = work->flags & OPS_TRANS_B;
        o->in[0] = ops_matrix(NULL, work->type, m, k);
        o->in[WEIGHTS] = ops_matrix(NULL, work->weight_type, by_n ? n : k, by_n ? k : n);
        o->in[BIAS] = ops_vector(NULL, work->type, n);
    } else if (work->operation <= MINUS_SCALE) {
        o->in[1] = o->in[2] = ops_vector(NULL, work->type, n);
    }
}

static ops_tensor only_row(ops_tensor matrix)
{
    return ops_vector(matrix.data, matrix.dtype, matrix.shape[1]);
}

ops_status work_call(const struct work *work, const ops_context *ctx, const struct operands *operands)
{
    const ops_tensor out = operands->out, *const in = operands->in;
    switch (work->operation) {
    case LINEAR: return ops_linear(ctx, out, in[0], in[WEIGHTS], in[BIAS], work->flags);
    case LINEAR_MAP:
        return ops_linear_map(ctx, out, in[0], in[WEIGHTS], in[BIAS], &work->expr, &in[FIRST_EXTRA],
                              operands->count - FIRST_EXTRA, work->flags);
    case GEMM: return ops_gemm(ctx, out, 1, in[0], in[WEIGHTS], 0, work->flags);
    case GEMV:
        return ops_gemv(ctx, only_row(out), 1, in[WEIGHTS], only_row(in[0]), 0,
                        work->flags ^ (work->flags & OPS_TRANS_B ? OPS_TRANS_B : OPS_TRANS_A));
    case SCALE: return ops_batch_k_scale(ctx, out, in[0], in[1]);
    case SCALE_PLUS: return ops_batch_k_scale_plus(ctx, out, in[0], in[1], in[2]);
    case MINUS_SCALE: return ops_batch_k_minus_scale(ctx, out, in[0], in[1], in[2]);
    case MAP: return ops_map(ctx, out, &work->expr, in, operands->count, work->flags);
    case ADD: return ops_add(ctx, out, in[0], in[1]);
    default: return ops_copy(ctx, out, in[0]);
    }
}

void require(ops_status status)
{
    if (status != OPS_OK)
        quit(exit_status_for(status), "%s", ops_last_error());
}

ops_tensor converted(ops_tensor from, ops_dtype dtype)
{
    ops_context ctx;
    ops_tensor to = ops_dense(NULL, dtype, from.rank, from.shape);
    to.data = allocate((size_t)bytes_in(to));
    require(
        ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1}));
    require(ops_copy(&ctx, to, from));
    ops_close(&ctx);
    return to;
}

/* Every type holds these values exactly. In a product's factors each block starts with the extreme that makes
 * its scale a power of two. So fast math has nothing to round, and sums are exact in any order. */
static ops_tensor random_like(ops_tensor tensor, bool is_factor)
{
    static uint32_t state = 1;
    const size_t count = (size_t)elements_in(tensor), row = (size_t)tensor.shape[tensor.rank - 1];
    const float unit = tensor.dtype == OPS_I8 ? 1 : 1.0F / 128,
                extreme = tensor.dtype == OPS_Q4_0 ? 128 : 127;
    float *const values = allocate(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525U + 1013904223U;
        const float drawn = (float)((state >> 16) % 255) - 127;
        values[i] = (is_factor && i % row % BLOCK_LENGTH == 0 ? copysignf(extreme, drawn) : drawn) * unit;
    }
    tensor = converted(ops_dense(values, OPS_F32, tensor.rank, tensor.shape), tensor.dtype);
    free(values);
    return tensor;
}

void work_prepare(struct work *work)
{
    for (int i = 0; i < work->host.count; i++)
        work->host.in[i] = random_like(work->host.in[i], is_product(work) && i <= WEIGHTS);
}

void work_release(struct work *work)
{
    for (int i = 0; i < work->host.count; i++)
        free(work->host.in[i].data);
}
