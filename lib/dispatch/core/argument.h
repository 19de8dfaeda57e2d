/* One tensor that a caller passed: is it sound on its own, and what operand does it become? */
#ifndef OPS_DISPATCH_CORE_ARGUMENT_H
#define OPS_DISPATCH_CORE_ARGUMENT_H

#include "config.h"

#include "dispatch/core/problem.h"
#include "dispatch/core/report.h"

struct argument {
    const ops_tensor *tensor;
    const char *name;
    uintptr_t begin, end; /* the bytes that it spans; the same if it is empty */
};

/* In bytes. The margin lets overlap detection add two spans without overflow. */
#define LONGEST_SPAN (PTRDIFF_MAX < INT64_MAX / 128 ? PTRDIFF_MAX : INT64_MAX / 128)

#ifdef __OPTIMIZE_SIZE__
#define HOT_PATH static inline
#else
#define HOT_PATH static inline __attribute__((always_inline))
#endif

/* The first takes floating-point types, the second integers too, and the third any. */
ops_status opsi_argument_check(struct argument *argument, const ops_tensor *tensor, const char *name);
ops_status opsi_numbers_check(struct argument *argument, const ops_tensor *tensor, const char *name);
ops_status opsi_storage_check(struct argument *argument, const ops_tensor *tensor, const char *name);

/* Whether it is ops_none(). */
static inline bool is_none(const ops_tensor *tensor)
{
    return tensor->dtype == 0 && tensor->rank == 0 && !tensor->data;
}

/* Tiny calls spend much of their time on checks, so floating-point vectors and matrices that are too small
 * for anything to overflow are passed at once. */
HOT_PATH bool passes_at_once(struct argument *argument, const ops_tensor *tensor, const char *name)
{
    const uint64_t small = sizeof(void *) >= 8 ? 1 << 24 : 1 << 12;
    if ((tensor->rank != 1 && tensor->rank != 2) || !is_float(tensor->dtype) || !IS_BUILT(tensor->dtype) ||
        (tensor->flags & ~(uint32_t)OPS_CONSTANT) != 0 || tensor->layout != 0)
        return false;
    const bool matrix = tensor->rank == 2;
    const uint64_t last0 = (uint64_t)tensor->shape[0] - 1, step0 = (uint64_t)tensor->stride[0];
    const uint64_t last1 = matrix ? (uint64_t)tensor->shape[1] - 1 : 0,
                   step1 = matrix ? (uint64_t)tensor->stride[1] : 0;
    const uintptr_t address = (uintptr_t)tensor->data, element = (uintptr_t)dtype_size(tensor->dtype);
    const uintptr_t end = address + (uintptr_t)(last0 * step0 + last1 * step1 + 1) * element;
    *argument = (struct argument){tensor, name, address, end};
    return (last0 | step0 | last1 | step1) < small && address != 0 && (address & (element - 1)) == 0 &&
           end > address;
}

/* For a strided tensor; refuses a packed one. */
HOT_PATH ops_status check_argument(struct argument *argument, const ops_tensor *tensor, const char *name)
{
    return passes_at_once(argument, tensor, name) ? OPS_OK : opsi_argument_check(argument, tensor, name);
}

HOT_PATH ops_status check_numbers(struct argument *argument, const ops_tensor *tensor, const char *name)
{
    return passes_at_once(argument, tensor, name) ? OPS_OK : opsi_numbers_check(argument, tensor, name);
}

/* For memory that is no tensor. */
HOT_PATH ops_status check_bytes(struct argument *argument, const void *data, size_t size, const char *name)
{
    *argument = (struct argument){NULL, name, (uintptr_t)data, (uintptr_t)data + size};
    if (size <= LONGEST_SPAN && argument->begin <= argument->end)
        return OPS_OK;
    return opsi_fail(OPS_ERR_ARGUMENT, "%s has size %zu, which reaches outside the address space", name,
                     size);
}

static inline bool is_empty(const struct argument *argument)
{
    return argument->begin == argument->end;
}

/* The size of an axis, counted from the innermost; 1 past the rank. */
static inline int64_t size_from_end(const ops_tensor *tensor, int axis)
{
    return axis < tensor->rank ? tensor->shape[tensor->rank - 1 - axis] : 1;
}

static inline int64_t stride_from_end(const ops_tensor *tensor, int axis)
{
    return size_from_end(tensor, axis) > 1 ? tensor->stride[tensor->rank - 1 - axis] : 0;
}

HOT_PATH void set_operand(struct operand *operand, const struct argument *argument)
{
    const ops_tensor *const tensor = argument->tensor;
    *operand = (struct operand){
        .data = tensor->data,
        .name = argument->name,
        .dtype = tensor->dtype,
        .constant = tensor->flags & OPS_CONSTANT,
        .packed = tensor->layout != 0,
        .stride = {stride_from_end(tensor, COLUMN), stride_from_end(tensor, ROW)},
    };
    for (int axis = FIRST_BATCH; axis < tensor->rank; axis++)
        operand->stride[axis] = stride_from_end(tensor, axis);
}

ops_status opsi_refuse_mixture(const struct argument *first, const struct argument *second)
    __attribute__((cold));
ops_status opsi_refuse_broadcast(const struct argument *argument, const struct argument *out)
    __attribute__((cold));

/* f64 goes only with f64. */
HOT_PATH ops_status check_same_precision(const struct argument *first, const struct argument *second)
{
    return (first->tensor->dtype == OPS_F64) == (second->tensor->dtype == OPS_F64)
               ? OPS_OK
               : opsi_refuse_mixture(first, second);
}

/* Lines the argument's axes up with out's from the last, as NumPy does. */
HOT_PATH ops_status check_broadcast(const struct argument *argument, const struct argument *out)
{
    for (int axis = 0; axis < argument->tensor->rank; axis++) {
        const int64_t size = size_from_end(argument->tensor, axis);
        if (size != 1 && size != size_from_end(out->tensor, axis))
            return opsi_refuse_broadcast(argument, out);
    }
    return OPS_OK;
}

/* For messages: "[4, 64]". */
struct shape_text {
    char text[OPS_MAX_RANK * sizeof "-9223372036854775808, " + 1];
};
struct shape_text opsi_shape_text(const ops_tensor *tensor);

#endif
