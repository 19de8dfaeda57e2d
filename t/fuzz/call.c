/* Decodes a call, and makes it. */
#include "fuzz/call.h"

#include "dispatch/core/types.h"

#include <math.h>
#include <stdbool.h>

struct bytes {
    const uint8_t *at, *end;
};

/* A number below the limit; 0 once the bytes have run out. */
static int take(struct bytes *bytes, int limit)
{
    return bytes->at < bytes->end ? *bytes->at++ % limit : 0;
}

#define TAKE_FROM(bytes, ...) \
    ((const int64_t[]){__VA_ARGS__})[take(bytes, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))]

/* Small, a multiple of a block, or next to a power of two of either sign. */
static int64_t take_number(struct bytes *bytes)
{
    const int kind = take(bytes, 4);
    if (kind < 3)
        return (int64_t)(take(bytes, 12) - 3) * (kind == 2 ? 32 : 1);
    const uint64_t power = UINT64_C(1) << take(bytes, 64), near = power + (uint64_t)take(bytes, 3) - 1;
    return (int64_t)(take(bytes, 2) ? -near : near);
}

static int64_t take_quantised_type(struct bytes *bytes)
{
    int32_t found[DTYPE_LIMIT] = {0};
    int count = 0;
    for (int32_t dtype = 0; dtype < DTYPE_LIMIT; dtype++)
        if (is_quantised(dtype))
            found[count++] = dtype;
    return found[take(bytes, count)];
}

static void make_sound(struct call *call, char *arena, struct bytes *bytes)
{
    static const char *const formulas[] = {"x0", "relu(x0) + x1", "gelu(x0) * x1 - 2", "sin(x0)", "x2", "p0"};
    const bool product = call->kind <= GEMV, channels = call->kind >= SCALE && call->kind <= MINUS_SCALE;
    const bool wide = take(bytes, 6) == 5;
    const int64_t m = TAKE_FROM(bytes, 2, 1, 3, 7, 0), n = TAKE_FROM(bytes, 3, 1, 5, 17, 32, 0),
                  k = TAKE_FROM(bytes, 32, 32, 64, 1, 5, 0);
    const int64_t shapes[][3] = {[OUT] = {2, m, n},
                                 [A] = {2, m, product ? k : n},
                                 [B] = {2, product ? n : m, product ? k : n},
                                 [BIAS] = {2, m, n},
                                 [EXTRA] = {2, m, n}};
    const int rank = 2 + take(bytes, 2);
    for (int i = 0; i < TENSORS; i++) {
        const bool weights = product ? i == B : call->kind == COPY;
        const int64_t dtype = wide                        ? OPS_F64
                              : weights && take(bytes, 2) ? take_quantised_type(bytes)
                                                          : TAKE_FROM(bytes, OPS_F32, OPS_F16, OPS_BF16);
        const int own = call->kind == GEMV ? 1 + (i == B) : i == OUT || i == A ? rank : rank - take(bytes, 2);
        call->tensor[i] = ops_dense(arena + i * PART + 256, (ops_dtype)dtype, own, shapes[i] + 3 - own);
        if (channels && (i == B || i == BIAS))
            call->tensor[i] = ops_vector(call->tensor[i].data, (ops_dtype)dtype, rank == 2 ? n : m);
    }
    call->flags = product && call->kind != GEMV ? OPS_TRANS_B : 0;
    call->flags |= (unsigned)TAKE_FROM(bytes, 0, 0, OPS_FAST_MATH, OPS_REPRODUCIBLE);
    call->count = call->kind == MAP ? 2 : 1;
    call->alpha = (double)TAKE_FROM(bytes, 1, 0, -2);
    call->beta = (double)TAKE_FROM(bytes, 0, 1, 3);
    call->pack = product && take(bytes, 4) == 3;
    call->workspace = (ops_workspace){arena + TENSORS * PART, PART};
    INSIST(ops_expr_parse(&call->expr, formulas[take(bytes, sizeof formulas / sizeof *formulas)]) == OPS_OK);
}

static void change_tensor(struct call *call, ops_tensor *t, struct bytes *bytes)
{
    const int axis = take(bytes, OPS_MAX_RANK);
    const int64_t number = take_number(bytes);
    switch (take(bytes, 15)) {
    case 0: t->shape[axis] = number; break;
    case 1: t->stride[axis] = number; break;
    case 2: t->stride[axis % 2] = number; break;
    case 3: t->rank = (int32_t)number; break;
    case 4: t->dtype = (int32_t)number; break;
    case 5: t->flags = (uint32_t)number; break;
    case 6: t->layout = (uint32_t)TAKE_FROM(bytes, number, 0xC000, 0xC001, 0xE000, 0xE001); break;
    case 7: t->data = (void *)((uintptr_t)t->data + (uintptr_t)number); break;
    case 8: t->data = (void *)(uintptr_t)number; break;
    case 9: t->data = take(bytes, 4) ? call->tensor[axis % TENSORS].data : call->workspace.data; break;
    case 10: *t = take(bytes, 4) ? call->tensor[axis % TENSORS] : ops_none(); break;
    case 11: *t = ops_transpose(*t, axis - 3, (int)number); break;
    case 12: *t = ops_slice(*t, axis - 3, number, take_number(bytes)); break;
    case 13: *t = ops_dense(t->data, (ops_dtype)t->dtype, (int)number, axis ? t->shape : NULL); break;
    default: /* one more axis in front */
        for (int i = OPS_MAX_RANK - 1; i > 0; i--) {
            t->shape[i] = t->shape[i - 1];
            t->stride[i] = t->stride[i - 1];
        }
        t->shape[0] = 1 + axis % 2;
        t->stride[0] = number;
        t->rank += t->rank < OPS_MAX_RANK;
    }
}

/* An axis of one size takes another in every tensor, so that the shapes still fit. */
static void resize(struct call *call, int64_t size, struct bytes *bytes)
{
    const int64_t old = call->tensor[take(bytes, TENSORS)].shape[take(bytes, 3)];
    for (int i = 0; i < TENSORS; i++)
        for (int axis = 0; axis < OPS_MAX_RANK; axis++)
            if (call->tensor[i].shape[axis] == old)
                call->tensor[i].shape[axis] = size;
}

static void change_call(struct call *call, struct bytes *bytes)
{
    const int64_t number = take_number(bytes);
    switch (take(bytes, 9)) {
    case 0: call->flags ^= 1U << take(bytes, 2); break;
    case 1: call->flags = (unsigned)number; break;
    case 2: call->count = (int)number; break;
    case 3: call->expr.opaque[take(bytes, 128)] ^= (uint64_t)number; break;
    case 4: call->workspace.size = (size_t)number; break;
    case 5: call->workspace.data = take(bytes, 2) ? call->tensor[take(bytes, TENSORS)].data : NULL; break;
    case 6: call->alpha = take(bytes, 2) ? NAN : (double)number; break;
    default: resize(call, number, bytes);
    }
}

void call_decode(struct call *call, char *arena, const uint8_t *data, size_t size)
{
    struct bytes bytes = {data, data + size};
    call->kind = (enum operator_kind)take(&bytes, OPERATORS);
    make_sound(call, arena, &bytes);
    while (bytes.at < bytes.end) {
        const int which = take(&bytes, TENSORS + 2);
        if (which < TENSORS)
            change_tensor(call, &call->tensor[which], &bytes);
        else
            change_call(call, &bytes);
    }
}

ops_status call_run(const struct call *call, const ops_context *ctx)
{
    const ops_tensor *const t = call->tensor;
    const ops_tensor inputs[] = {t[A], t[EXTRA], t[BIAS], t[B], t[A], t[A], t[A], t[A]};
    switch (call->kind) {
    case LINEAR: return ops_linear(ctx, t[OUT], t[A], t[B], t[BIAS], call->flags);
    case LINEAR_MAP:
        return ops_linear_map(ctx, t[OUT], t[A], t[B], t[BIAS], &call->expr, inputs + 1, call->count,
                              call->flags);
    case GEMM: return ops_gemm(ctx, t[OUT], call->alpha, t[A], t[B], call->beta, call->flags);
    case GEMV: return ops_gemv(ctx, t[OUT], call->alpha, t[B], t[A], call->beta, call->flags);
    case SCALE: return ops_batch_k_scale(ctx, t[OUT], t[A], t[B]);
    case SCALE_PLUS: return ops_batch_k_scale_plus(ctx, t[OUT], t[A], t[B], t[BIAS]);
    case MINUS_SCALE: return ops_batch_k_minus_scale(ctx, t[OUT], t[A], t[B], t[BIAS]);
    case MAP: return ops_map(ctx, t[OUT], &call->expr, inputs, call->count, call->flags);
    case ADD: return ops_add(ctx, t[OUT], t[A], t[B]);
    default: return ops_copy(ctx, t[OUT], t[A]);
    }
}
