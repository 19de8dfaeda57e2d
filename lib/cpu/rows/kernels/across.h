/* Softmax, the norms, top k and reductions with a lane for each row. That suits rows that are short, or that
 * lie side by side as the channels of planar images do. The bits are those of the kernels that go along rows.
 *
 * Parameters: a vocabulary for f32, with vectors; and elements/evaluate.h and reduce.h. */
#include "cpu/rows/kernels/tally.h"

#include "cpu/elements/decay.h"

enum { BLOCK_VECTORS = 32768 / sizeof(vec), WIDEST_BLOCK = 256 };
/* Its sums are then one run. */
enum { LONGEST_ACROSS = (int)BLOCK_VECTORS < SUM_RUN ? (int)BLOCK_VECTORS : SUM_RUN };

/* This leaves the first-level cache room for x and out. */
enum { USUAL_VECTORS = BLOCK_VECTORS / 4 };
_Static_assert((int)SHORT_ROW <= (int)USUAL_VECTORS, "a block holds short rows");

/* Some rows, transposed: element i of row j is at x[i * pitch + j / LANES]. */
struct block {
    vec *x;
    ptrdiff_t pitch;
    int length, rows;
};

/* LANES rows of a block. */
struct abreast {
    vec *x, *end;
    ptrdiff_t pitch;
};

#define EACH_ELEMENT(element, abreast) \
    for (vec *element = (abreast).x; element < (abreast).end; element += (abreast).pitch)

VECTOR_FN struct abreast abreast_in(const struct block *block, int number)
{
    return (struct abreast){block->x + number, block->x + block->length * block->pitch, block->pitch};
}

/* In vectors. */
VECTOR_FN ptrdiff_t widest_block(int length)
{
    return (ptrdiff_t)greatest(1, least(WIDEST_BLOCK / LANES, USUAL_VECTORS / length));
}

/* Of the elements, or of their squares. The lanes of the order that get no term would add +0. */
static vec sum_abreast(bool squares, struct abreast abreast, int length)
{
    vec lane[SUM_LANES];
    int used = smaller(length, SUM_LANES);
    for (int i = 0; i < used; i++, abreast.x += abreast.pitch) {
        vec sum = v_set(0);
        for (const vec *x = abreast.x; x < abreast.end; x += SUM_LANES * abreast.pitch)
            if (squares)
                sum = v_fma(*x, *x, sum);
            else
                sum += *x;
        lane[i] = sum;
    }
    for (int half; used > 1; used = half) {
        half = 1 << (31 - __builtin_clz((unsigned)used - 1));
        for (int i = half; i < used; i++)
            lane[i - half] += lane[i];
    }
    return lane[0];
}

/* `weights` has room for a row. */
static void softmax_abreast(struct abreast abreast, int length, bool logarithm, vec *weights)
{
    vec largest = v_set(LOWEST_REAL);
    EACH_ELEMENT(x, abreast)
        largest = v_max(*x, largest); /* a NaN reaches the whole row through the sum */
    const struct abreast kept = logarithm ? (struct abreast){weights, weights + length, 1} : abreast;
    vec *weight = kept.x;
    EACH_ELEMENT(x, abreast) {
        *x -= largest;
        *weight = decay(*x);
        weight += kept.pitch;
    }
    const vec total = sum_abreast(false, kept, length);
    const vec nonzero = v_select(v_equal(total, v_set(0)), v_set(1), total);
    if (logarithm) {
        const vec offset = math_log(nonzero);
        EACH_ELEMENT(x, abreast)
            *x -= offset;
    } else {
        const vec scale = v_set(1) / nonzero;
        EACH_ELEMENT(x, abreast)
            *x *= scale;
    }
}

struct norm_terms {
    real gamma[LONGEST_ACROSS + LANES], beta[LONGEST_ACROSS + LANES];
};

static void normalise_abreast(const struct rows *rows, struct abreast abreast, int length,
                              const struct norm_terms *terms)
{
    if (rows->operation == ROW_LAYER_NORM) {
        const vec shift = *abreast.x;
        EACH_ELEMENT(x, abreast)
            *x -= shift;
        const vec mean = sum_abreast(false, abreast, length) / v_set((real)length);
        EACH_ELEMENT(x, abreast)
            *x -= mean;
    }
    const vec variance = sum_abreast(true, abreast, length) / v_set((real)length);
    const vec scale = v_set(1) / v_sqrt(variance + v_set((real)rows->epsilon));
    for (int i = 0; i < length; i++, abreast.x += abreast.pitch)
        *abreast.x = v_fma(*abreast.x * scale, v_set(terms->gamma[i]), v_set(terms->beta[i]));
}

static void load_norm_term(real *to, const struct view *term, real absent, int length)
{
    load((char *)to, 0, term->data ? term : &(struct view){(char *)&absent, REAL_DTYPE, 0, 0}, 1, length);
}

/* Integers in the order of top k: NaN is highest, and -0 is 0. */
VECTOR_FN vints rank_of(vec x)
{
    const vints bits = (vints)v_bits(v_select(v_equal(x, x), x + v_set(0), v_set(NAN)));
    return bits ^ (bits >> 31 & INT32_MAX);
}

/* Replaces each lane's last choice, which is an index and its value, with the next best. */
static void choose_next(struct abreast abreast, bool is_first, vec *index, vec *value)
{
    const vints last = is_first ? (vints){0} + INT32_MAX : rank_of(*value),
                last_place = __builtin_convertvector(*index, vints);
    vints best = (vints){0} + INT32_MIN, place = {0}, chosen = {0}, bits = {0};
    EACH_ELEMENT(x, abreast) {
        const vints rank = rank_of(*x), wins = (rank > best) & (rank + (place > last_place) < last);
        best ^= (best ^ rank) & wins;
        chosen ^= (chosen ^ place) & wins;
        bits ^= (bits ^ (vints)v_bits(*x)) & wins;
        place += 1;
    }
    *index = v_from_integers(chosen);
    *value = v_from_bits((vbits)bits);
}

static void top_k_block(const struct rows *rows, const struct patch *patch, ptrdiff_t row,
                        const struct block *block)
{
    vec indices[WIDEST_BLOCK / LANES + 1] = {0}, values[WIDEST_BLOCK / LANES + 1];
    for (ptrdiff_t place = 0; place < rows->top.k; place++) {
        for (int i = 0; i * LANES < block->rows; i++)
            choose_next(abreast_in(block, i), place == 0, &indices[i], &values[i]);
        struct view out = transposed(view_at(patch->out, row, place));
        store(&out, (const real *)indices, 1, block->rows);
        if (patch->in[ROW_VALUES].data) {
            out = transposed(view_at(patch->in[ROW_VALUES], row, place));
            store(&out, (const real *)values, 1, block->rows);
        }
    }
}

/* Gamma and beta are the same for every row. Blocks fill whole vectors, until the last rows make one of their
 * own. */
static void rows_across(const struct rows *rows, const struct patch *patch)
{
    const bool is_norm = rows->operation == ROW_RMS_NORM || rows->operation == ROW_LAYER_NORM;
    const bool logarithm = rows->operation == ROW_LOG_SOFTMAX;
    vec room[BLOCK_VECTORS + 1];
    struct norm_terms terms;
    struct block block = {room, 0, (int)patch->columns, 0};
    if (is_norm) {
        load_norm_term(terms.gamma, &patch->in[ROW_GAMMA], 1, block.length);
        load_norm_term(terms.beta, &patch->in[ROW_BETA], (real)-0.0F, block.length);
    }
    for (ptrdiff_t row = 0; row < patch->rows; row += block.rows) {
        block.pitch = (ptrdiff_t)greatest(1, least(widest_block(block.length), (patch->rows - row) / LANES));
        block.rows = (int)least(block.pitch * LANES, patch->rows - row);
        const struct view x = transposed(view_at(patch->in[ROW_X], row, 0));
        load((char *)room, block.pitch * VECTOR_SIZE, &x, block.length, block.rows);
        if (rows->operation == ROW_TOP_K) {
            top_k_block(rows, patch, row, &block);
            continue;
        }
        for (int i = 0; i < block.pitch; i++)
            if (is_norm)
                normalise_abreast(rows, abreast_in(&block, i), block.length, &terms);
            else
                softmax_abreast(abreast_in(&block, i), block.length, logarithm,
                                room + block.length * block.pitch);
        for (ptrdiff_t i = 1; block.rows < LANES && i < block.length; i++) /* store takes no gaps */
            v_store((real *)room + i * block.rows, room[i]);
        const struct view out = transposed(view_at(patch->out, row, 0));
        store(&out, (const real *)room, block.length, block.rows);
    }
}

/* There is one reduced axis, which is short. What is left of a line of results goes along its terms. */
static void reduce_abreast(const struct rows *rows, int64_t first, int64_t end)
{
    const struct terms terms = terms_of(rows);
    vec room[USUAL_VECTORS + 1], totals[WIDEST_BLOCK / LANES];
    struct block block = {room, 0, (int)rows->map.shape[COLUMN], 0};
    for (; first < end; first += block.rows) {
        block.rows = neighbours(rows, first, least(end, first + widest_block(block.length) * LANES));
        block.pitch = block.rows / LANES;
        if (block.pitch == 0) {
            reduce_along(rows, first, first + block.rows);
            continue;
        }
        block.rows -= block.rows % LANES;
        read_terms(rows, &(struct term_patch){first, 0, ROW, block.length, block.rows, true}, false,
                   (real *)room);
        for (int i = 0; i < block.pitch; i++) {
            const struct abreast abreast = abreast_in(&block, i);
            totals[i] = tally_of_nothing(terms.kind);
            if (terms.kind == TALLY_SUM)
                totals[i] = sum_abreast(false, abreast, block.length);
            else
                EACH_ELEMENT(x, abreast)
                    totals[i] = take_term(TALLY_LARGEST, &terms, totals[i], *x);
        }
        store_results(rows, first, (real *)totals, block.rows);
    }
}

#undef EACH_ELEMENT
