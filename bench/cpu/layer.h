/* The work of a product race, y = x W' + bias, and the contenders for it. */
#ifndef OPS_BENCH_LAYER_H
#define OPS_BENCH_LAYER_H

#include "race.h"

enum option {
    BY_K = 1, /* the weights are [K, N], not [N, K] */
    PACKED = 2,
    AVX2 = 4,
    GELU = 8, /* y = gelu(x W' + bias) + residual */
    FAST_MATH = 16,
    REPRODUCIBLE = 32,
    AMX = 64
};

/* Values that every floating-point type holds exactly, so that one right answer serves all contenders. */
struct layer {
    int64_t m, n, k;
    bool cold;
    double *x, *weights, *bias, *y;
};

void layer_fill(struct layer *layer);
void layer_free(struct layer *layer);

/* A contender's own copy, in its types. y and the bias are f32 unless the rest is f64. */
struct operands {
    int64_t m, n, k;
    ops_tensor x, weights, bias, y;
    const double *answer;
    char *sets; /* copies of the weights, as the contender wants them */
    size_t set_size;
    int64_t set_count;
};

void operands_make(struct operands *operands, const struct entry *entry);
void operands_replicate(struct operands *operands, const struct entry *entry, const void *weights,
                        size_t size);
/* Calls the contender, and ends the process if the result is wrong. */
bool operands_check(const struct operands *operands, const struct entry *entry);

static inline void *weights_for(const struct operands *operands, int64_t call)
{
    return operands->sets +
           (operands->set_count > 1 ? (size_t)(call % operands->set_count) * operands->set_size : 0);
}

static inline bool has_quantised_weights(const struct contender *contender)
{
    return contender->weights == OPS_I8 || contender->weights == OPS_Q8_0 || contender->weights == OPS_Q4_0;
}

size_t tensor_bytes(ops_tensor dense);

bool libops_prepare(const struct entry *entry);
void libops_call(int64_t number);
bool openblas_prepare(const struct entry *entry);
void openblas_call(int64_t number);
void openblas_describe(void);
bool onednn_prepare(const struct entry *entry);
void onednn_call(int64_t number);
void onednn_describe(void);

/* The two halves of the floor: reading the weights, and the multiply-adds on registers alone. */
bool read_prepare(const struct entry *entry);
void read_call(int64_t number);
bool peak_prepare(const struct entry *entry);
void peak_call(int64_t number);

#endif
