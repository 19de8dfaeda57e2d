/* Tiles of quantised activations against a panel of codes, with a group of codes held in registers while all
 * the rows go by. So the codes are decoded once, and one body serves every height. This suits instruction
 * sets that multiply by one lane of a vector.
 *
 * Parameters: a vocabulary with HOLDS_CODES. */
#include "cpu/product/kernels/activations.h"
#include "cpu/product/kernels/code_panel.h"
#include "cpu/product/kernels/strip.h"

enum { INTEGER_ROWS = STRIP_ROWS };
#define TUNED_STEP(bits) STRIP_STEP(GROUP)

enum { HALF_QUADS = GROUP_QUADS / 2 };

struct held {
    vbits codes[2][HALF_QUADS][HELD_VECTORS]; /* signed, for each half of the group */
    vec scale[2][HELD_VECTORS];               /* of each span */
};

/* Converting an integer is slow. So a sum starts from the bits of a real, its origin, whose last place is
 * worth one code, and is a real throughout. The origin times a scale is exact, so one multiply-add takes the
 * origin off and scales the rest. Both that and the sum overwrite their first terms, which are therefore kept
 * in memory: a load leaves the arithmetic units free, and a move does not. */
#define SUM_ORIGIN 0x1.8p23F
struct held_terms {
    vec origin[HELD_VECTORS], scaled_origin[2][HELD_VECTORS], minimum[2][HELD_VECTORS];
};

VECTOR_FN void hold_codes(struct held *held, int vector, int half, const vbits codes[HALF_QUADS])
{
    UNROLL
    for (int step = 0; step < HALF_QUADS; step++)
        held->codes[half][step][vector] = i_hold(codes, step);
}

VECTOR_FN void hold_scale(struct held *held, struct held_terms *terms, int span, int vector, vec scale,
                          real origin)
{
    held->scale[span][vector] = scale;
    terms->scaled_origin[span][vector] = scale * v_set(-origin);
}

VECTOR_FN void set_origin(struct held_terms *terms, real origin)
{
    UNROLL
    for (int j = 0; j < HELD_VECTORS; j++)
        terms->origin[j] = v_set(origin);
}

VECTOR_FN void dot_span(int spans, int span, const struct held *held,
                        const struct activations *const row[HELD_ROWS], vints dot[HELD_VECTORS][HELD_ROWS])
{
    UNROLL
    for (ptrdiff_t half = span; half < span + 2 / spans; half++) {
        vbits a[HELD_ROWS];
        UNROLL
        for (int i = 0; i < HELD_ROWS; i++)
            a[i] = i_repeat_quarter(row[i]->code + half * HALF_GROUP);
        UNROLL
        for (int step = 0; step < HALF_QUADS; step++)
            i_dot_held(held->codes[half][step], step, a, dot);
    }
    UNROLL
    for (int j = 0; j < HELD_VECTORS; j++)
        i_sort_sums(dot[j]);
}

/* The compiler can no longer keep what this points to in registers. */
VECTOR_FN const struct held_terms *afresh(const struct held_terms *terms)
{
    __asm__ volatile("" : "+r"(terms));
    return terms;
}

/* `spans` and `has_minimum` are constants. Where rows go in twos, an odd last one is taken twice. */
VECTOR_FN void multiply_held(int spans, bool has_minimum, const struct held *held,
                             const struct held_terms *terms, const char *a, real *sums, int rows)
{
    do {
        const struct activations *row[HELD_ROWS];
        real *to[HELD_ROWS];
        vec total[HELD_ROWS][HELD_VECTORS];
        UNROLL
        for (ptrdiff_t i = 0; i < HELD_ROWS; i++) {
            const ptrdiff_t at = i == 0 || i < rows ? i : 0;
            row[i] = staged_activations(a, at);
            to[i] = sums + at * TILE_COLUMNS;
        }
        UNROLL
        for (int span = 0; span < spans; span++) {
            vints dot[HELD_VECTORS][HELD_ROWS];
            UNROLL
            for (int i = 0; i < HELD_ROWS; i++) {
                terms = afresh(terms);
                UNROLL
                for (int j = 0; j < HELD_VECTORS; j++)
                    dot[j][i] = (vints)v_bits(terms->origin[j]);
            }
            dot_span(spans, span, held, row, dot);
            UNROLL
            for (int i = 0; i < HELD_ROWS; i++) {
                terms = i > 0 ? afresh(terms) : terms;
                UNROLL
                for (ptrdiff_t j = 0; j < HELD_VECTORS; j++) {
                    vec part = v_fma(v_from_bits((vbits)dot[j][i]), held->scale[span][j],
                                     terms->scaled_origin[span][j]);
                    if (has_minimum)
                        part =
                            v_multiply_add(terms->minimum[span][j], real_span_sum(row[i], spans, span), part);
                    total[i][j] = v_multiply_add(part, v_set(row[i]->scale),
                                                 span == 0 ? v_load(to[i] + j * LANES) : total[i][j]);
                }
            }
        }
        UNROLL
        for (ptrdiff_t i = 0; i < (ptrdiff_t)HELD_ROWS * HELD_VECTORS; i++)
            v_store(to[i / HELD_VECTORS] + i % HELD_VECTORS * LANES,
                    total[i / HELD_VECTORS][i % HELD_VECTORS]);
        a += HELD_ROWS * (STAGED_PITCH * REAL_SIZE);
        sums += HELD_ROWS * TILE_COLUMNS;
    } while ((rows -= HELD_ROWS) > 0);
}

static inline void prefetch_span(struct prefetch_range *range)
{
    for (int step = 0; step < 4; step++)
        prefetch_step(range);
}

/* ---- The tuned types ---- */

/* A signed nibble is at the top of its byte, where flipping its first bit subtracts NIBBLE_ZERO. That makes
 * it 16 times too large, which its origin makes up for. */
VECTOR_FN real origin_of(struct coding coding)
{
    return coding.bits == 4 ? SUM_ORIGIN / 16 : SUM_ORIGIN;
}

/* Past the end of k the activations are zeros, so the last word can stand for those that are missing. */
VECTOR_FN void hold_tuned(struct coding coding, bool is_signed, struct held *held, int j,
                          const struct cursor *cursor, int vector, int left)
{
    const char *word = cursor->words + cursor_column(cursor, vector) * 4;
    vbits codes[GROUP_QUADS];
    UNROLL
    for (int quad = 0; quad < coding.bits; quad++) {
        memcpy(&codes[quad], word, sizeof *codes);
        word += !may_end_inside_a_group(coding) || 4 * (quad + 1) < left ? cursor->pitch : 0;
        if (coding.bits == 4) {
            const vbytes stored = (vbytes)codes[quad], flipped = stored ^ 0x88;
            codes[quad] = (vbits)(is_signed ? flipped << 4 : stored & 0x0F);
            codes[quad + HALF_QUADS] = (vbits)(is_signed ? flipped & 0xF0 : stored >> 4);
        }
    }
    hold_codes(held, j, 0, codes);
    hold_codes(held, j, 1, codes + HALF_QUADS);
}

VECTOR_FN void integer_tile(struct coding coding, struct tile *callers)
{
    const struct tile tile = *callers; /* which the stores cannot alias */
    struct prefetch_range range = borrow_range(callers, tile.depth / TUNED_STEP(coding.bits));
    struct cursor cursor = cursor_of(coding, tile.b, tile.b_pitch);
    struct held_terms terms;
    set_origin(&terms, origin_of(coding));
    start_sums(tile.rows, &tile);
    const char *a = tile.a;
    for (int left = tile.depth; left > 0; left -= GROUP, a += sizeof(struct activations)) {
        prefetch_span(&range);
        for (int vector = 0; vector * LANES < tile.columns; vector += HELD_VECTORS) {
            struct held held;
            UNROLL
            for (int j = 0; j < HELD_VECTORS; j++) {
                hold_scale(&held, &terms, 0, j, cursor_scale(coding, &cursor, vector + j), origin_of(coding));
                hold_tuned(coding, true, &held, j, &cursor, vector + j, left);
            }
            multiply_held(1, false, &held, &terms, a, (real *)tile.sums + (ptrdiff_t)vector * LANES,
                          tile.rows);
        }
        cursor_advance(&cursor);
    }
    return_range(callers, &range);
}

/* A single row keeps its sums in registers, and cancels the nibbles' zero by its offset. */
VECTOR_FN void integer_tuned_row(struct coding coding, struct tile *tile)
{
    struct prefetch_range range = borrow_range(tile, tile->depth / TUNED_STEP(coding.bits));
    struct cursor cursor = cursor_of(coding, tile->b, tile->b_pitch);
    const struct activations *row[HELD_ROWS] = {(const struct activations *)tile->a};
    real *const sums = (real *)tile->sums;
    vec total[TILE_VECTORS];
    UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++)
        total[j] = tile->first ? v_set(0) : v_load(sums + j * LANES);
    for (int left = tile->depth; left > 0; left -= GROUP, row[0]++, cursor_advance(&cursor)) {
        const vbits start =
            v_bits(v_set(SUM_ORIGIN)) + (uint32_t)(coding.bits == 4 ? row[0]->nibble_offset : 0);
        prefetch_span(&range);
        UNROLL
        for (int vector = 0; vector < TILE_VECTORS; vector += HELD_VECTORS) {
            struct held held;
            vints dot[HELD_VECTORS][HELD_ROWS];
            UNROLL
            for (int j = 0; j < HELD_VECTORS; j++) {
                hold_tuned(coding, false, &held, j, &cursor, vector + j, left);
                dot[j][0] = (vints)start;
            }
            dot_span(1, 0, &held, row, dot);
            UNROLL
            for (int j = 0; j < HELD_VECTORS; j++) {
                const vec whole = v_from_bits((vbits)dot[j][0]) - v_set(SUM_ORIGIN);
                total[vector + j] = v_multiply_add(whole * cursor_scale(coding, &cursor, vector + j),
                                                   v_set(row[0]->scale), total[vector + j]);
            }
        }
    }
    UNROLL
    for (ptrdiff_t j = 0; j < TILE_VECTORS; j++)
        v_store(sums + j * LANES, total[j]);
    return_range(tile, &range);
}

/* ---- Strips ---- */

VECTOR_FN void hold_strip(struct held *held, struct held_terms *terms, int j, const struct format *format,
                          const struct strip *strip, int vector)
{
    UNROLL
    for (int half = 0; half < 2; half++) {
        vbits codes[HALF_QUADS];
        UNROLL
        for (int i = 0; i < HALF_QUADS; i++)
            codes[i] = signed_codes(format, strip->codes[half * HALF_QUADS + i][vector]);
        hold_codes(held, j, half, codes);
        const int span = half < format->spans ? half : 0;
        hold_scale(held, terms, half, j, strip->scale[span][vector], SUM_ORIGIN);
        if (format->has_minimum)
            terms->minimum[half][j] = strip->minimum[span][vector];
    }
}

static void integer_on_strips(struct tile *tile)
{
    const struct format format = *tile->decoder->format;
    struct strip strip;
    struct groups groups = groups_of(tile->b, tile->b_pitch);
    struct prefetch_range range = borrow_range(tile, tile->depth / STRIP_STEP(GROUP / format.spans));
    struct held_terms terms;
    set_origin(&terms, SUM_ORIGIN);
    start_sums(tile->rows, tile);
    for (ptrdiff_t group = 0; group < tile->depth / GROUP; group++, next_group(&groups, &format)) {
        for (int span = 0; span < format.spans; span++)
            prefetch_span(&range);
        tile->decoder->decode(&strip, &groups);
        const char *const a = (const char *)activations_at(tile->a, 0, 0, group);
        for (int vector = 0; vector * LANES < tile->columns; vector += HELD_VECTORS) {
            real *const sums = (real *)tile->sums + (ptrdiff_t)vector * LANES;
            struct held held;
            UNROLL
            for (int j = 0; j < HELD_VECTORS; j++)
                hold_strip(&held, &terms, j, tile->decoder->format, &strip, vector + j);
            if (format.spans == 1 && format.has_minimum)
                multiply_held(1, true, &held, &terms, a, sums, tile->rows);
            else if (format.spans == 1)
                multiply_held(1, false, &held, &terms, a, sums, tile->rows);
            else if (format.has_minimum)
                multiply_held(2, true, &held, &terms, a, sums, tile->rows);
            else
                multiply_held(2, false, &held, &terms, a, sums, tile->rows);
        }
    }
    return_range(tile, &range);
}
