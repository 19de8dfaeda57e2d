/* Tensors for tests. An array's values stay on the host; each target gets a fresh copy, between guard pages
 * where it runs on the CPU, with NaN in every byte that is not an element. All last until arrays_release. */
#ifndef OPS_TEST_ARRAY_H
#define OPS_TEST_ARRAY_H

#include "support/harness.h"

struct shape {
    int rank;
    int64_t size[OPS_MAX_RANK];
};

#define SHAPE(...) ((struct shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

enum arrangement {
    DENSE,
    TRANSPOSED, /* dense, with the last two axes swapped in memory */
    SHIFTED,    /* dense, one element past an aligned address */
    PADDED,     /* rows with gaps between them */
    SCRAMBLED,  /* axes permuted, reversed and stepped at random */
    ARRANGEMENTS
};

/* Quantised types get random codes, with scales that keep integers whole. */
enum fill {
    NANS,
    INTEGERS, /* -3 to 3: their sums are exact in any order */
    REALS     /* -1 to 1 */
};

struct array {
    ops_tensor view; /* on the host */
    int64_t count;
    double *values; /* the elements in row-major order, exactly as stored */
    char *memory;
    size_t size;
    char *placed; /* the latest target's copy of the memory */
};

struct array *array_new(ops_dtype dtype, struct shape shape, enum arrangement arrangement, enum fill fill);
/* Rounds the values to the array's type. */
struct array *array_of(ops_dtype dtype, struct shape shape, const double *values);
struct array *array_rearranged(const struct array *array, enum arrangement arrangement);
void array_assign(struct array *array, const double *values);
/* Multiplies by a power of two: each element, or each block's scale. */
void array_scale(struct array *array, int exponent);
struct array *array_constant(ops_dtype dtype, struct shape shape, enum arrangement arrangement, double value);

ops_tensor array_on(struct array *array, const struct target *target);
/* What the latest copy holds now. Fails the test if a byte between the elements has changed. */
const double *array_result(struct array *array, const struct target *target);
/* The same, as dense elements of the array's own type. */
const void *array_bytes(struct array *array, const struct target *target);

/* For the oracle: a dense f64 tensor of the values, or of their magnitudes. NULL gives ops_none. */
ops_tensor array_exact(const struct array *array);
ops_tensor array_magnitudes(const struct array *array);

/* Packs a tensor that is on the target. */
ops_tensor pack_on(ops_tensor weights, unsigned flags, const struct target *target);

void *temporary(size_t size);
void arrays_release(void);

const char *dtype_name(ops_dtype dtype);
/* The bytes of a group, and its elements: one, or a block of 32. */
size_t dtype_bytes(ops_dtype dtype);
int64_t dtype_group(ops_dtype dtype);
/* Half the distance from 1 to the next number of the type. */
double unit_roundoff(ops_dtype dtype);

/* Each result must be within its slack (NULL: 0) of what is wanted, before one rounding to the array's type.
 * With no slack that is exact equality. */
#define CHECK_RESULT(array, target, wanted, slack) \
    check_result(__FILE__, __LINE__, array, target, wanted, slack)
bool check_result(const char *file, int line, struct array *array, const struct target *target,
                  const double *wanted, const double *slack);
#define CHECK_ALL(array, target, value) CHECK_RESULT(array, target, filled((array)->count, value), NULL)
double *filled(int64_t count, double value);

#endif
