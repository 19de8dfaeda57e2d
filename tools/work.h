/* The work that opstool bench was asked to time, and its operands. */
#ifndef OPS_TOOLS_WORK_H
#define OPS_TOOLS_WORK_H

#include "cpu/race.h"

/* The products come first. */
enum operation { LINEAR, LINEAR_MAP, GEMM, GEMV, SCALE, SCALE_PLUS, MINUS_SCALE, MAP, ADD, COPY };

/* A product's inputs are x, these two, then those of its expression. */
enum { WEIGHTS = 1, BIAS, FIRST_EXTRA, MOST_INPUTS = FIRST_EXTRA + 7 };

/* All dense. A gemv's x and output have one row. */
struct operands {
    ops_tensor out, in[MOST_INPUTS];
    int count;
};

struct work {
    enum operation operation;
    ops_dtype type, weight_type;
    unsigned flags;
    bool cold;
    ops_expr expr;
    int expr_inputs;
    int rank;
    int64_t shape[OPS_MAX_RANK]; /* of a product: m, n, k */

    struct operands host; /* from work_prepare */
};

static inline bool is_product(const struct work *work)
{
    return work->operation <= GEMV;
}

/* Gives the operands their shapes, and no memory yet. */
void work_lay_out(struct work *work);
/* Fills them. It starts no thread. */
void work_prepare(struct work *work);
void work_release(struct work *work);

ops_status work_call(const struct work *work, const ops_context *ctx, const struct operands *operands);

/* Quits with the library's message, unless the call succeeded. */
void require(ops_status status);
/* A dense copy of a tensor on the host. The caller frees its data. */
ops_tensor converted(ops_tensor from, ops_dtype dtype);

/* In double, so that an absurd shape does not overflow. */
double elements_in(ops_tensor tensor);
double bytes_in(ops_tensor dense);
double work_bytes(const struct work *work);
double work_multiply_adds(const struct work *work);

#endif
