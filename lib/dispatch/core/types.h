/* The table of types. All that the code knows of a dtype is its row; the values have gaps, and no order. */
#ifndef OPS_DISPATCH_CORE_TYPES_H
#define OPS_DISPATCH_CORE_TYPES_H

#include "formats/formats.h"

#include <stdbool.h>

/* clang-format off */
#define EACH_ELEMENT_TYPE(X) \
    /* dtype    name  kind          bytes */ \
    X(OPS_F32,  f32,  KIND_FLOAT,   4) \
    X(OPS_F64,  f64,  KIND_FLOAT,   8) \
    X(OPS_F16,  f16,  KIND_FLOAT,   2) \
    X(OPS_BF16, bf16, KIND_FLOAT,   2) \
    X(OPS_I8,   i8,   KIND_INTEGER, 1) \
    X(OPS_U8,   u8,   KIND_INTEGER, 1) \
    X(OPS_I32,  i32,  KIND_INTEGER, 4) \
    X(OPS_I64,  i64,  KIND_INTEGER, 8)
/* clang-format on */

enum kind { KIND_NONE, KIND_FLOAT, KIND_INTEGER, KIND_BLOCK };
enum { READ_ONLY, WRITABLE };

#ifndef __CUDACC__ /* device code makes templates of the rows instead */
/* Elements are stored in blocks. Outside KIND_BLOCK, a block is one element. */
struct type {
    char name[8];
    uint8_t kind;
    uint8_t alignment;
    bool writable; /* it can be the output of a copy */
    uint8_t bytes;
    uint8_t words_start, words_end; /* see formats.h */
    uint16_t block_length;
};

#define ELEMENT_ROW(dtype, name, kind, bytes) [dtype] = {#name, kind, bytes, WRITABLE, bytes, 0, 0, 1},
#define BLOCK_ROW(dtype, name, length, bytes, access, bits, zero, minimum, span, words_start, words_end) \
    [dtype] = {#name, KIND_BLOCK, BLOCK_ALIGNMENT, access, bytes, words_start, words_end, length},
#define TYPE_ROWS                                                 \
    {                                                             \
        EACH_ELEMENT_TYPE(ELEMENT_ROW) EACH_BLOCK_TYPE(BLOCK_ROW) \
    }

/* Only the compiler reads this copy, so that a constant dtype's row is a constant too. */
static const struct type constant_types[] = TYPE_ROWS;
enum { DTYPE_LIMIT = sizeof constant_types / sizeof *constant_types };
__attribute__((visibility("hidden"))) extern const struct type opsi_type_table[DTYPE_LIMIT];

/* Its place in any table by dtype. A number that is no dtype has a row of zeros. */
static inline int32_t type_row(int32_t dtype)
{
    return (uint32_t)dtype < DTYPE_LIMIT ? dtype : 0;
}

static inline const struct type *type_of(int32_t dtype)
{
    return &(__builtin_constant_p(dtype) ? constant_types : opsi_type_table)[type_row(dtype)];
}

static inline bool is_type(int32_t dtype)
{
    return type_of(dtype)->kind != KIND_NONE;
}

/* Whether it is a type that configure has not left out. */
static inline bool is_built(int32_t dtype)
{
    return is_type(dtype) && IS_BUILT(dtype);
}

/* The commonest questions are answered from a constant with a bit for each dtype, which takes no load. */
#define FLOAT_BIT(dtype, name, kind, bytes) | ((kind) == KIND_FLOAT) << (dtype)
#define BLOCK_BIT(dtype, ...) | 1 << (dtype)
enum { FLOAT_TYPES = 0 EACH_ELEMENT_TYPE(FLOAT_BIT), BLOCK_TYPES = 0 EACH_BLOCK_TYPE(BLOCK_BIT) };

static inline bool is_float(int32_t dtype)
{
    return FLOAT_TYPES >> type_row(dtype) & 1;
}

static inline bool is_integer(int32_t dtype)
{
    return type_of(dtype)->kind == KIND_INTEGER;
}

static inline bool is_index_type(int32_t dtype)
{
    return dtype == OPS_I32 || dtype == OPS_I64;
}

static inline bool has_blocks(int32_t dtype)
{
    return BLOCK_TYPES >> type_row(dtype) & 1;
}

/* What a product's weights may be, besides floating-point. */
static inline bool is_quantised(int32_t dtype)
{
    return dtype == OPS_I8 || has_blocks(dtype);
}

/* The bytes of an element, or of a block. */
static inline int64_t dtype_size(int32_t dtype)
{
    return type_of(dtype)->bytes;
}

/* The blocks in a number of elements, or in a stride, that makes whole ones. Lengths are powers of two. */
static inline int64_t blocks_of(int32_t dtype, int64_t elements)
{
    return has_blocks(dtype) ? elements >> __builtin_ctz(type_of(dtype)->block_length) : elements;
}

static inline bool cuts_a_block(int32_t dtype, int64_t elements)
{
    return has_blocks(dtype) && (elements & (type_of(dtype)->block_length - 1)) != 0;
}

static inline int64_t bytes_of(int32_t dtype, int64_t elements)
{
    return blocks_of(dtype, elements) * dtype_size(dtype);
}
#endif

#endif
