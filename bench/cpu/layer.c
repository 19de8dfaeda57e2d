/* A layer's values, each contender's copy of them, and the check of its result. */
#include "layer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double *random_values(int64_t count)
{
    static uint32_t state = 1;
    double *const values = allocate((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        state = state * 1664525U + 1013904223U;
        values[i] = ((double)(state >> 24) - 128) / 128;
    }
    return values;
}

static double *solve(const struct layer *layer, const double *weights)
{
    double *const y = allocate((size_t)(layer->m * layer->n) * sizeof *y);
    for (int64_t j = 0; j < layer->n; j++)
        for (int64_t i = 0; i < layer->m; i++) {
            double sum = layer->bias[j];
            for (int64_t p = 0; p < layer->k; p++)
                sum += layer->x[i * layer->k + p] * weights[j * layer->k + p];
            y[i * layer->n + j] = sum;
        }
    return y;
}

void layer_fill(struct layer *layer)
{
    layer->x = random_values(layer->m * layer->k);
    /* When 127 steps is the largest in each block of 32, OPS_FAST_MATH quantises x without loss. */
    for (int64_t i = 0; i < layer->m * layer->k; i++)
        layer->x[i] = i % 32 == 0 || layer->x[i] == -1 ? 127.0 / 128 : layer->x[i];
    layer->weights = random_values(layer->n * layer->k);
    layer->bias = random_values(layer->n);
    layer->y = solve(layer, layer->weights);
}

void layer_free(struct layer *layer)
{
    free(layer->x);
    free(layer->weights);
    free(layer->bias);
    free(layer->y);
}

size_t tensor_bytes(ops_tensor dense)
{
    static const size_t of_32[] = {[OPS_F64] = 256, [OPS_F32] = 128, [OPS_F16] = 64, [OPS_BF16] = 64,
                                   [OPS_I8] = 32,   [OPS_Q8_0] = 34, [OPS_Q4_0] = 18};
    return (size_t)(dense.shape[0] * dense.stride[0]) * of_32[dense.dtype] / 32;
}

static ops_tensor converted(ops_tensor from, ops_dtype dtype)
{
    ops_context ctx;
    ops_tensor to = ops_dense(NULL, dtype, from.rank, from.shape);
    to.data = allocate(tensor_bytes(to));
    must(ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1}));
    must(ops_copy(&ctx, to, from));
    ops_close(&ctx);
    return to;
}

/* Quantising changes the weights, and so the answer. OPS_I8 takes them in steps, not in fractions. */
static void quantise(struct operands *operands, const struct layer *layer, ops_dtype dtype)
{
    const ops_tensor scaled = converted(operands->weights, OPS_F64);
    for (int64_t i = 0; dtype == OPS_I8 && i < layer->n * layer->k; i++)
        ((double *)scaled.data)[i] *= 128;
    free(operands->weights.data);
    operands->weights = converted(scaled, dtype);
    free(scaled.data);
    double *const held = converted(operands->weights, OPS_F64).data;
    operands->answer = solve(layer, held);
    free(held);
}

void operands_make(struct operands *operands, const struct entry *entry)
{
    const struct layer *const layer = entry->work;
    const struct contender *const contender = entry->contender;
    const ops_dtype result = contender->weights == OPS_F64 ? OPS_F64 : OPS_F32;
    const ops_tensor weights = ops_matrix(layer->weights, OPS_F64, layer->n, layer->k);
    *operands = (struct operands){
        .m = layer->m,
        .n = layer->n,
        .k = layer->k,
        .x = converted(ops_matrix(layer->x, OPS_F64, layer->m, layer->k), contender->activations),
        .weights = converted(contender->options & BY_K ? ops_transpose(weights, 0, 1) : weights,
                             has_quantised_weights(contender) ? OPS_F32 : contender->weights),
        .bias = converted(ops_vector(layer->bias, OPS_F64, layer->n), result),
        .y = converted(ops_matrix(layer->y, OPS_F64, layer->m, layer->n), result),
        .answer = layer->y,
    };
    if (has_quantised_weights(contender))
        quantise(operands, layer, contender->weights);
}

void operands_replicate(struct operands *operands, const struct entry *entry, const void *weights,
                        size_t size)
{
    const struct layer *const layer = entry->work;
    operands->set_size = (size + 4095) / 4096 * 4096;
    operands->set_count = layer->cold ? (int64_t)(COLD_BYTES / operands->set_size) + 1 : 1;
    operands->sets = allocate((size_t)operands->set_count * operands->set_size);
    for (int64_t set = 0; set < operands->set_count; set++)
        memcpy(weights_for(operands, set), weights, size);
}

bool operands_check(const struct operands *operands, const struct entry *entry)
{
    const struct layer *const layer = entry->work;
    memset(operands->y.data, 0xFF, tensor_bytes(operands->y));
    entry->contender->call(operands->set_count - 1);
    /* Only the scales of blocks make a sum inexact. */
    const ops_dtype dtype = entry->contender->weights;
    const double tolerance = dtype == OPS_Q8_0 || dtype == OPS_Q4_0 ? 1e-4 : 1e-6;
    double *const got = converted(operands->y, OPS_F64).data;
    for (int64_t i = 0; i < layer->m * layer->n; i++) {
        const double y = operands->answer[i];
        const double wanted = entry->contender->options & GELU ? y * erfc(-y / sqrt(2)) / 2 + y : y;
        if (!(fabs(got[i] - wanted) <= tolerance * (1 + fabs(wanted))))
            give_up("a result is wrong");
    }
    free(got);
    return true;
}
