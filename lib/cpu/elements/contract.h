/* Contract: the kernels that every family shares, which move elements and evaluate expressions on them.
 *
 * No kernel knows of threads, allocation or errors. Pitches and steps are in bytes. A "real" is the type
 * computed in: float or double. */
#ifndef OPS_CPU_ELEMENTS_CONTRACT_H
#define OPS_CPU_ELEMENTS_CONTRACT_H

#include "cpu/elements/view.h"

enum { CACHE_LINE = 64 };

/* How a kernel finds floating-point elements. A pair is two bf16 that are neighbours in k, in 32 bits. */
enum storage {
    STORED_REAL,
    STORED_F16,
    STORED_BF16,
    STORED_PAIRS,     /* to be widened, for a in reals */
    STORED_BOTH_PAIRS /* a is staged in pairs too, for a dot-product instruction */
};
enum { PLAIN_STORAGES = STORED_BF16 + 1 };

static inline enum storage storage_of(int32_t float_dtype)
{
    return float_dtype == OPS_F16 ? STORED_F16 : float_dtype == OPS_BF16 ? STORED_BF16 : STORED_REAL;
}

/* out = program(in...) over rows by columns. With sums, x0 is alpha * sums + beta * in[0]. */
struct patch {
    ptrdiff_t rows, columns;
    const struct program *program; /* NULL: x0 */
    const char *sums;              /* with a pitch of tile_columns */
    double alpha, beta;
    bool streaming; /* out is too large for the caches to be worth filling */
    int count;
    struct view out, in[MAX_INPUTS];
};

/* Points a patch's operands at one place in one matrix of the batch. */
static inline void aim_patch(struct patch *patch, const struct map *map, int64_t batch, int64_t row,
                             int64_t column)
{
    patch->out = view_at(view_of(map, &map->out, batch), (ptrdiff_t)row, (ptrdiff_t)column);
    for (int i = 0; i < map->count; i++) {
        const struct view in = view_of(map, &map->in[i], batch);
        patch->in[i] = in.data ? view_at(in, (ptrdiff_t)row, (ptrdiff_t)column) : in;
    }
}

/* Such a constant power is multiplied out, which is within 2 ULP. */
static inline bool is_small_power(double power)
{
    return power == 2 || power == 3 || power == 4;
}

/* Of a copy. f32's kernels widen to f64 what they hold exactly, and round f64 rightly to 16 bits or fewer. */
static inline bool takes_f64_kernels(int32_t to, int32_t from)
{
    return from == OPS_F64 ? dtype_size(to) > 2 : is_index_type(from) && (to == OPS_F64 || is_index_type(to));
}

/* Copies rows by columns of a view to rows that are `pitch` apart, in the form that a kernel wants. */
typedef void copy_kernel(char *to, ptrdiff_t pitch, const struct view *from, int rows, int columns);

/* Neither takes a type with blocks. */
struct element_kernels {
    copy_kernel *load; /* to reals, in whole vectors, so up to lanes - 1 past the end of the last row */
    void (*evaluate)(const struct patch *patch);
};

/* Converts, with one rounding. If `to` is transposed, it may read a vector past the end of `from`. */
static inline void copy_view(const struct element_kernels *kernels, const struct view *to,
                             const struct view *from, ptrdiff_t rows, ptrdiff_t columns)
{
    struct patch patch; /* too large to clear for each row */
    patch.rows = rows;
    patch.columns = columns;
    patch.program = NULL;
    patch.sums = NULL;
    patch.streaming = false;
    patch.count = 1;
    patch.out = *to;
    patch.in[0] = *from;
    kernels->evaluate(&patch);
}

#endif
