/* A call of any operator, decoded from arbitrary bytes: a sound call, and then a few changes to it. */
#ifndef OPS_TEST_FUZZ_CALL_H
#define OPS_TEST_FUZZ_CALL_H

#include "fuzz/fuzz.h"

enum operator_kind {
    LINEAR,
    LINEAR_MAP,
    GEMM,
    GEMV,
    SCALE,
    SCALE_PLUS,
    MINUS_SCALE,
    MAP,
    ADD,
    COPY,
    SOFTMAX,
    LOG_SOFTMAX,
    RMS_NORM,
    LAYER_NORM,
    REDUCE,
    TOP_K,
    GATHER,
    SCATTER,
    ROPE,
    ATTENTION,
    CONV,
    POOL,
    OPERATORS
};

/* The tensors of a call. Each starts in a part of the arena of its own, and the workspace has the last. */
enum { OUT, A, B, BIAS, EXTRA, LENGTHS, STARTS, SINKS, TENSORS };
enum { PART = 8192, ARENA = (TENSORS + 1) * PART };

/* From here to its end a part holds small indices, which read as such in i32 and in i64. */
enum { SMALL_INDICES = PART - 512 };

struct call {
    enum operator_kind kind;
    ops_tensor tensor[TENSORS];
    int used; /* the rest are ops_none() */
    ops_expr expr;
    int count;
    ops_reduction how;
    int64_t window;
    ops_window sliding;
    uint64_t reserved;
    unsigned flags;
    double alpha, beta; /* also the scale and the cap of attention; beta is a norm's epsilon */
    ops_workspace workspace;
    int pack; /* a product's b, a gather's table or a convolution's filters are packed first */
    int late; /* indices are not checked beforehand, as on a GPU */
};

void call_decode(struct call *call, char *arena, const uint8_t *data, size_t size);
ops_status call_run(const struct call *call, const ops_context *ctx);

#endif
