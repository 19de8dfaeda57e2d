/* The library's table of types as lists to go through, and their values as the oracle reads them. */
#ifndef OPS_KIT_TYPES_H
#define OPS_KIT_TYPES_H

#include "dispatch/core/types.h"

/* A list is a predicate, such as is_float or is_quantised. It holds the types that are built, in order. */
typedef bool type_list(int32_t dtype);
int type_count(type_list *list);
/* The index wraps around. */
ops_dtype type_at(type_list *list, int64_t index);
ops_dtype random_type(type_list *list);
/* 0 after the last. */
ops_dtype next_type(type_list *list, int32_t previous);
#define FOR_EACH_TYPE(dtype, list) for (ops_dtype dtype = 0; ((dtype) = next_type(list, dtype)) != 0;)

static inline bool is_weight_type(int32_t dtype)
{
    return is_float(dtype) || is_quantised(dtype);
}

/* The floating-point types that one call may mix. */
static inline bool is_mixable(int32_t dtype)
{
    return is_float(dtype) && dtype != OPS_F64;
}

static inline bool is_number_type(int32_t dtype)
{
    return is_float(dtype) || is_integer(dtype);
}

/* What ops_copy can quantise to. */
static inline bool is_quantisable(int32_t dtype)
{
    return is_quantised(dtype) && type_of(dtype)->writable;
}

static inline const char *dtype_name(ops_dtype dtype)
{
    return type_of(dtype)->name;
}

/* The bytes of a group, and its elements: one, or a block. */
static inline size_t dtype_bytes(ops_dtype dtype)
{
    return type_of(dtype)->bytes;
}

static inline int64_t dtype_group(ops_dtype dtype)
{
    return type_of(dtype)->block_length;
}

static inline size_t dense_bytes(ops_dtype dtype, int64_t count)
{
    return (size_t)bytes_of(dtype, count);
}

static inline ops_dtype computing_type(ops_dtype dtype)
{
    return dtype == OPS_F64 ? OPS_F64 : OPS_F32;
}

/* Half the distance from 1 to the next number of a floating-point type. */
double unit_roundoff(ops_dtype dtype);

/* Dense elements to and from double. Unlike ops_copy, these work in a build without maps. */
void decode_values(ops_dtype dtype, const void *dense, double *values, int64_t count);
/* Also leaves in `values` what they have become. The bytes are temporary. */
char *encode_values(ops_dtype dtype, double *values, int64_t count);
char *encode_integers(ops_dtype dtype, const int64_t *integers, int64_t count);
/* One of a vector of i32 or i64 on the host, which may be broadcast. */
int64_t index_in(ops_tensor vector, int64_t number);

/* Where a block has f16 numbers: its scale, and perhaps a minimum. Any bits are valid elsewhere. */
struct scales {
    int count;
    size_t offset[4];
};
struct scales scales_of(ops_dtype dtype);

#endif
