/* Products of quantised weights and activations that are quantised to match. Each block of 32 is summed
 * exactly, in 32-bit integers, and then scaled and added in f32. */
#include "cpu/product/kernels/dot.h"
#include "cpu/product/kernels/quads.h"

#ifdef HAS_BYTE_DOT
enum { INTEGER_ROWS = TILE_ROWS };
#else
enum { INTEGER_ROWS = 4 }; /* a dot product in several instructions needs registers of its own */
#endif

/* A staged row of a is an array of these. */
struct activations {
    int8_t code[BLOCK_WEIGHTS]; /* -127 to 127 */
    real scale;
    int32_t offset;         /* cancels the bias of the weights' codes */
    int32_t lane_offset[4]; /* the same, for a sum that is spread over four lanes */
};

/* Four bytes, in every lane. */
VECTOR_FN vbits i_repeat(const void *from)
{
    real word;
    memcpy(&word, from, sizeof word);
    return v_bits(v_set(word));
}

VECTOR_FN const struct activations *activations_at(const char *a, ptrdiff_t pitch, ptrdiff_t row,
                                                   ptrdiff_t block)
{
    return (const struct activations *)(a + row * pitch) + block;
}

/* The operand of a dot instruction. Of nibbles, the half that goes with this half of the block. */
VECTOR_FN vbits codes_of(bool nibbles, vbits stored, int half)
{
    return nibbles ? stored >> 4 * half & 0x0F0F0F0FU : stored ^ BYTE_BIAS * 0x01010101U;
}

VECTOR_FN vints dot_codes(bool nibbles, vbits codes, vbits a, vints sum)
{
    return nibbles ? i_dot_nibbles(codes, a, sum) : i_dot_bytes(codes, a, sum);
}

/* A block's sum takes its offset at the start, or at the end if it is in halves until then. */
VECTOR_FN vints dot_start(bool nibbles, vbits offset)
{
#ifdef HAS_HALF_SUMS
    if (nibbles)
        return (vints){0};
#endif
    return nibbles || BYTE_BIAS != 0 ? (vints)offset : (vints){0};
}

VECTOR_FN vints dot_end(bool nibbles, vbits offset, vints sum)
{
#ifdef HAS_HALF_SUMS
    if (nibbles)
        sum = i_add_halves(sum) + (vints)offset;
#endif
    (void)nibbles, (void)offset;
    return sum;
}

/* `to` may overlap x. */
VECTOR_FN void quantise_block(struct activations *to, const real *x)
{
    vec value[BLOCK_WEIGHTS / LANES];
    vbits size = {0}; /* by its bits, NaN is larger than any number */
    UNROLL
    for (ptrdiff_t i = 0; i < BLOCK_WEIGHTS / LANES; i++) {
        value[i] = v_load(x + i * LANES);
        size = i_max(size, v_bits(v_abs(value[i])));
    }
    const uint32_t largest = i_largest(size);
    const real divisor = largest == 0 ? 1 : float_from_bits(largest);
    UNROLL
    for (ptrdiff_t i = 0; i < BLOCK_WEIGHTS / LANES; i++)
        i_store_bytes(to->code + i * LANES,
                      v_bits(value[i] / v_set(divisor) * v_set(127) + v_set(0x1.8p23F)));
    to->scale = isfinite(divisor) ? divisor / 127 : NAN;
}

/* The offset is what weights of zero would sum to, negated. */
VECTOR_FN void set_offsets(bool nibbles, struct activations *block)
{
    const vbits none = {0}, zeros = none + (nibbles ? 8 : BYTE_BIAS) * 0x01010101U;
    vints sum = dot_codes(nibbles, zeros, i_repeat_quarter(block->code), (vints)none);
    sum = -dot_end(nibbles, none, dot_codes(nibbles, zeros, i_repeat_quarter(block->code + 16), sum));
    const int32_t offset = sum[0] + sum[1] + sum[2] + sum[3];
    memcpy(&block->offset, &offset, sizeof offset);
    memcpy(block->lane_offset, &sum, sizeof block->lane_offset);
}

/* In two passes, because loads would wait for the narrower stores just before them. */
static void quantise_rows(char *rows, ptrdiff_t pitch, int count, int depth, int32_t weights)
{
    const ptrdiff_t blocks = (depth + BLOCK_WEIGHTS - 1) / BLOCK_WEIGHTS;
    for (; count > 0; count--, rows += pitch) {
        if (depth % BLOCK_WEIGHTS != 0)
            memset(rows + depth * REAL_SIZE, 0, (size_t)(blocks * BLOCK_WEIGHTS - depth) * sizeof(real));
        for (ptrdiff_t block = 0; block < blocks; block++)
            quantise_block((struct activations *)rows + block, (const real *)rows + block * BLOCK_WEIGHTS);
        for (ptrdiff_t block = 0; block < blocks; block++)
            set_offsets(weights == OPS_Q4_0, (struct activations *)rows + block);
    }
}

VECTOR_FN void integer_tile_step(int rows, bool nibbles, vints dot[TILE_ROWS][TILE_VECTORS], const char *a,
                                 const struct quads *quads, int word, int half)
{
    vbits codes[TILE_VECTORS];
    UNROLL
    for (int j = 0; j < TILE_VECTORS; j++)
        codes[j] = codes_of(nibbles, quads_word(quads, word, j), half);
    UNROLL
    for (int i = 0; i < rows; i++) {
        const vbits four =
            i_repeat(activations_at(a, STAGED_PITCH * REAL_SIZE, i, 0)->code + 16 * half + 4 * word);
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            dot[i][j] = dot_codes(nibbles, codes[j], four, dot[i][j]);
    }
}

/* The registers hold a block's integers, so the sums in f32 stay in memory. A branch between the integers'
 * loop and this makes GCC spill them all. */
VECTOR_FN void integer_tile_scale(int rows, bool nibbles, vints dot[TILE_ROWS][TILE_VECTORS], const char *a,
                                  const struct quads *quads, real *sums)
{
    UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) {
        const vec scale = quads_scale(quads, (int)j);
        UNROLL
        for (ptrdiff_t i = 0; i < rows; i++) {
            real *const sum = sums + i * TILE_COLUMNS + j * LANES;
            const struct activations *const row = activations_at(a, STAGED_PITCH * REAL_SIZE, i, 0);
            const vec whole = v_from_integers(dot_end(nibbles, i_repeat(&row->offset), dot[i][j]));
            v_store(sum, v_multiply_add(whole * scale, v_set(row->scale), v_load(sum)));
        }
    }
}

VECTOR_FN void integer_tile_body(int rows, bool nibbles, struct tile *tile)
{
    struct ahead ahead = take_ahead(tile, tile->depth / (nibbles ? 8 : 4));
    struct quads quads = quads_of(tile->b, tile->b_pitch, tile->b_dtype);
    const char *a = tile->a;
    for (int left = tile->depth; left > 0; left -= BLOCK_WEIGHTS, a += sizeof(struct activations)) {
        if (quads.scale_step != 0)
            prefetch_step(&ahead);
        vints dot[TILE_ROWS][TILE_VECTORS];
        UNROLL
        for (int i = 0; i < rows; i++)
            UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            dot[i][j] =
                dot_start(nibbles, i_repeat(&activations_at(a, STAGED_PITCH * REAL_SIZE, i, 0)->offset));
        const int words = nibbles ? 4 : smaller(8, (left + 3) / 4);
        int word = 0;
        do {
            prefetch_step(&ahead);
            integer_tile_step(rows, nibbles, dot, a, &quads, word, 0);
            if (nibbles)
                integer_tile_step(rows, nibbles, dot, a, &quads, word, 1);
        } while (++word < words);
        integer_tile_scale(rows, nibbles, dot, a, &quads, (real *)tile->sums);
        quads_advance(&quads);
    }
    return_ahead(tile, &ahead);
}

static void integer_tile(struct tile *tile)
{
    start_sums(tile->rows, tile);
    if (tile->b_dtype == OPS_Q4_0)
        WITH_HEIGHT(tile->rows, INTEGER_ROWS, integer_tile_body, true, tile);
    else
        WITH_HEIGHT(tile->rows, INTEGER_ROWS, integer_tile_body, false, tile);
}

/* For weights where they lie, each quarter of a vector belongs to a column of its own. */
enum { DOT_VECTORS = DOT_COLUMNS / QUARTERS };

VECTOR_FN vec quarter_scales(const char *const b[QUARTERS], ptrdiff_t offset)
{
    uint64_t halves = 0;
    UNROLL
    for (int q = 0; q < QUARTERS; q++)
        halves |= (uint64_t) * (const uint16_t *)(b[q] + offset) << 16 * q;
    return v_spread_f16(halves);
}

VECTOR_FN void add_quarter_sums(real *to, const vec sum[DOT_VECTORS])
{
    real lanes[DOT_COLUMNS][4];
    UNROLL
    for (int j = 0; j < DOT_VECTORS; j++)
        v_store(lanes[j * QUARTERS], sum[j]);
    for (int j = 0; j < DOT_COLUMNS; j++)
        to[j] += (lanes[j][0] + lanes[j][1]) + (lanes[j][2] + lanes[j][3]);
}

VECTOR_FN void integer_dot_block(int rows, bool nibbles, bool scaled, vec sum[DOT_ROWS][DOT_VECTORS],
                                 const char *a, ptrdiff_t a_pitch, const char *const b[DOT_COLUMNS],
                                 ptrdiff_t offset)
{
    UNROLL
    for (int j = 0; j < DOT_VECTORS; j++, b += QUARTERS) {
        const ptrdiff_t start = offset + (scaled ? BLOCK_SCALE_BYTES : 0);
        const vbits stored = i_load_quarters(b, start);
        const vbits first = codes_of(nibbles, stored, 0);
        const vbits second = codes_of(nibbles, nibbles ? stored : i_load_quarters(b, start + 16), 1);
        const vec scale = scaled ? quarter_scales(b, offset) : v_set(1);
        UNROLL
        for (int i = 0; i < rows; i++) {
            const struct activations *const row = activations_at(a, a_pitch, i, 0);
            vints dot = dot_start(nibbles, i_repeat_quarter(row->lane_offset));
            dot = dot_codes(nibbles, first, i_repeat_quarter(row->code), dot);
            dot = dot_codes(nibbles, second, i_repeat_quarter(row->code + 16), dot);
            dot = dot_end(nibbles, i_repeat_quarter(row->lane_offset), dot);
            sum[i][j] = v_multiply_add(v_from_integers(dot) * scale, v_set(row->scale), sum[i][j]);
        }
    }
}

VECTOR_FN void integer_dot_body(int rows, bool nibbles, struct tile *callers)
{
    const struct tile tile = *callers;
    const bool scaled = nibbles || has_blocks(tile.b_dtype);
    const ptrdiff_t block_size = (ptrdiff_t)bytes_of(tile.b_dtype, BLOCK_WEIGHTS);
    struct ahead ahead = start_dot(rows, callers, BLOCK_WEIGHTS);
    for (int column = 0; column < tile.columns; column += DOT_COLUMNS) {
        const char *b[DOT_COLUMNS];
        vec sum[DOT_ROWS][DOT_VECTORS];
        dot_columns(b, &tile, column);
        UNROLL
        for (int i = 0; i < rows * DOT_VECTORS; i++)
            sum[i / DOT_VECTORS][i % DOT_VECTORS] = v_set(0);
        const char *a = tile.a;
        const ptrdiff_t end = tile.depth / BLOCK_WEIGHTS * block_size;
        for (ptrdiff_t offset = 0; offset < end; offset += block_size, a += sizeof(struct activations)) {
            prefetch_step(&ahead);
            integer_dot_block(rows, nibbles, scaled, sum, a, tile.a_pitch, b, offset);
        }
        UNROLL
        for (ptrdiff_t i = 0; i < rows; i++)
            add_quarter_sums((real *)tile.sums + i * TILE_COLUMNS + column, sum[i]);
    }
    return_ahead(callers, &ahead);
}

static void integer_dot(struct tile *tile)
{
    if (tile->b_dtype == OPS_Q4_0)
        WITH_HEIGHT(tile->rows, QUANTISED_DOT_ROWS, integer_dot_body, true, tile);
    else
        WITH_HEIGHT(tile->rows, QUANTISED_DOT_ROWS, integer_dot_body, false, tile);

    /* Only OPS_I8 can end inside a block. */
    const ptrdiff_t block = tile->depth / BLOCK_WEIGHTS, tail = tile->depth % BLOCK_WEIGHTS;
    for (ptrdiff_t i = 0; i < tile->rows && tail > 0; i++)
        for (ptrdiff_t j = 0; j < tile->columns; j++) {
            const struct activations *const row = activations_at(tile->a, tile->a_pitch, i, block);
            int32_t dot = 0;
            for (ptrdiff_t at = 0; at < tail; at++)
                dot += row->code[at] * (int8_t)tile->b[j * tile->b_pitch + block * BLOCK_WEIGHTS + at];
            ((real *)tile->sums)[i * TILE_COLUMNS + j] += (real)dot * row->scale;
        }
}

#define INTEGER_KERNELS                                                            \
    {                                                                              \
        integer_tile, integer_dot, INTEGER_ROWS, QUANTISED_DOT_ROWS, quantise_rows \
    }
