/* Tiles of quantised activations against a panel of codes, with the integer sums of a few rows in registers.
 * This suits instruction sets that can load four bytes straight into every lane.
 *
 * Parameters: a vocabulary for f32, with vectors. */
#include "cpu/product/kernels/activations.h"
#include "cpu/product/kernels/code_panel.h"
#include "cpu/product/kernels/strip.h"

#ifdef HAS_BYTE_DOT
enum { INTEGER_ROWS = TILE_ROWS };
#else
enum { INTEGER_ROWS = 4 }; /* a dot product in several instructions needs registers of its own */
#endif

/* These kernels prefetch once for each word of codes. */
#define TUNED_STEP(bits) (32 / (bits))

/* One quad of the staged rows against the codes of a tile's vectors. */
VECTOR_FN void multiply_quad(int rows, int bits, vints dot[TILE_ROWS][TILE_VECTORS], const char *a,
                             ptrdiff_t quad, const vbits codes[TILE_VECTORS])
{
    UNROLL
    for (int i = 0; i < rows; i++) {
        const vbits four = i_repeat(staged_activations(a, i)->code + 4 * quad);
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            dot[i][j] = dot_codes(bits, codes[j], four, dot[i][j]);
    }
}

/* ---- The tuned types ---- */

VECTOR_FN vbits offset_of(struct coding coding, const struct activations *row)
{
    return i_repeat(coding.bits == 4 ? &row->nibble_offset : &row->byte_offset);
}

VECTOR_FN void integer_tile_step(int rows, struct coding coding, vints dot[TILE_ROWS][TILE_VECTORS],
                                 const char *a, const struct cursor *cursor, int word, int half)
{
    vbits codes[TILE_VECTORS];
    UNROLL
    for (int j = 0; j < TILE_VECTORS; j++)
        codes[j] = codes_of(coding, cursor_word(cursor, word, j), half);
    multiply_quad(rows, coding.bits, dot, a, GROUP_QUADS / 2 * half + word, codes);
}

/* The registers hold a group's integers, so the sums in f32 stay in memory. A branch between the integers'
 * loop and this makes GCC spill them all. */
VECTOR_FN void integer_tile_scale(int rows, struct coding coding, vints dot[TILE_ROWS][TILE_VECTORS],
                                  const char *a, const struct cursor *cursor, real *sums)
{
    UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) {
        const vec scale = cursor_scale(coding, cursor, (int)j);
        UNROLL
        for (ptrdiff_t i = 0; i < rows; i++) {
            real *const sum = sums + i * TILE_COLUMNS + j * LANES;
            const struct activations *const row = staged_activations(a, i);
            const vec whole = v_from_integers(dot_end(coding.bits, offset_of(coding, row), dot[i][j]));
            v_store(sum, v_multiply_add(whole * scale, v_set(row->scale), v_load(sum)));
        }
    }
}

/* Whether the registers have room for words of nibbles, from their low halves to their high ones. */
VECTOR_FN bool keeps_words(int rows)
{
    return TILE_VECTORS > 2 || rows <= 4;
}

VECTOR_FN void integer_tile_body(int rows, struct coding coding, struct tile *tile)
{
    struct prefetch_range range = borrow_range(tile, tile->depth / TUNED_STEP(coding.bits));
    struct cursor cursor = cursor_of(coding, tile->b, tile->b_pitch);
    const char *a = tile->a;
    uintptr_t ahead = (uintptr_t)tile->b + (uintptr_t)tile->lead;
    for (int left = tile->depth; left > 0; left -= GROUP, a += sizeof(struct activations)) {
        if (coding.scale_bytes != 0)
            prefetch_step(&range);
        vints dot[TILE_ROWS][TILE_VECTORS];
        UNROLL
        for (int i = 0; i < rows; i++)
            UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            dot[i][j] = dot_start(coding.bits, offset_of(coding, staged_activations(a, i)));
        const int words = coding.bits == 4 ? GROUP_QUADS / 2 : smaller(GROUP_QUADS, (left + 3) / 4);
        int word = 0;
        do {
            prefetch_step(&range);
            if (rows == 1 && tile->lead)
                prefetch_lead(ahead, (int)group_bytes(coding), (unsigned)word, coding.bits);
            integer_tile_step(rows, coding, dot, a, &cursor, word, 0);
            if (coding.bits == 4 && keeps_words(rows))
                integer_tile_step(rows, coding, dot, a, &cursor, word, 1);
        } while (++word < words);
        for (word = 0; coding.bits == 4 && !keeps_words(rows) && word < words; word++)
            integer_tile_step(rows, coding, dot, a, &cursor, word, 1);
        integer_tile_scale(rows, coding, dot, a, &cursor, (real *)tile->sums);
        cursor_advance(&cursor);
        ahead += (uintptr_t)group_bytes(coding) * TILE_COLUMNS;
    }
    return_range(tile, &range);
}

VECTOR_FN void integer_tile(struct coding coding, struct tile *tile)
{
    start_sums(tile->rows, tile);
    WITH_HEIGHT(tile->rows, INTEGER_ROWS, integer_tile_body, coding, tile);
}

/* ---- Strips ---- */

VECTOR_FN void multiply_span(int rows, struct format format, const struct strip *strip, int span,
                             const char *a, real *sums)
{
    const int quads = format.spans == 1 ? GROUP_QUADS : GROUP_QUADS / 2;
    vints dot[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int i = 0; i < rows; i++) {
        const int32_t sum = span_sum(staged_activations(a, i), format.spans, span);
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            dot[i][j] = dot_start(format.bits, span_offset(format, sum));
    }
    ptrdiff_t quad = span * quads;
    do {
        vbits codes[TILE_VECTORS];
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            codes[j] = for_dot(format.bits, strip->codes[quad][j]);
        multiply_quad(rows, format.bits, dot, a, quad, codes);
    } while (++quad < (span + 1) * quads);
    UNROLL
    for (ptrdiff_t i = 0; i < rows; i++)
        UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++)
        add_span(format, sums + i * TILE_COLUMNS + j * LANES, dot[i][j], strip->scale[span][j],
                 strip->minimum[span][j], staged_activations(a, i), span);
}

/* Single rows wait for their chains, so as few are left over as the three heights allow. */
VECTOR_FN int strip_height(int left)
{
    return left < 4 ? 1 : left < INTEGER_ROWS || left / 2 == 4 ? 4 : INTEGER_ROWS;
}

/* `bits` and `has_minimum` are constants that suit the tile's format. */
VECTOR_FN void integer_strips(uint8_t bits, bool has_minimum, struct tile *tile)
{
    const struct strip_decoder *const decoder = tile->decoder;
    struct format format = *decoder->format;
    format.bits = bits;
    format.has_minimum = has_minimum;
    struct strip strip;
    struct groups groups = groups_of(tile->b, tile->b_pitch);
    struct prefetch_range range = borrow_range(tile, tile->depth / STRIP_STEP(GROUP / format.spans));
    start_sums(tile->rows, tile);
    for (ptrdiff_t group = 0; group < tile->depth / GROUP; group++, next_group(&groups, &format)) {
        for (int step = 0; step < 4 * format.spans; step++)
            prefetch_step(&range);
        decoder->decode(&strip, &groups);
        for (ptrdiff_t row = 0, rows; row < tile->rows; row += rows) {
            const char *const a = (const char *)activations_at(tile->a, tile->a_pitch, row, group);
            real *const sums = (real *)tile->sums + row * TILE_COLUMNS;
            rows = strip_height(tile->rows - (int)row);
            for (int span = 0; span < format.spans; span++)
                if (rows == 1)
                    multiply_span(1, format, &strip, span, a, sums);
                else if (INTEGER_ROWS == 4 || __builtin_expect(rows == INTEGER_ROWS, 1))
                    multiply_span(INTEGER_ROWS, format, &strip, span, a, sums);
                else
                    multiply_span(4, format, &strip, span, a, sums);
        }
    }
    return_range(tile, &range);
}

/* Only a set with half sums gains by knowing that codes are nibbles. */
static void integer_on_strips(struct tile *tile)
{
    const struct format *const format = tile->decoder->format;
    if (format->bits == 8)
        integer_strips(8, false, tile);
    else if (!format->has_minimum)
        integer_strips(7, false, tile);
    else if (in_half_sums(format->bits))
        integer_strips(4, true, tile);
    else
        integer_strips(7, true, tile);
}
