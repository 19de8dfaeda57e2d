/* Decodes a call, and makes it. */
#include "fuzz/call.h"

#include "dispatch/core/types.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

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

static ops_dtype take_float_type(struct bytes *bytes, bool is_f64)
{
    return is_f64 ? OPS_F64 : (ops_dtype)TAKE_FROM(bytes, OPS_F32, OPS_F16, OPS_BF16);
}

static ops_dtype take_number_type(struct bytes *bytes, bool is_f64)
{
    return take(bytes, 4) == 3 ? (ops_dtype)TAKE_FROM(bytes, OPS_I32, OPS_I64, OPS_U8, OPS_I8)
                               : take_float_type(bytes, is_f64);
}

/* A product or a map. */
static void make_dense_layer(struct call *call, char *arena, struct bytes *bytes)
{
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
    for (call->used = 0; call->used <= EXTRA; call->used++) {
        const int i = call->used;
        const bool integers = call->kind == MAP || call->kind == COPY || i == EXTRA;
        const bool weights = product ? i == B : call->kind == COPY;
        const int64_t dtype = weights && !wide && take(bytes, 2) ? take_quantised_type(bytes)
                              : integers                         ? take_number_type(bytes, wide)
                                                                 : take_float_type(bytes, wide);
        const int own = call->kind == GEMV ? 1 + (i == B) : i == OUT || i == A ? rank : rank - take(bytes, 2);
        call->tensor[i] = ops_dense(arena + i * PART + 256, (ops_dtype)dtype, own, shapes[i] + 3 - own);
        if (channels && (i == B || i == BIAS))
            call->tensor[i] = ops_vector(call->tensor[i].data, (ops_dtype)dtype, rank == 2 ? n : m);
    }
    call->flags = product && call->kind != GEMV ? OPS_TRANS_B : 0;
    call->pack = product && take(bytes, 4) == 3;
}

/* Hands out the tensors of a call in their order. */
struct maker {
    struct call *call;
    char *arena;
    struct bytes *bytes;
    bool is_f64;
};

#define SIZES(...)                                                         \
    (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (int64_t[]) \
    {                                                                      \
        __VA_ARGS__                                                        \
    }

static ops_tensor *add_tensor(const struct maker *maker, ops_dtype dtype, int rank, const int64_t *shape)
{
    const int i = maker->call->used++;
    maker->call->tensor[i] = ops_dense(maker->arena + i * PART + 256, dtype, rank, shape);
    return &maker->call->tensor[i];
}

static ops_tensor *add_floats(const struct maker *maker, int rank, const int64_t *shape)
{
    return add_tensor(maker, take_float_type(maker->bytes, maker->is_f64), rank, shape);
}

static ops_tensor *add_numbers(const struct maker *maker, int rank, const int64_t *shape)
{
    return add_tensor(maker, take_number_type(maker->bytes, maker->is_f64), rank, shape);
}

/* Mostly small ones. Elsewhere in the arena they are huge, and of either sign. */
static ops_tensor *add_indices(const struct maker *maker, int rank, const int64_t *shape)
{
    char *const part = maker->arena + maker->call->used * PART;
    ops_tensor *const t = add_tensor(maker, take(maker->bytes, 2) ? OPS_I64 : OPS_I32, rank, shape);
    if (take(maker->bytes, 4) < 3)
        t->data = part + SMALL_INDICES;
    return t;
}

static void perhaps_leave_out(const struct maker *maker, ops_tensor *t)
{
    if (take(maker->bytes, 2))
        *t = ops_none();
}

static void make_indexing(const struct maker *maker, int64_t m, int64_t n)
{
    struct call *const call = maker->call;
    const int64_t picked[] = {2, m, n}, table[] = {TAKE_FROM(maker->bytes, 3, 20, 1), n};
    const int rank = take(maker->bytes, 4) < 3 ? 2 : 1;
    if (call->kind == SCATTER) {
        add_numbers(maker, rank, table);
        add_indices(maker, 2, picked);
        add_numbers(maker, rank + 1, picked);
        return;
    }
    add_numbers(maker, rank + 1, picked);
    add_indices(maker, 2, picked);
    if (n % 32 == 0 && take(maker->bytes, 2))
        add_tensor(maker, (ops_dtype)take_quantised_type(maker->bytes), rank, table);
    else
        add_numbers(maker, rank, table);
    call->pack = take(maker->bytes, 3) == 2;
}

static void make_rows(const struct maker *maker)
{
    struct call *const call = maker->call;
    struct bytes *const bytes = maker->bytes;
    const int64_t m = TAKE_FROM(bytes, 2, 1, 3, 7, 0), n = TAKE_FROM(bytes, 32, 1, 5, 17, 64, 0);
    const int choice = take(bytes, 8);
    switch (call->kind) {
    case REDUCE:
        add_floats(maker, SIZES(choice & 1 ? 1 : 2, choice & 2 ? 1 : m, choice & 4 ? 1 : n));
        add_numbers(maker, SIZES(2, m, n));
        add_numbers(maker, SIZES(n));
        call->how = (ops_reduction)(OPS_REDUCE_SUM + take(bytes, 4));
        break;
    case TOP_K:
        add_tensor(maker, take(bytes, 2) ? OPS_I64 : OPS_I32, SIZES(2, m, n ? 1 + choice % n : 0));
        add_floats(maker, SIZES(2, m, n));
        perhaps_leave_out(maker, add_floats(maker, 3, call->tensor[OUT].shape));
        break;
    case GATHER:
    case SCATTER: make_indexing(maker, m, n); break;
    case ROPE:
        add_floats(maker, SIZES(2, m, n));
        add_floats(maker, SIZES(2, m, n));
        add_floats(maker, SIZES(3, n / (choice & 1 ? 4 : 2)));
        add_floats(maker, 2, call->tensor[B].shape);
        add_indices(maker, SIZES(choice & 2 ? 1 : 2, m));
        call->flags = choice & 4 ? OPS_INTERLEAVED : 0;
        break;
    default:
        add_floats(maker, SIZES(2, m, n));
        add_floats(maker, SIZES(2, m, n));
        for (int terms = (call->kind >= RMS_NORM) + (call->kind == LAYER_NORM); terms > 0; terms--)
            perhaps_leave_out(maker, add_floats(maker, SIZES(choice & 1 ? m : 1, n)));
    }
}

static void make_attention(const struct maker *maker)
{
    struct bytes *const bytes = maker->bytes;
    const int64_t kv_heads = 1 + take(bytes, 2), heads = kv_heads * (1 + take(bytes, 2));
    const int64_t queries = TAKE_FROM(bytes, 1, 1, 3, 9, 0), keys = TAKE_FROM(bytes, 2, 7, 17, 1, 0);
    const int64_t size = TAKE_FROM(bytes, 8, 5, 32, 0), value_size = TAKE_FROM(bytes, size, size, 3),
                  batch = size < 32 ? 2 : 1;
    add_floats(maker, SIZES(batch, heads, queries, value_size));
    add_floats(maker, SIZES(batch, heads, queries, size));
    add_floats(maker, SIZES(batch, kv_heads, keys, size));
    perhaps_leave_out(maker, add_floats(maker, SIZES(queries, keys)));
    add_floats(maker, SIZES(batch, kv_heads, keys, value_size));
    perhaps_leave_out(maker, add_indices(maker, SIZES(batch)));
    perhaps_leave_out(maker, add_indices(maker, SIZES(batch)));
    perhaps_leave_out(maker, add_floats(maker, SIZES(heads)));
    maker->call->flags = take(bytes, 2) ? OPS_CAUSAL : 0;
    maker->call->window = TAKE_FROM(bytes, 0, 0, 2, INT64_MAX);
}

/* Channels last, half the time. */
static void add_image(const struct maker *maker, int rank, const int64_t *shape)
{
    ops_tensor *const t = add_floats(maker, rank, shape);
    if (take(maker->bytes, 2)) {
        for (int axis = 2; axis < rank; axis++)
            t->stride[axis] *= shape[1];
        t->stride[1] = 1;
    }
}

static void make_windows(const struct maker *maker)
{
    struct bytes *const bytes = maker->bytes;
    struct call *const call = maker->call;
    ops_window *const w = &call->sliding;
    const int rank = 3 + take(bytes, 2);
    const int64_t channels = TAKE_FROM(bytes, 2, 1, 3, 16, 0), images = TAKE_FROM(bytes, 1, 1, 2, 0);
    w->groups = call->kind == CONV && take(bytes, 2) ? channels : 0;
    int64_t x[] = {images, channels, 1, 1}, out[] = {images, channels, 1, 1},
            filters[] = {channels, w->groups ? 1 : channels, 1, 1};
    for (int axis = 0; axis + 2 < rank; axis++) {
        w->size[axis] = filters[2 + axis] = TAKE_FROM(bytes, 3, 3, 1, 2);
        w->stride[axis] = 1 + take(bytes, 3) / 2;
        w->pad_before[axis] = take(bytes, (int)w->size[axis]);
        x[2 + axis] = 3 + take(bytes, 3);
        out[2 + axis] = (x[2 + axis] + w->pad_before[axis] - w->size[axis]) / w->stride[axis] + 1;
    }
    add_image(maker, rank, out);
    add_image(maker, rank, x);
    call->how = (ops_reduction)(OPS_REDUCE_SUM + take(bytes, 4));
    call->flags = call->kind == POOL && take(bytes, 2) ? OPS_COUNT_PADDING : 0;
    if (call->kind == POOL)
        return;
    add_tensor(maker, take(bytes, 4) == 3 ? OPS_I8 : take_float_type(bytes, maker->is_f64), rank, filters);
    perhaps_leave_out(maker, add_floats(maker, SIZES(channels)));
    add_image(maker, rank, out);
    call->pack = take(bytes, 2);
}

static void make_sound(struct call *call, char *arena, struct bytes *bytes)
{
    static const char *const formulas[] = {
        "x0", "relu(x0) + x1", "gelu(x0) * x1 - 2", "where(x0 < x1, round(x0), 1)", "sin(x0)", "x2", "p0"};
    if (call->kind <= COPY) {
        make_dense_layer(call, arena, bytes);
    } else {
        const struct maker maker = {call, arena, bytes, take(bytes, 6) == 5};
        (call->kind >= CONV ? make_windows : call->kind == ATTENTION ? make_attention : make_rows)(&maker);
    }
    call->flags |= (unsigned)TAKE_FROM(bytes, 0, 0, OPS_FAST_MATH, OPS_REPRODUCIBLE);
    call->count = call->kind == MAP || call->kind == REDUCE ? 2 : 1;
    call->alpha = (double)TAKE_FROM(bytes, 1, 0, -2);
    call->beta = (double)TAKE_FROM(bytes, 0, 1, 3);
    call->late = take(bytes, 2);
    call->workspace = (ops_workspace){arena + TENSORS * PART, PART};
    INSIST(ops_expr_parse(&call->expr, formulas[take(bytes, sizeof formulas / sizeof *formulas)]) == OPS_OK);
}

/* Mostly a swap of two axes. */
static ops_tensor permuted(ops_tensor t, struct bytes *bytes)
{
    int axes[OPS_MAX_RANK] = {0, 1, 2, 3, 4, 5};
    const int first = take(bytes, OPS_MAX_RANK), second = take(bytes, OPS_MAX_RANK);
    axes[first] = second;
    axes[second] = take(bytes, 4) < 3 ? first : (int)take_number(bytes);
    return ops_permute(t, axes);
}

/* Reshaped or broadcast, to nearly its own sizes. */
static ops_tensor reshaped(ops_tensor t, int axis, int64_t size, struct bytes *bytes)
{
    int64_t shape[1 + OPS_MAX_RANK] = {1};
    memcpy(shape + 1, t.shape, sizeof t.shape);
    shape[axis] = size;
    if (take(bytes, 2))
        shape[1 + take(bytes, 3)] = -1;
    const int rank = take(bytes, OPS_MAX_RANK + 2);
    const int64_t *const sizes = shape + take(bytes, 2);
    return take(bytes, 2) ? ops_broadcast(t, rank, sizes) : ops_reshape(t, rank, sizes);
}

static void change_tensor(struct call *call, ops_tensor *t, struct bytes *bytes)
{
    const int axis = take(bytes, OPS_MAX_RANK);
    const int64_t number = take_number(bytes);
    switch (take(bytes, 18)) {
    case 0: t->shape[axis] = number; break;
    case 1: t->stride[axis] = number; break;
    case 2: t->stride[axis % 2] = number; break;
    case 3: t->rank = (int32_t)number; break;
    case 4: t->dtype = (int32_t)number; break;
    case 5: t->flags = (uint32_t)number; break;
    case 6: t->layout = (uint32_t)TAKE_FROM(bytes, number, 0xC000, 0xC001, 0xE000, 0xE001); break;
    case 7: t->data = (void *)((uintptr_t)t->data + (uintptr_t)number); break;
    case 8: t->data = (void *)(uintptr_t)number; break;
    case 9: t->data = take(bytes, 4) ? call->tensor[axis % call->used].data : call->workspace.data; break;
    case 10: *t = take(bytes, 4) ? call->tensor[axis % call->used] : ops_none(); break;
    case 11: *t = ops_transpose(*t, axis - 3, (int)number); break;
    case 12: *t = ops_slice(*t, axis - 3, number, take_number(bytes)); break;
    case 13: *t = ops_dense(t->data, (ops_dtype)t->dtype, (int)number, axis ? t->shape : NULL); break;
    case 14: *t = ops_select(*t, axis - 3, number); break;
    case 15: *t = permuted(*t, bytes); break;
    case 16: *t = reshaped(*t, axis, number, bytes); break;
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
    const int64_t old = call->tensor[take(bytes, call->used)].shape[take(bytes, 4)];
    for (int i = 0; i < call->used; i++)
        for (int axis = 0; axis < OPS_MAX_RANK; axis++)
            if (call->tensor[i].shape[axis] == old)
                call->tensor[i].shape[axis] = size;
}

static void change_call(struct call *call, struct bytes *bytes)
{
    const int64_t number = take_number(bytes);
    if (call->kind >= CONV && take(bytes, 2)) { /* any field, the reserved ones too */
        const int field = take(bytes, sizeof call->sliding / sizeof number);
        memcpy((char *)&call->sliding + field * sizeof number, &number, sizeof number);
        return;
    }
    switch (take(bytes, 14)) {
    case 0: call->flags ^= 1U << take(bytes, 7); break;
    case 1: call->flags = (unsigned)number; break;
    case 2: call->count = (int)number; break;
    case 3: call->expr.opaque[take(bytes, 128)] ^= (uint64_t)number; break;
    case 4: call->workspace.size = (size_t)number; break;
    case 5: call->workspace.data = take(bytes, 2) ? call->tensor[take(bytes, call->used)].data : NULL; break;
    case 6: call->alpha = take(bytes, 2) ? NAN : (double)number; break;
    case 7: call->beta = take(bytes, 2) ? INFINITY : (double)number; break;
    case 8: call->how = (ops_reduction)number; break;
    case 9: call->window = number; break;
    case 10: call->reserved = (uint64_t)number; break;
    default: resize(call, number, bytes);
    }
}

void call_decode(struct call *call, char *arena, const uint8_t *data, size_t size)
{
    struct bytes bytes = {data, data + size};
    *call = (struct call){.kind = (enum operator_kind)take(&bytes, OPERATORS)};
    make_sound(call, arena, &bytes);
    while (bytes.at < bytes.end) {
        const int which = take(&bytes, call->used + 2);
        if (which < call->used)
            change_tensor(call, &call->tensor[which], &bytes);
        else
            change_call(call, &bytes);
    }
}

ops_status call_run(const struct call *call, const ops_context *ctx)
{
    const ops_tensor *const t = call->tensor;
    const ops_tensor inputs[] = {t[A], t[EXTRA], t[BIAS], t[B], t[A], t[A], t[A], t[A]};
    const ops_tensor terms[] = {t[A], t[B], t[A], t[A], t[A], t[A], t[A], t[A]};
    const ops_attention_options options = {call->alpha, call->beta, call->window, t[BIAS],
                                           t[LENGTHS],  t[STARTS],  t[SINKS],     {[3] = call->reserved}};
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
    case COPY: return ops_copy(ctx, t[OUT], t[A]);
    case SOFTMAX: return ops_softmax(ctx, t[OUT], t[A], call->flags);
    case LOG_SOFTMAX: return ops_log_softmax(ctx, t[OUT], t[A], call->flags);
    case RMS_NORM: return ops_rms_norm(ctx, t[OUT], t[A], t[B], call->beta, call->flags);
    case LAYER_NORM: return ops_layer_norm(ctx, t[OUT], t[A], t[B], t[BIAS], call->beta, call->flags);
    case REDUCE:
        return ops_reduce(ctx, t[OUT], call->how, call->alpha == 0 ? NULL : &call->expr, terms, call->count,
                          call->flags);
    case TOP_K: return ops_top_k(ctx, t[B], t[OUT], t[A]);
    case GATHER: return ops_gather(ctx, t[OUT], t[B], t[A]);
    case SCATTER: return ops_scatter(ctx, t[OUT], t[B], t[A]);
    case ROPE: return ops_rope(ctx, t[OUT], t[A], t[B], t[BIAS], t[EXTRA], call->flags);
    case CONV:
        return ops_conv(ctx, t[OUT], t[A], t[B], t[BIAS], &call->sliding, &call->expr, inputs + 1,
                        call->count, call->flags);
    case POOL: return ops_pool(ctx, t[OUT], call->how, t[A], &call->sliding, call->flags);
    default: return ops_attention(ctx, t[OUT], t[A], t[B], t[EXTRA], &options, call->flags);
    }
}
