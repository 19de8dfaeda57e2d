/* Makes a benchmark's operands, calls its operator, and judges the result. */
#include "config.h"

#include "work.h"

#include "opstool.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The oracle is slow, so it is asked only for enough rows to make up this many outputs. */
enum { JUDGED_OUTPUTS = 8192 };

static double elements_in(ops_tensor tensor)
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

static void require(ops_status status)
{
    if (status != OPS_OK)
        quit(exit_status_for(status), "%s", ops_last_error());
}

static ops_tensor converted(ops_tensor from, ops_dtype dtype)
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

/* Eight bits of each, which every type but the blocks holds exactly. */
static ops_tensor random_like(ops_tensor tensor)
{
    static uint32_t state = 1;
    const size_t count = (size_t)elements_in(tensor);
    const float unit = tensor.dtype == OPS_I8 ? 1 : 1.0F / 128;
    float *const values = allocate(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525U + 1013904223U;
        values[i] = ((float)(state >> 24) - 128) * unit;
    }
    tensor = converted(ops_dense(values, OPS_F32, tensor.rank, tensor.shape), tensor.dtype);
    free(values);
    return tensor;
}

static ops_tensor last_rows(ops_tensor tensor, int64_t rows)
{
    return ops_slice(tensor, 0, tensor.shape[0] - rows, rows);
}

void work_prepare(struct work *work)
{
    struct operands *const host = &work->host;
    for (int i = 0; i < host->count; i++)
        host->in[i] = random_like(host->in[i]);

    const int64_t enough = JUDGED_OUTPUTS / host->out.stride[0] + 1;
    const int64_t rows = enough < work->shape[0] ? enough : work->shape[0];
    struct operands judged = *host;
    judged.out.shape[0] = rows;
    judged.out.data = allocate((size_t)bytes_in(judged.out));
    for (int i = 0; i < host->count; i++)
        if (host->in[i].rank == host->out.rank && !(is_product(work) && i == WEIGHTS))
            judged.in[i] = last_rows(host->in[i], rows);
    ops_context oracle;
    require(ops_open(
        &oracle, &(ops_config){.device = OPS_DEVICE_REFERENCE, .vendor = OPS_VENDOR_NEVER, .threads = 1}));
    require(work_call(work, &oracle, &judged));
    ops_close(&oracle);
    work->wanted = converted(judged.out, OPS_F64);
    free(judged.out.data);
}

void work_release(struct work *work)
{
    for (int i = 0; i < work->host.count; i++)
        free(work->host.in[i].data);
    free(work->wanted.data);
}

/* This guards a timing against a call that did the wrong thing. The exact bounds are opstool check's. */
bool work_is_right(const struct work *work, const ops_context *ctx, ops_tensor out)
{
    const ops_tensor there = last_rows(out, work->wanted.shape[0]);
    ops_tensor here = there;
    here.data = allocate((size_t)bytes_in(here));
    must(ops_download(ctx, here.data, there.data, (size_t)bytes_in(here)));
    double *const got = converted(here, OPS_F64).data;
    const double *const wanted = work->wanted.data;
    const size_t count = (size_t)elements_in(here);
    const bool coarse = work->type == OPS_F16 || work->type == OPS_BF16 || work->flags & OPS_FAST_MATH;
    double largest = 1;
    for (size_t i = 0; i < count; i++)
        largest = isfinite(wanted[i]) ? fmax(largest, fabs(wanted[i])) : largest;
    bool right = true;
    for (size_t i = 0; i < count; i++)
        right &= got[i] == wanted[i] || (isnan(got[i]) && isnan(wanted[i])) ||
                 fabs(got[i] - wanted[i]) <= (coarse ? 0x1p-5 : 0x1p-13) * largest;
    free(got);
    free(here.data);
    return right;
}
