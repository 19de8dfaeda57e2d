/* Runs a program over a patch, a chunk at a time. A chunk's values are flat arrays that stay in the
 * first-level cache, so memory is crossed once, and each instruction is decoded once for hundreds of
 * elements.
 *
 * Parameters: a vocabulary. */
#include "cpu/elements/clamp.h"
#include "cpu/elements/execute.h"
#include "cpu/elements/load.h"
#include "cpu/elements/store.h"

/* Longer chunks decode less often; shorter ones keep loads and arithmetic overlapped. Without vectors, the
 * stack of a microcontroller is the limit. */
enum { CHUNK_VECTORS = (LANES == 1 ? 256 : 2048) / sizeof(vec) };
/* Out of cache, chunks are short, so that the memory serves all the operands at once. */
enum { STREAMING_VECTORS = CHUNK_VECTORS / 4, PREFETCH_BYTES = 1024 };
/* Stack for a chunk's arrays. A program with more of them gets chunks of half the length. */
enum { USUAL_ARRAYS = 8, ARRAY_VECTORS = USUAL_ARRAYS * (CHUNK_VECTORS + 1) };

struct chunk {
    ptrdiff_t row, column;
    int rows, columns;
};

/* Where a program's values are. Each input that it reads and each temporary has an array. */
struct frame {
    struct stream_tail tail;
    unsigned inputs, fetched_ahead;
    unsigned kept; /* inputs whose values are those of the chunk before */
    int capacity;  /* of an array, in reals, not counting a vector of slack */
    real *array[FIRST_CONSTANT];
    const real *value[FIRST_CONSTANT]; /* the array, or the caller's memory if that already is one */
};

static void lay_out(struct frame *frame, const struct patch *patch, vec *arrays)
{
    const struct program *const program = patch->program;
    frame->inputs = (program ? program->inputs : 1U) | (patch->sums ? 1U : 0U);
    const unsigned used = frame->inputs | ((1U << (program ? program->temporaries : 0)) - 1)
                                              << FIRST_TEMPORARY;
    const int length = __builtin_popcount(used) <= USUAL_ARRAYS ? CHUNK_VECTORS : CHUNK_VECTORS / 2;
    const bool streams = LANES > 1 && patch->streaming && patch->count > 0 && has_real_rows(&patch->in[0]) &&
                         has_real_rows(&patch->out);
    frame->fetched_ahead = streams ? frame->inputs : 0;
    frame->capacity = (streams ? STREAMING_VECTORS : length) * LANES;
    frame->kept = patch->sums ? 1U : 0U;
    frame->tail.start = frame->tail.end = NULL;
    for (unsigned left = used; left != 0; left &= left - 1, arrays += length + 1)
        frame->value[__builtin_ctz(left)] = frame->array[__builtin_ctz(left)] = (real *)arrays;
}

/* The chunk's part of a view, as a single row if it has no gaps. */
static inline struct view part_of(const struct view *view, struct chunk *chunk)
{
    if (view->row_step == view->column_step * chunk->columns) {
        chunk->columns *= chunk->rows;
        chunk->rows = 1;
    }
    return view_at(*view, chunk->row, chunk->column);
}

static inline bool is_array(const struct view *part, const struct chunk *chunk)
{
    return chunk->rows == 1 && has_real_rows(part);
}

static const real *fetch(const struct view *input, struct chunk chunk, real *array)
{
    const struct view part = part_of(input, &chunk);
    if (is_array(&part, &chunk) && chunk.columns % LANES == 0)
        return (const real *)part.data;
    load((char *)array, chunk.columns * REAL_SIZE, &part, chunk.rows, chunk.columns);
    return array;
}

VECTOR_FN void scale_vector(char *to, vec alpha, const real *sums, vec beta, const char *addend, int count)
{
    vec x = alpha * v_load(sums);
    if (addend) {
        const vec term = load_as(STORED_REAL, addend, count);
#ifdef SCALAR
        x = beta == 1 ? x + term : v_fma(beta, term, x); /* the same bits, without a call to libm */
#else
        x = v_fma(beta, term, x);
#endif
    }
    store_as(STORED_REAL, to, x, count);
}

/* to = alpha * sums + beta * addend, where to and the addend are rows of reals and may be the same. A column
 * of vectors at a time, which keeps every decision out of the inner loop. */
VECTOR_FN void scale_and_add(const struct patch *patch, const real *sums, const struct view *to,
                             const struct view *addend, int rows, int columns)
{
    const vec alpha = v_set((real)patch->alpha), beta = v_set((real)patch->beta);
    const ptrdiff_t out_step = to->row_step, term_step = addend->row_step;
    for (ptrdiff_t at = 0; at < columns; at += LANES) {
        const int count = smaller(LANES, columns - (int)at);
        char *const out = to->data + at * REAL_SIZE;
        const char *const term = addend->data ? addend->data + at * REAL_SIZE : NULL;
        if (term && count == LANES)
            for (ptrdiff_t i = 0; i < rows; i++)
                scale_vector(out + i * out_step, alpha, sums + i * TILE_COLUMNS + at, beta,
                             term + i * term_step, LANES);
        else
            for (ptrdiff_t i = 0; i < rows; i++)
                scale_vector(out + i * out_step, alpha, sums + i * TILE_COLUMNS + at, beta,
                             term ? term + i * term_step : NULL, count);
    }
}

static void fetch_product(const struct patch *patch, const struct chunk *chunk, real *array)
{
    const struct view to = {(char *)array, REAL_DTYPE, chunk->columns * REAL_SIZE, REAL_SIZE};
    struct view addend = patch->in[0];
    if (addend.data)
        addend = view_at(addend, chunk->row, chunk->column);
    if (addend.data && !has_real_rows(&addend)) {
        load(to.data, to.row_step, &addend, chunk->rows, chunk->columns);
        addend = to;
    }
    scale_and_add(patch, (const real *)patch->sums + chunk->row * TILE_COLUMNS + chunk->column, &to, &addend,
                  chunk->rows, chunk->columns);
}

/* Leaves the value in `result`, or in a temporary if that is NULL; returns where it is. Out of cache, each
 * step prefetches for one input. */
static const real *run_program(const struct program *program, const struct frame *frame, real *result,
                               int count)
{
    real *to = NULL;
    unsigned left = frame->fetched_ahead;
    for (int step = 0; step < program->length; step++, left &= left - 1) {
        const struct instruction *const instruction = &program->code[step];
        struct source source[3];
        vec constant[3];
        UNROLL
        for (int i = 0; i < 3; i++) {
            const int slot = instruction->source[i];
            if (slot < FIRST_CONSTANT) {
                source[i] = (struct source){frame->value[slot], -1};
            } else {
                constant[i] = v_set((real)program->constant[slot - FIRST_CONSTANT]);
                source[i] = (struct source){(const real *)&constant[i], 0};
            }
        }
        to = result && step + 1 == program->length ? result : frame->array[instruction->target];
        const int input = left ? __builtin_ctz(left) : 0;
        const bool in_place = left && frame->value[input] != frame->array[input];
        execute(instruction->opcode, to, source, count,
                in_place ? (uintptr_t)frame->value[input] + PREFETCH_BYTES : (uintptr_t)to);
    }
    return to;
}

static void evaluate_chunk(const struct patch *patch, struct frame *frame, struct chunk chunk)
{
    if (patch->sums)
        fetch_product(patch, &chunk, frame->array[0]);
    for (unsigned left = frame->inputs & ~frame->kept; left != 0; left &= left - 1) {
        const int input = __builtin_ctz(left);
        frame->value[input] = fetch(&patch->in[input], chunk, frame->array[input]);
    }
    const struct view out = part_of(&patch->out, &chunk);
    const int count = chunk.rows * chunk.columns;
    const bool flat = is_array(&out, &chunk);
    const bool direct = flat && count % LANES == 0 && !patch->streaming && patch->program;
    const real *const value =
        patch->program ? run_program(patch->program, frame, direct ? (real *)out.data : NULL, count)
                       : frame->value[0];
    if (flat && patch->streaming)
        stream_row(&frame->tail, out.data, value, count);
    else if (!direct)
        store(&out, value, chunk.rows, chunk.columns);
}

static bool has_transposed_operand(const struct patch *patch)
{
    for (int i = 0; i < patch->count; i++)
        if (is_transposed(&patch->in[i]))
            return true;
    return is_transposed(&patch->out);
}

/* The inputs that are one row, over and over. */
static unsigned broadcast_rows(const struct patch *patch)
{
    unsigned inputs = 0;
    for (int i = 0; i < patch->count; i++)
        inputs |= (unsigned)(patch->in[i].row_step == 0) << i;
    return inputs;
}

__attribute__((noinline)) static void evaluate_in_chunks(const struct patch *patch)
{
    vec arrays[ARRAY_VECTORS];
    struct frame frame;
    lay_out(&frame, patch, arrays);
    const int side = patch->rows > 1 && has_transposed_operand(patch) ? (int)least(patch->rows, LANES) : 1;
    const int width = (int)least(patch->columns, greatest(LANES, frame.capacity / side & -LANES));
    const int height =
        frame.capacity / width < LANES ? frame.capacity / width : frame.capacity / width & -LANES;
    for (ptrdiff_t row = 0; row < patch->rows; row += height)
        for (ptrdiff_t column = 0; column < patch->columns; column += width) {
            const struct chunk chunk = {
                row, column, (int)(patch->rows - row < height ? patch->rows - row : height),
                (int)(patch->columns - column < width ? patch->columns - column : width)};
            evaluate_chunk(patch, &frame, chunk);
            if (row == 0 && width == patch->columns && height < patch->rows)
                frame.kept |= broadcast_rows(patch);
        }
    if (patch->streaming) {
        stream_flush(&frame.tail);
        v_stream_fence();
    }
}

/* The end of most products needs no arrays. */
static void evaluate(const struct patch *patch)
{
    if (patch->sums && !patch->program && has_real_rows(&patch->out) &&
        (!patch->in[0].data || has_real_rows(&patch->in[0])))
        scale_and_add(patch, (const real *)patch->sums, &patch->out, &patch->in[0], (int)patch->rows,
                      (int)patch->columns);
    else if (ends_in_clamp(patch))
        clamp_sums(patch);
    else if (!patch->program && needs_integers(patch->out.dtype, patch->in[0].dtype, REAL_SIZE))
        copy_integers(patch);
    else
        evaluate_in_chunks(patch);
}
