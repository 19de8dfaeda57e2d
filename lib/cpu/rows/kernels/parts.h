/* Row kernels compute on arrays of reals, a part of a row at a time. A part that is no such array where it
 * lies passes through a buffer on the stack.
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

/* The least distance that a kernel prefetches ahead: what the memory delivers in its latency. */
enum { ROW_LEAD_BYTES = 2048 };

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

/* A row of x, for a kernel that reads it more than once. */
VECTOR_FN struct view hold_row(const struct patch *patch, ptrdiff_t row, real held[HELD_ROW])
{
    const struct view x = view_at(patch->in[ROW_X], row, 0);
    return patch->columns <= HELD_ROW ? row_of_reals(read_part(&x, 0, (int)patch->columns, held)) : x;
}

/* The passes over a row would leave the memory idle, so they prefetch a later row of x. */
struct later_row {
    uintptr_t start, step;
};

VECTOR_FN ptrdiff_t lead_in_bytes(const struct patch *patch)
{
    const ptrdiff_t step = patch->in[ROW_X].row_step;
    return step > 0 && step < ROW_LEAD_BYTES
               ? step << (__builtin_clz((unsigned)step) - __builtin_clz(ROW_LEAD_BYTES))
               : step;
}

VECTOR_FN struct later_row later_row(const struct patch *patch, ptrdiff_t row, ptrdiff_t at)
{
    const struct view x = view_at(patch->in[ROW_X], row, at);
    return (struct later_row){(uintptr_t)x.data + (uintptr_t)lead_in_bytes(patch), (uintptr_t)x.column_step};
}

VECTOR_FN void prefetch_later(struct later_row later, ptrdiff_t at)
{
    if (LANES > 1)
        __builtin_prefetch((const void *)(later.start + (uintptr_t)at * later.step), 0, 2);
}

/* Takes the parts of a patch's output. */
struct writer {
    struct view row;
    bool streams;
    struct stream_tail tail;
};

VECTOR_FN void open_writer(struct writer *writer, const struct patch *patch)
{
    writer->streams = LANES > 1 && patch->streaming && has_real_rows(&patch->out);
    writer->tail.start = writer->tail.end = NULL;
}

/* Where to compute a part, which is then handed to write_part. */
VECTOR_FN real *place_for_part(const struct writer *writer, ptrdiff_t at, real *buffer)
{
    return has_real_rows(&writer->row) && !writer->streams ? (real *)writer->row.data + at : buffer;
}

VECTOR_FN void write_part(struct writer *writer, ptrdiff_t at, const real *from, int count)
{
    const struct view part = view_at(writer->row, 0, at);
    if (LANES > 1 && writer->streams)
        stream_row(&writer->tail, part.data, from, count);
    else if (part.data != (const char *)from)
        store(&part, from, 1, count);
}

VECTOR_FN void close_writer(struct writer *writer)
{
    if (LANES > 1 && writer->streams) {
        stream_flush(&writer->tail);
        v_stream_fence();
    }
}

#endif
