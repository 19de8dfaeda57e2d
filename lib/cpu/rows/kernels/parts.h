/* Row kernels compute on arrays, a part of a row at a time. A part that is no array where it lies passes
 * through a buffer of reals on the stack.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#ifndef OPS_CPU_ROWS_KERNELS_PARTS_H
#define OPS_CPU_ROWS_KERNELS_PARTS_H

#include "cpu/rows/kernels/contract.h"
#include "dispatch/core/order.h"

/* In reals. A row up to HELD_ROW is converted only once. Without vectors, the stack of a microcontroller is
 * the limit. */
enum {
    PART = (LANES == 1 ? 256 : 2048) / sizeof(real),
    HELD_ROW = (LANES == 1 ? 1024 : 16384) / sizeof(real)
};
_Static_assert(PART % SUM_LANES == 0 && SUM_RUN % PART == 0, "a part starts at lane 0 and never cuts a run");

/* Distances to prefetch ahead. The least is what the memory delivers in its latency. From the second on, what
 * is fetched would crowd the row at work out of the first-level cache. */
enum { NEAR_LEAD_BYTES = 4096, FAR_LEAD_BYTES = 8192 };

/* Runs a statement for each vector of an array, which starts at element `at` and has `lanes` of them. The
 * second copy is for the end, so that in the first, `lanes` is a constant. */
#define EACH_VECTOR(count, statement)                                     \
    do {                                                                  \
        ptrdiff_t at = 0;                                                 \
        for (const int lanes = LANES; at + LANES <= (count); at += LANES) \
            statement;                                                    \
        const int lanes = (int)((count)-at);                              \
        if (LANES > 1 && lanes > 0)                                       \
            statement;                                                    \
    } while (0)

/* The storage that some arrays share, or MIXED if each must be asked for its own. */
enum { MIXED = PLAIN_STORAGES };

/* Without vectors, and in f64, arrays are always of reals. */
enum { HAS_HALF_ARRAYS = LANES > 1 && REAL_BITS == 32 };

#define EACH_WHOLE_VECTOR(storage, count, statement)                                     \
    for (const int known = (storage), lanes = LANES; at + LANES <= (count); at += LANES) \
    statement

/* The same for a statement on arrays. It gets a loop for each storage that they may share, as the constant
 * `known`. Mixed arrays, and a last part of a vector, share one more. */
#define EACH_STORED_VECTOR(shared, count, statement)                            \
    do {                                                                        \
        ptrdiff_t at = 0;                                                       \
        if (!HAS_HALF_ARRAYS || (shared) == STORED_REAL)                        \
            EACH_WHOLE_VECTOR(STORED_REAL, count, statement);                   \
        else if ((shared) == STORED_F16)                                        \
            EACH_WHOLE_VECTOR(STORED_F16, count, statement);                    \
        else if ((shared) == STORED_BF16)                                       \
            EACH_WHOLE_VECTOR(STORED_BF16, count, statement);                   \
        for (; HAS_HALF_ARRAYS && at < (count); at += LANES) {                  \
            const int known = MIXED, lanes = smaller(LANES, (int)((count)-at)); \
            statement;                                                          \
        }                                                                       \
    } while (0)

VECTOR_FN vec load_reals(const real *from, int lanes)
{
    return load_as(STORED_REAL, (const char *)from, lanes);
}

VECTOR_FN void store_reals(real *to, vec x, int lanes)
{
    store_as(STORED_REAL, (char *)to, x, lanes);
}

/* Fusing may take a call to libm in portable C, so there it is left to OPS_REPRODUCIBLE. */
VECTOR_FN vec multiply_add_if(bool fused, vec a, vec b, vec c)
{
    return fused ? v_fma(a, b, c) : v_multiply_add(a, b, c);
}

static inline bool must_fuse(const struct rows *rows)
{
    return LANES > 1 || (rows->map.flags & OPS_REPRODUCIBLE);
}

static inline struct view row_of_reals(const real *array)
{
    return (struct view){(char *)array, REAL_DTYPE, 0, REAL_SIZE};
}

static inline int part_length(ptrdiff_t length, ptrdiff_t at)
{
    return length - at < PART ? (int)(length - at) : PART;
}

VECTOR_FN const real *read_part(const struct view *row, ptrdiff_t at, int count, real *buffer)
{
    if (has_real_rows(row))
        return (const real *)row->data + at;
    const struct view part = view_at(*row, 0, at);
    load((char *)buffer, 0, &part, 1, count);
    return buffer;
}

/* Elements that vectors reach where they are. */
struct array {
    char *data;
    ptrdiff_t step; /* 0 for a single vector that stands for all */
    enum storage storage;
    bool streams;
};

VECTOR_FN struct array array_of_reals(const real *data)
{
    return (struct array){(char *)data, REAL_SIZE, STORED_REAL, false};
}

VECTOR_FN int shared_storage(int storage, struct array array)
{
    return storage == (int)array.storage ? storage : MIXED;
}

VECTOR_FN enum storage storage_if(int known, struct array array)
{
    return !HAS_HALF_ARRAYS ? STORED_REAL : known == MIXED ? array.storage : (enum storage)known;
}

VECTOR_FN vec array_get(int known, struct array array, ptrdiff_t at, int lanes)
{
    return load_as(storage_if(known, array), array.data + at * array.step, lanes);
}

VECTOR_FN void array_put(int known, struct array array, ptrdiff_t at, vec x, int lanes)
{
    if (BYPASSES_CACHES && array.streams && lanes == LANES)
        stream_as(storage_if(known, array), array.data + at * array.step, x);
    else
        store_as(storage_if(known, array), array.data + at * array.step, x, lanes);
}

/* For a view of floats. Without vectors, 16 bits are left to load and store, which keeps the code small. */
VECTOR_FN bool rows_are_arrays(const struct view *view)
{
    return has_real_rows(view) || (HAS_HALF_ARRAYS && view->column_step == 2);
}

VECTOR_FN struct array array_in_place(const struct view *row, ptrdiff_t at)
{
    return (struct array){view_at(*row, 0, at).data, row->column_step, storage_of(row->dtype), false};
}

/* As read_part, for what is read once. */
VECTOR_FN struct array read_array(const struct view *row, ptrdiff_t at, int count, real *buffer)
{
    return rows_are_arrays(row) ? array_in_place(row, at) : array_of_reals(read_part(row, at, count, buffer));
}

/* The passes over a short row each wait for the sum of the one before. So kernels take a group of such rows
 * through each pass, and the processor overlaps them. */
enum { MOST_GROUPED = LANES == 1 ? 1 : 8, GROUP_REALS = 2 * PART };

struct row_group {
    int count;
    struct view x[MOST_GROUPED];
    real *held[MOST_GROUPED]; /* room for the whole row, where x is too unless it was reals; else NULL */
};

/* Takes as many rows as fit, from `first` on. */
static void open_group(struct row_group *group, const struct patch *patch, ptrdiff_t first,
                       real held[HELD_ROW])
{
    const ptrdiff_t length = patch->columns, pitch = (ptrdiff_t)round_up(length, LANES);
    int count = 0;
    do {
        const struct view x = view_at(patch->in[ROW_X], first + count, 0);
        real *const room = group->held[count] = length <= HELD_ROW ? held + count * pitch : NULL;
        group->x[count++] = room ? row_of_reals(read_part(&x, 0, (int)length, room)) : x;
    } while (count < MOST_GROUPED && first + count < patch->rows && (count + 1) * pitch <= GROUP_REALS);
    group->count = count;
}

/* The passes over a row would leave the memory idle, so they prefetch a later row of x. */
struct later_row {
    uintptr_t start, row_step, step;
    bool is_near;
};

/* For row 0 of a patch. */
static inline struct later_row later_rows(const struct patch *patch, ptrdiff_t least_lead)
{
    const struct view *const x = &patch->in[ROW_X];
    ptrdiff_t lead = x->row_step;
    while (LANES > 1 && lead > 0 && lead < least_lead)
        lead *= 2;
    return (struct later_row){(uintptr_t)x->data + (uintptr_t)lead, (uintptr_t)x->row_step,
                              (uintptr_t)x->column_step, lead < FAR_LEAD_BYTES};
}

VECTOR_FN struct later_row later_at(struct later_row later, ptrdiff_t row, ptrdiff_t at)
{
    later.start += (uintptr_t)row * later.row_step + (uintptr_t)at * later.step;
    return later;
}

VECTOR_FN void prefetch_later(struct later_row later, ptrdiff_t at)
{
    const void *const address = (const void *)later_at(later, 0, at).start;
    if (LANES > 1 && later.is_near)
        __builtin_prefetch(address, 0, 3);
    else if (LANES > 1)
        __builtin_prefetch(address, 0, 2);
}

/* Takes the parts of a patch's output. To stream, they must fill whole cache lines, or else be reals, which
 * stream_row can realign. */
struct writer {
    struct view row;
    bool direct, streams;
    struct stream_tail tail;
};

/* Parts also start at multiples of `cut` elements. */
static inline void open_writer(struct writer *writer, const struct patch *patch, bool streaming,
                               ptrdiff_t cut)
{
    const struct view *const out = &patch->out;
    const uintptr_t edges = (uintptr_t)out->data | (uintptr_t)out->row_step |
                            (uintptr_t)(patch->columns * out->column_step) |
                            (uintptr_t)(cut * out->column_step);
    const bool in_lines = edges % CACHE_LINE == 0;
    writer->streams = BYPASSES_CACHES && streaming && (in_lines ? rows_are_arrays(out) : has_real_rows(out));
    writer->direct = rows_are_arrays(out) && (in_lines || !writer->streams);
    writer->tail.start = writer->tail.end = NULL;
}

/* Where to compute a part, which is then handed to write_part. */
VECTOR_FN struct array place_for_part(const struct writer *writer, ptrdiff_t at, real *buffer)
{
    if (!writer->direct)
        return array_of_reals(buffer);
    struct array array = array_in_place(&writer->row, at);
    array.streams = writer->streams;
    return array;
}

VECTOR_FN void write_part(struct writer *writer, ptrdiff_t at, struct array from, int count)
{
    if (writer->direct)
        return;
    const struct view part = view_at(writer->row, 0, at);
    if (BYPASSES_CACHES && writer->streams)
        stream_row(&writer->tail, part.data, (const real *)from.data, count);
    else
        store(&part, (const real *)from.data, 1, count);
}

VECTOR_FN void close_writer(struct writer *writer)
{
    if (BYPASSES_CACHES && writer->streams) {
        stream_flush(&writer->tail);
        v_stream_fence();
    }
}

#endif
