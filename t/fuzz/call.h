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
    OPERATORS
};

/* The tensors of a call. Each starts in a part of the arena of its own, and the workspace has the last. */
enum { OUT, A, B, BIAS, EXTRA, TENSORS };
enum { PART = 8192, ARENA = (TENSORS + 1) * PART };

struct call {
    enum operator_kind kind;
    ops_tensor tensor[TENSORS];
    ops_expr expr;
    int count;
    unsigned flags;
    double alpha, beta;
    ops_workspace workspace;
    int pack; /* a product's b is packed first */
};

void call_decode(struct call *call, char *arena, const uint8_t *data, size_t size);
ops_status call_run(const struct call *call, const ops_context *ctx);

#endif
