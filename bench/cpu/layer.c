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

void layer_fill(struct layer *layer)
{
    layer->x = random_values(layer->m * layer->k);
    layer->weights = random_values(layer->n * layer->k);
    layer->bias = random_values(layer->n);
    layer->y = allocate((size_t)(layer->m * layer->n) * sizeof(double));
    for (int64_t j = 0; j < layer->n; j++)
        for (int64_t i = 0; i < layer->m; i++) {
            double sum = layer->bias[j];
            for (int64_t p = 0; p < layer->k; p++)
                sum += layer->x[i * layer->k + p] * layer->weights[j * layer->k + p];
            layer->y[i * layer->n + j] = sum;
        }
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
    return (size_t)(dense.shape[0] * dense.stride[0]) * (dense.dtype == OPS_F64   ? 8
                                                         : dense.dtype == OPS_F32 ? 4
                                                                                  : 2);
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
        .weights =
            converted(contender->options & BY_K ? ops_transpose(weights, 0, 1) : weights, contender->weights),
        .bias = converted(ops_vector(layer->bias, OPS_F64, layer->n), result),
        .y = converted(ops_matrix(layer->y, OPS_F64, layer->m, layer->n), result),
    };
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
    double *const got = converted(operands->y, OPS_F64).data;
    for (int64_t i = 0; i < layer->m * layer->n; i++) {
        const double y = layer->y[i];
        const double wanted = entry->contender->options & GELU ? y * erfc(-y / sqrt(2)) / 2 + y : y;
        if (!(fabs(got[i] - wanted) <= 1e-6 * (1 + fabs(wanted))))
            give_up("a result is wrong");
    }
    free(got);
    return true;
}
