/* One tensor that a caller passed: is it sound on its own, and what operand does it become? */
#ifndef OPS_DISPATCH_ARGUMENT_H
#define OPS_DISPATCH_ARGUMENT_H

#include "dispatch/problem.h"

struct argument {
    const ops_tensor *tensor;
    const char *name;
    uintptr_t begin, end; /* the bytes that it spans; the same if it is empty */
};

/* For a strided tensor; refuses a packed one. */
ops_status opsi_argument_check(struct argument *argument, const ops_tensor *tensor, const char *name);

/* f64 goes only with f64. */
ops_status opsi_check_same_precision(const struct argument *first, const struct argument *second);

/* Lines the argument's axes up with out's from the last, as NumPy does. */
ops_status opsi_check_broadcast(const struct argument *argument, const struct argument *out);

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

static inline void set_operand(struct operand *operand, const struct argument *argument)
{
    const ops_tensor *const tensor = argument->tensor;
    *operand = (struct operand){
        .data = tensor->data,
        .name = argument->name,
        .dtype = tensor->dtype,
        .constant = tensor->flags & OPS_CONSTANT,
        .packed = tensor->layout != 0,
    };
    for (int axis = 0; axis < tensor->rank; axis++)
        operand->stride[axis] = stride_from_end(tensor, axis);
}

/* For messages: "[4, 64]" and "f32". */
struct shape_text {
    char text[OPS_MAX_RANK * sizeof "-9223372036854775808, " + 1];
};
struct shape_text opsi_shape_text(const ops_tensor *tensor);
const char *opsi_dtype_name(int32_t dtype);

#endif
