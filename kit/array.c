/* Makes tensors, and moves them to and from targets. */
#include "kit/array.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

char *memory_on(const struct target *target, size_t size, bool at_start)
{
    const bool on_gpu = target->config.device == OPS_DEVICE_CUDA && size > 0;
    return on_gpu ? temporary_on(target->ctx.handle, size) : guarded(size, at_start);
}

struct shape shape_of(const ops_tensor *tensor)
{
    struct shape shape = {tensor->rank, {0}};
    memcpy(shape.size, tensor->shape, sizeof shape.size);
    return shape;
}

int64_t elements_of(struct shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.size[axis];
    return count;
}

struct shape random_broadcast(struct shape shape)
{
    if (random_in(0, 1))
        return shape;
    struct shape narrow = {0};
    for (int axis = (int)random_in(0, shape.rank); axis < shape.rank; axis++)
        narrow.size[narrow.rank++] = random_in(0, 2) ? shape.size[axis] : 1;
    return narrow;
}

int64_t broadcast_index(const struct array *array, const struct array *larger, int64_t index)
{
    int64_t own = 0, step = 1;
    for (int axis = 0; axis < array->view.rank; index /= array_size(larger, axis++)) {
        own += index % array_size(larger, axis) % array_size(array, axis) * step;
        step *= array_size(array, axis);
    }
    return own;
}

const char *shape_text(const struct array *array)
{
    enum { ROOM = OPS_MAX_RANK * sizeof "x9223372036854775807" };
    char *const text = temporary(ROOM);
    for (int axis = 0, used = 0; axis < array->view.rank; axis++)
        used += snprintf(text + used, ROOM - (size_t)used, "%s%lld", axis ? "x" : "",
                         (long long)array->view.shape[axis]);
    return text;
}

enum arrangement random_arrangement(void)
{
    return (enum arrangement)random_in(0, ARRANGEMENTS - 1);
}

struct storage random_storage(bool is_f64)
{
    const ops_dtype dtype = is_f64 ? OPS_F64 : random_type(is_mixable);
    return (struct storage){dtype, random_in(0, 1) ? DENSE : random_arrangement()};
}

/* The view with blocks in place of elements, or the other way. */
static ops_tensor regrouped(ops_tensor view, bool to_blocks)
{
    for (int axis = 0; has_blocks(view.dtype) && axis < view.rank; axis++) {
        int64_t *const field = axis + 1 < view.rank ? &view.stride[axis] : &view.shape[axis];
        if (*field != INT64_MIN)
            *field = to_blocks ? *field / dtype_group(view.dtype) : *field * dtype_group(view.dtype);
    }
    return view;
}

/* Sets the strides and the array's size; returns the first element's offset. */
static int64_t arrange(struct array *array, enum arrangement arrangement)
{
    ops_tensor *const view = &array->view;
    const bool blocks = has_blocks(view->dtype); /* their axis stays innermost and dense */
    *view = regrouped(*view, true);
    int order[OPS_MAX_RANK]; /* innermost first */
    for (int i = 0; i < view->rank; i++) {
        const int other = arrangement == SCRAMBLED ? (int)random_in(blocks && i > 0, i)
                          : arrangement == TRANSPOSED && i == 1 && !blocks ? 0
                          : arrangement == TOKEN_MAJOR && i == 2           ? 1
                                                                           : i;
        order[i] = other == i ? 0 : order[other];
        order[other] = view->rank - 1 - i;
    }
    int64_t first = arrangement == SHIFTED, span = 1, step = 1;
    for (int i = 0; i < view->rank; i++) {
        const int64_t last = view->shape[order[i]] > 0 ? view->shape[order[i]] - 1 : 0;
        const bool scrambled = arrangement == SCRAMBLED && !(blocks && i == 0);
        if (scrambled && random_in(0, 2) == 0)
            step *= 2;
        const bool reversed = scrambled && random_in(0, 3) == 0;
        /* The stride of a size-1 axis must mean nothing. */
        view->stride[order[i]] = scrambled && last == 0 ? INT64_MIN : reversed ? -step : step;
        first += reversed ? last * step : 0;
        span += last * step;
        step = step * (last + 1) + (arrangement == PADDED ? random_in(1, 9) : 0);
    }
    *view = regrouped(*view, false);
    array->size = array->count ? (size_t)(span + (arrangement == SHIFTED)) * dtype_bytes(view->dtype) : 0;
    return array->count ? first : 0;
}

static ops_tensor view_in(const struct array *array, char *memory)
{
    ops_tensor view = array->view;
    view.data = memory + ((char *)view.data - array->memory);
    return view;
}

static ops_tensor dense_like(const struct array *array, const double *values)
{
    return ops_dense(values, OPS_F64, array->view.rank, array->view.shape);
}

/* Finds each element by the definition of a view, not through the library's handling of strides. */
static void move_elements(const struct array *array, char *memory, char *dense, bool to_dense)
{
    const ops_tensor view = regrouped(view_in(array, memory), true);
    const int64_t size = (int64_t)dtype_bytes(view.dtype);
    int64_t index[OPS_MAX_RANK] = {0};
    char *element = view.data;
    for (int64_t i = 0; i < array->count; i += dtype_group(view.dtype), dense += size) {
        memcpy(to_dense ? dense : element, to_dense ? element : dense, (size_t)size);
        for (int axis = view.rank - 1; axis >= 0; axis--) {
            if (view.shape[axis] == 1)
                continue;
            const bool carries = ++index[axis] == view.shape[axis];
            element += (carries ? 1 - view.shape[axis] : 1) * view.stride[axis] * size;
            if (!carries)
                break;
            index[axis] = 0;
        }
    }
}

static char *dense_copy(const struct array *array, char *memory)
{
    char *const dense = temporary(dense_bytes(array->view.dtype, array->count));
    move_elements(array, memory, dense, true);
    return dense;
}

static void store(struct array *array, char *dense)
{
    decode_values(array->view.dtype, dense, array->values, array->count);
    move_elements(array, array->memory, dense, false);
}

void array_assign(struct array *array, const double *values)
{
    memmove(array->values, values, (size_t)array->count * sizeof *values);
    move_elements(array, array->memory, encode_values(array->view.dtype, array->values, array->count), false);
}

/* Multiplies one of the f16 numbers in each block. */
static void scale_blocks(const struct array *array, char *dense, size_t offset, double factor)
{
    const int64_t blocks = blocks_of(array->view.dtype, array->count), pitch = dtype_size(array->view.dtype);
    double *const scales = filled(blocks, 0);
    for (int64_t i = 0; i < blocks; i++) {
        decode_values(OPS_F16, dense + offset + i * pitch, &scales[i], 1);
        scales[i] *= factor;
    }
    const char *const halves = encode_values(OPS_F16, scales, blocks);
    for (int64_t i = 0; i < blocks; i++)
        memcpy(dense + offset + i * pitch, halves + i * dtype_size(OPS_F16), dtype_bytes(OPS_F16));
}

void array_scale(struct array *array, int exponent)
{
    if (exponent == 0)
        return;
    if (!has_blocks(array->view.dtype)) {
        for (int64_t i = 0; i < array->count; i++)
            array->values[i] = ldexp(array->values[i], exponent);
        array_assign(array, array->values);
        return;
    }
    const struct scales scales = scales_of(array->view.dtype);
    char *const dense = dense_copy(array, array->memory);
    for (int i = 0; i < scales.count; i++)
        scale_blocks(array, dense, scales.offset[i], ldexp(1, exponent));
    store(array, dense);
}

/* Every code, the most negative included, under scales of either sign: +-1 for integers, else near 1/128. */
static void fill_with_codes(struct array *array, enum fill fill)
{
    enum { SIGN_BIT = 15, ONE = 0x3C00, ONE_512TH = 0x1800, ONE_64TH = 0x2400 }; /* in f16 */
    const ops_dtype dtype = array->view.dtype;
    const struct scales scales = scales_of(dtype);
    const size_t size = dense_bytes(dtype, array->count);
    char *const dense = temporary(size);
    for (size_t i = 0; i < size; i++)
        dense[i] = (char)random_bits();
    for (size_t block = 0; block < size; block += dtype_bytes(dtype))
        for (int i = 0; i < scales.count; i++) {
            const int64_t sign = random_in(0, 1) << SIGN_BIT;
            const uint16_t scale =
                (uint16_t)(sign | (fill == INTEGERS ? ONE : random_in(ONE_512TH, ONE_64TH)));
            memcpy(dense + block + scales.offset[i], &scale, sizeof scale);
        }
    store(array, dense);
    for (int64_t i = 0; i < array->count; i++)
        array->small_integers &= fabs(array->values[i]) <= -INT8_MIN;
}

struct array *array_new(ops_dtype dtype, struct shape shape, enum arrangement arrangement, enum fill fill)
{
    struct array *const array = temporary(sizeof *array);
    array->view = ops_dense(NULL, dtype, shape.rank, shape.size);
    array->count = elements_of(shape);
    const int64_t first = arrange(array, arrangement);
    array->memory = memset(temporary(array->size), POISON, array->size);
    array->view.data = array->memory + first * (int64_t)dtype_bytes(dtype);
    array->values = filled(array->count, NAN);
    array->small_integers = fill == INTEGERS;
    if (fill == NANS)
        return array;
    if (is_quantised(dtype)) {
        fill_with_codes(array, fill);
        return array;
    }
    for (int64_t i = 0; i < array->count; i++)
        array->values[i] = fill == INTEGERS    ? (double)random_in(-3, 3)
                           : is_integer(dtype) ? (double)random_in(-1000, 1000)
                                               : random_real();
    array_assign(array, array->values);
    return array;
}

struct array *array_of(ops_dtype dtype, struct shape shape, const double *values)
{
    struct array *const array = array_new(dtype, shape, DENSE, NANS);
    array_assign(array, values);
    return array;
}

struct array *array_of_integers(ops_dtype dtype, struct shape shape, enum arrangement arrangement,
                                const int64_t *integers)
{
    struct array *const array = array_new(dtype, shape, arrangement, NANS);
    store(array, encode_integers(dtype, integers, array->count));
    return array;
}

struct array *array_constant(ops_dtype dtype, struct shape shape, enum arrangement arrangement, double value)
{
    struct array *const array = array_new(dtype, shape, arrangement, NANS);
    array_assign(array, filled(array->count, value));
    return array;
}

ops_tensor array_on(struct array *array, const struct target *target)
{
    if (!array)
        return ops_none();
    /* Most end at the guard page. Those that run backwards, or should start off alignment, start at it. */
    array->placed = memory_on(target, array->size, array->view.data != array->memory);
    must(ops_upload(&target->ctx, array->placed, array->memory, array->size));
    return view_in(array, array->placed);
}

const void *array_fetch(const struct array *array, const struct target *target, int64_t *stray)
{
    const size_t bytes = dense_bytes(array->view.dtype, array->count);
    char *const memory = temporary(array->size);
    must(ops_download(&target->ctx, memory, array->placed, array->size));
    const char *const dense = dense_copy(array, memory);
    move_elements(array, memory, memset(temporary(bytes), POISON, bytes), false);
    *stray = (int64_t)array->size - 1;
    while (*stray >= 0 && (unsigned char)memory[*stray] == POISON)
        --*stray;
    return dense;
}

struct array *array_rearranged(const struct array *array, enum arrangement arrangement)
{
    struct array *const other = array_new(array->view.dtype, shape_of(&array->view), arrangement, NANS);
    move_elements(other, other->memory, dense_copy(array, array->memory), false);
    other->values = array->values;
    return other;
}

ops_tensor array_exact(const struct array *array)
{
    return array ? dense_like(array, array->values) : ops_none();
}

/* A weight that is a scaled code and a minimum has the size of both terms. */
static const double *term_of(const struct array *array, struct scales scales, int kept)
{
    if (scales.count <= 1)
        return array->values;
    char *const dense = dense_copy(array, array->memory);
    for (int i = 0; i < scales.count; i++)
        scale_blocks(array, dense, scales.offset[i], i == kept);
    double *const term = filled(array->count, 0);
    decode_values(array->view.dtype, dense, term, array->count);
    return term;
}

ops_tensor array_magnitudes(const struct array *array)
{
    if (!array)
        return ops_none();
    const struct scales scales = scales_of(array->view.dtype);
    double *const magnitudes = filled(array->count, 0);
    for (int kept = 0; kept == 0 || kept < scales.count; kept++) {
        const double *const term = term_of(array, scales, kept);
        for (int64_t i = 0; i < array->count; i++)
            magnitudes[i] += fabs(term[i]);
    }
    return dense_like(array, magnitudes);
}

ops_tensor pack_on(ops_tensor weights, unsigned flags, const struct target *target)
{
    size_t size;
    ops_tensor packed;
    must(ops_pack_size(target->ctx.handle, &size, weights, flags));
    must(ops_pack(&target->ctx, &packed, memory_on(target, size, false), size, weights, flags));
    return packed;
}
