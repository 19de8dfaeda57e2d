/* Makes test tensors, moves them to targets, and compares what comes back. */
#include "config.h"

#include "support/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* All ones is a NaN in every floating-point type. */
enum { POISON = 0xFF };

static struct allocation {
    struct allocation *next;
    void *memory;
    size_t mapped;
    ops_handle *device;
} * allocations;

static void *remember(struct allocation allocation)
{
    struct allocation *const node = malloc(sizeof *node);
    if (!node || !allocation.memory || allocation.memory == MAP_FAILED)
        abort();
    allocation.next = allocations;
    *node = allocation;
    allocations = node;
    return node->memory;
}

void *temporary(size_t size)
{
    return remember((struct allocation){.memory = calloc(size + 1, 1)});
}

void arrays_release(void)
{
    while (allocations) {
        struct allocation *const node = allocations;
        if (node->device)
            ops_free(node->device, node->memory);
        else if (node->mapped)
            munmap(node->memory, node->mapped);
        else
            free(node->memory);
        allocations = node->next;
        free(node);
    }
}

/* Memory that ends at a guard page, or starts at one. */
static char *guarded(size_t size, bool at_start)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (size + page - 1) / page * page;
    char *const mapping = remember((struct allocation){
        .memory = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .mapped = inner + 2 * page});
    if (inner > 0 && mprotect(mapping + page, inner, PROT_READ | PROT_WRITE) != 0)
        abort();
    return mapping + page + (at_start ? 0 : inner - size);
}

static char *memory_on(const struct target *target, size_t size, bool at_start)
{
    if (target->config.device != OPS_DEVICE_CUDA || size == 0)
        return guarded(size, at_start);
    void *memory;
    must(ops_alloc(target->ctx.handle, &memory, size));
    return remember((struct allocation){.memory = memory, .device = target->ctx.handle});
}

const char *dtype_name(ops_dtype dtype)
{
    return (const char *[]){"f32", "f64", "f16", "bf16", "i8", "q8_0", "q4_0"}[dtype - OPS_F32];
}

size_t dtype_bytes(ops_dtype dtype)
{
    return (size_t[]){4, 8, 2, 2, 1, 34, 18}[dtype - OPS_F32];
}

int64_t dtype_group(ops_dtype dtype)
{
    return dtype >= OPS_Q8_0 ? 32 : 1;
}

static size_t dense_bytes(ops_dtype dtype, int64_t count)
{
    return (size_t)(count / dtype_group(dtype)) * dtype_bytes(dtype);
}

/* The view with blocks in place of elements, or the other way. */
static ops_tensor regrouped(ops_tensor view, bool to_blocks)
{
    for (int axis = 0; dtype_group(view.dtype) > 1 && axis < view.rank; axis++) {
        int64_t *const field = axis + 1 < view.rank ? &view.stride[axis] : &view.shape[axis];
        if (*field != INT64_MIN)
            *field = to_blocks ? *field / 32 : *field * 32;
    }
    return view;
}

double unit_roundoff(ops_dtype dtype)
{
    return (double[]){0x1p-24, 0x1p-53, 0x1p-11, 0x1p-8}[dtype - OPS_F32];
}

/* Sets the strides and the array's size; returns the first element's offset. */
static int64_t arrange(struct array *array, enum arrangement arrangement)
{
    ops_tensor *const view = &array->view;
    const bool blocks = dtype_group(view->dtype) > 1; /* their axis stays innermost and dense */
    *view = regrouped(*view, true);
    int order[OPS_MAX_RANK]; /* innermost first */
    for (int i = 0; i < view->rank; i++) {
        const int other = arrangement == SCRAMBLED ? (int)random_in(blocks && i > 0, i)
                          : arrangement == TRANSPOSED && i == 1 && !blocks ? 0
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

/* Returns the values in the type, and leaves in `rounded` what they have become. */
static char *round_to(ops_dtype dtype, int64_t count, const double *values, double *rounded)
{
    char *const dense = temporary(dense_bytes(dtype, count));
    must(ops_copy(&oracle, ops_vector(dense, dtype, count), ops_vector(values, OPS_F64, count)));
    must(ops_copy(&oracle, ops_vector(rounded, OPS_F64, count), ops_vector(dense, dtype, count)));
    return dense;
}

void array_assign(struct array *array, const double *values)
{
    move_elements(array, array->memory, round_to(array->view.dtype, array->count, values, array->values),
                  false);
}

void array_scale(struct array *array, int exponent)
{
    if (exponent == 0)
        return;
    const ops_dtype dtype = array->view.dtype;
    char *const dense = temporary(dense_bytes(dtype, array->count));
    ops_tensor scaled = ops_vector(dense, dtype, array->count);
    if (dtype_group(dtype) > 1) {
        scaled = ops_vector(dense, OPS_F16, array->count / dtype_group(dtype));
        scaled.stride[0] = (int64_t)dtype_bytes(dtype) / 2;
    }
    const ops_tensor exact = ops_vector(array->values, OPS_F64, scaled.shape[0]);
    move_elements(array, array->memory, dense, true);
    must(ops_copy(&oracle, exact, scaled));
    for (int64_t i = 0; i < scaled.shape[0]; i++)
        array->values[i] = ldexp(array->values[i], exponent);
    must(ops_copy(&oracle, scaled, exact));
    move_elements(array, array->memory, dense, false);
    must(ops_copy(&oracle, ops_vector(array->values, OPS_F64, array->count),
                  ops_vector(dense, dtype, array->count)));
}

double *filled(int64_t count, double value)
{
    double *const values = temporary((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = value;
    return values;
}

/* Every code, -128 and -8 included, under scales of either sign: +-1 for integers, else near 1/128. */
static void fill_with_codes(struct array *array, enum fill fill)
{
    const ops_dtype dtype = array->view.dtype;
    const size_t size = dense_bytes(dtype, array->count);
    char *const dense = temporary(size);
    for (size_t i = 0; i < size; i++)
        dense[i] = (char)random_bits();
    for (size_t i = 0; dtype != OPS_I8 && i < size; i += dtype_bytes(dtype)) {
        const uint16_t scale =
            (uint16_t)(random_in(0, 1) << 15 | (fill == INTEGERS ? 0x3C00 : random_in(0x1800, 0x2400)));
        memcpy(dense + i, &scale, sizeof scale);
    }
    must(ops_copy(&oracle, ops_vector(array->values, OPS_F64, array->count),
                  ops_vector(dense, dtype, array->count)));
    move_elements(array, array->memory, dense, false);
}

struct array *array_new(ops_dtype dtype, struct shape shape, enum arrangement arrangement, enum fill fill)
{
    struct array *const array = temporary(sizeof *array);
    array->view = ops_dense(NULL, dtype, shape.rank, shape.size);
    array->count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        array->count *= shape.size[axis];
    const int64_t first = arrange(array, arrangement);
    array->memory = memset(temporary(array->size), POISON, array->size);
    array->view.data = array->memory + first * (int64_t)dtype_bytes(dtype);
    array->values = filled(array->count, NAN);
    if (fill == NANS)
        return array;
    if (dtype >= OPS_I8) {
        fill_with_codes(array, fill);
        return array;
    }
    for (int64_t i = 0; i < array->count; i++)
        array->values[i] =
            fill == INTEGERS ? (double)random_in(-3, 3) : (double)(random_bits() >> 11) * 0x1p-52 - 1;
    array_assign(array, array->values);
    return array;
}

struct array *array_of(ops_dtype dtype, struct shape shape, const double *values)
{
    struct array *const array = array_new(dtype, shape, DENSE, NANS);
    array_assign(array, values);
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
    /* Most end at the guard page. Those that run backwards, or should start off alignment, start at it. */
    array->placed = memory_on(target, array->size, array->view.data != array->memory);
    must(ops_upload(&target->ctx, array->placed, array->memory, array->size));
    return view_in(array, array->placed);
}

const void *array_bytes(struct array *array, const struct target *target)
{
    const size_t bytes = dense_bytes(array->view.dtype, array->count);
    char *const memory = temporary(array->size), *const dense = temporary(bytes);
    must(ops_download(&target->ctx, memory, array->placed, array->size));
    move_elements(array, memory, dense, true);
    move_elements(array, memory, memset(temporary(bytes), POISON, bytes), false);
    for (size_t i = 0; i < array->size; i++)
        if ((unsigned char)memory[i] != POISON && !FAIL("byte %zu, outside the view, was written", i))
            break;
    return dense;
}

const double *array_result(struct array *array, const struct target *target)
{
    double *const values = filled(array->count, 0);
    must(ops_copy(&oracle, ops_vector(values, OPS_F64, array->count),
                  ops_vector(array_bytes(array, target), array->view.dtype, array->count)));
    return values;
}

struct array *array_rearranged(const struct array *array, enum arrangement arrangement)
{
    struct shape shape = {array->view.rank, {0}};
    memcpy(shape.size, array->view.shape, sizeof shape.size);
    struct array *const other = array_new(array->view.dtype, shape, arrangement, NANS);
    char *const dense = temporary(dense_bytes(array->view.dtype, array->count));
    move_elements(array, array->memory, dense, true);
    move_elements(other, other->memory, dense, false);
    other->values = array->values;
    return other;
}

ops_tensor array_exact(const struct array *array)
{
    return array ? dense_like(array, array->values) : ops_none();
}

ops_tensor array_magnitudes(const struct array *array)
{
    if (!array)
        return ops_none();
    double *const magnitudes = filled(array->count, 0);
    for (int64_t i = 0; i < array->count; i++)
        magnitudes[i] = fabs(array->values[i]);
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

/* Rounding is monotonic, so the ends of the allowed range are rounded, and nothing is added for it. */
bool check_result(const char *file, int line, struct array *array, const struct target *target,
                  const double *wanted, const double *slack)
{
    const double *const got = array_result(array, target);
    double *const low = filled(array->count, 0), *const high = filled(array->count, 0);
    for (int64_t i = 0; i < array->count; i++) {
        const double margin = slack && isfinite(wanted[i]) ? slack[i] : 0;
        low[i] = wanted[i] - margin;
        high[i] = wanted[i] + margin;
    }
    round_to(array->view.dtype, array->count, low, low);
    round_to(array->view.dtype, array->count, high, high);
    for (int64_t i = 0; i < array->count; i++)
        if (isnan(wanted[i]) ? !isnan(got[i]) : !(got[i] >= low[i] && got[i] <= high[i]))
            return fail_at(file, line, "element %lld is %.17g, not %.17g within %.3g", (long long)i, got[i],
                           wanted[i], slack ? slack[i] : 0);
    return true;
}
