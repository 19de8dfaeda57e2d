/* Tensors for cases. An array's values stay on the host; each target gets a fresh copy, between guard pages
 * where it runs on the CPU, with NaN in every byte that is not an element. All last until arrays_release. */
#ifndef OPS_KIT_ARRAY_H
#define OPS_KIT_ARRAY_H

#include "kit/target.h"
#include "kit/types.h"

/* All ones is a NaN in every floating-point type. */
enum { POISON = 0xFF };

struct shape {
    int rank;
    int64_t size[OPS_MAX_RANK];
};

#define SHAPE(...) ((struct shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

#define LIST(...) ((const double[]){__VA_ARGS__})

struct shape shape_of(const ops_tensor *tensor);
int64_t elements_of(struct shape shape);
/* Often the shape itself; otherwise with leading axes left out and others of size 1. */
struct shape random_broadcast(struct shape shape);

enum arrangement {
    DENSE,
    TRANSPOSED, /* dense, with the last two axes swapped in memory */
    SHIFTED,    /* dense, one element past an aligned address */
    PADDED,     /* rows with gaps between them */
    SCRAMBLED,  /* axes permuted, reversed and stepped at random */
    ARRANGEMENTS,
    TOKEN_MAJOR /* never at random: dense, with [heads, tokens, size] held as [tokens, heads, size] */
};

enum arrangement random_arrangement(void);

/* In a recipe. A dtype of 0 leaves the operand out. */
struct storage {
    ops_dtype dtype;
    enum arrangement arrangement;
};

/* In f64, or in any type that mixes with f32; dense half the time. */
struct storage random_storage(bool is_f64);

/* Quantised types get random codes, with scales that keep integers whole. */
enum fill {
    NANS,
    INTEGERS, /* -3 to 3: their sums are exact in any order */
    REALS     /* -1 to 1; in an integer type, up to a thousand in size */
};

struct array {
    ops_tensor view; /* on the host */
    int64_t count;
    double *values;      /* the elements in row-major order, exactly as stored */
    bool small_integers; /* it was filled with integers that even bf16 holds */
    char *memory;
    size_t size;
    char *placed; /* the latest target's copy of the memory */
};

/* Axis 0 is the last. Those beyond the rank have size 1. */
static inline int64_t array_size(const struct array *array, int axis)
{
    return axis < array->view.rank ? array->view.shape[array->view.rank - 1 - axis] : 1;
}

/* Which element of an array is broadcast to this one of a larger. */
int64_t broadcast_index(const struct array *array, const struct array *larger, int64_t index);
/* As in "3x4". The text is temporary. */
const char *shape_text(const struct array *array);

struct array *array_new(ops_dtype dtype, struct shape shape, enum arrangement arrangement, enum fill fill);
/* Rounds the values to the array's type. */
struct array *array_of(ops_dtype dtype, struct shape shape, const double *values);
/* Exact, also past 2^53, or saturated. */
struct array *array_of_integers(ops_dtype dtype, struct shape shape, enum arrangement arrangement,
                                const int64_t *integers);
struct array *array_rearranged(const struct array *array, enum arrangement arrangement);
void array_assign(struct array *array, const double *values);
/* Multiplies by a power of two: each element, or each block's scale. */
void array_scale(struct array *array, int exponent);
struct array *array_constant(ops_dtype dtype, struct shape shape, enum arrangement arrangement, double value);

/* On the host it ends at a guard page, or starts at one. */
char *memory_on(const struct target *target, size_t size, bool at_start);
/* NULL gives ops_none. */
ops_tensor array_on(struct array *array, const struct target *target);
/* What the latest copy holds now, as dense elements of the array's own type. `stray` gets the offset of a
 * byte between the elements that has changed, or -1. */
const void *array_fetch(const struct array *array, const struct target *target, int64_t *stray);

/* For the oracle: a dense f64 tensor of the values, or of their magnitudes. NULL gives ops_none. */
ops_tensor array_exact(const struct array *array);
ops_tensor array_magnitudes(const struct array *array);

/* Packs a tensor that is on the target. */
ops_tensor pack_on(ops_tensor weights, unsigned flags, const struct target *target);

#endif
