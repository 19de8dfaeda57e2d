/* The running softmax: from a row's dot products to its weights, and from summaries to the result.
 *
 * Parameters: a vocabulary, and the kernels of elements. */
#include "cpu/attention/kernels/contract.h"

#include "cpu/elements/decay.h"

#if REAL_BITS == 32
#define score_tanh math_tanh
#else
#define score_tanh(x) lane_by_lane(tanh, x)
#endif

/* The sum of a run's weights, by halves. */
VECTOR_FN real run_weight(const real *weights)
{
    vec sum[KEY_RUN / LANES / 2];
    UNROLL
    for (int i = 0; i < KEY_RUN / LANES / 2; i++)
        sum[i] = v_load(weights + i * LANES) + v_load(weights + KEY_RUN / 2 + i * LANES);
    UNROLL
    for (int half = KEY_RUN / LANES / 4; half > 0; half /= 2) {
        UNROLL
        for (int i = 0; i < half; i++)
            sum[i] += sum[i + half];
    }
    return v_fold(sum[0]);
}

VECTOR_FN real *scores_of(const struct query_tile *tile, ptrdiff_t row)
{
    return (real *)tile->scores + row * SCORE_PITCH;
}

VECTOR_FN real *summary_of(const struct query_tile *tile, ptrdiff_t row)
{
    return (real *)(tile->summaries + row * tile->summary_pitch);
}

/* Scales, caps and biases, in whole vectors from the first key on. */
static void adjust_scores(const struct attention *attention, const struct query_tile *tile, int row)
{
    real *const scores = scores_of(tile, row);
    const struct key_range seen = tile->seen[row];
    const vec scale = v_set((real)attention->scale);
    for (int key = seen.first; key < seen.end; key += LANES)
        v_store(scores + key, v_load(scores + key) * scale);
    const real cap = (real)attention->soft_cap;
    for (int key = seen.first; cap != 0 && key < seen.end; key += LANES)
        v_store(scores + key, v_set(cap) * score_tanh(v_load(scores + key) * v_set(1 / cap)));
    if (!tile->bias[row])
        return;
    const struct view bias = view_at(view_of_elements(&attention->bias, tile->bias[row]), 0, seen.first);
    load(tile->piece, 0, &bias, 1, seen.end - seen.first);
    for (int key = seen.first; key < seen.end; key += LANES)
        v_store(scores + key, v_load(scores + key) + v_load(tile->piece + (key - seen.first) * REAL_SIZE));
}

static void hide_unseen(real *scores, struct key_range runs, struct key_range seen)
{
    for (int key = runs.first; key < seen.first; key++)
        scores[key] = -INFINITY;
    for (int key = seen.end; key < runs.end; key += LANES)
        v_store(scores + key, v_set(-INFINITY));
}

/* It passes over a NaN, which shows in the weights. Rounding keeps the order, so one score is scaled and not
 * all. */
VECTOR_FN real highest_score(const real *scores, struct key_range runs, real scale)
{
    vec even = v_set(-INFINITY), odd = even;
    for (int key = runs.first; key < runs.end; key += 2 * LANES) {
        even = v_max(v_load(scores + key), even);
        odd = v_max(v_load(scores + key + LANES), odd);
    }
    const real highest = v_largest(v_max(even, odd)) * scale;
    return highest > LOWEST_REAL ? highest : LOWEST_REAL;
}

/* Turns scores into weights, and returns their sum. */
VECTOR_FN real weigh_scores(real *scores, struct key_range runs, real scale, real highest, bool reproducible)
{
    vec lanes = v_set(0);
    for (int key = runs.first; key < runs.end; key += LANES) {
        const vec weights = decay(v_load(scores + key) * v_set(scale) - v_set(highest));
        v_store(scores + key, weights);
        lanes += weights;
    }
    if (!reproducible)
        return v_fold(lanes);
    real sum = 0;
    for (int key = runs.first; key < runs.end; key += KEY_RUN)
        sum += run_weight(scores + key);
    return sum;
}

VECTOR_FN void clear_values(real *summary, int size)
{
    for (int at = 0; at < size; at += LANES)
        v_store((char *)summary + SUMMARY_HEADER + at * REAL_SIZE, v_set(0));
}

/* Turns a tile's dot products into weights, and starts its summaries. A row gets a weight for all of `keys`:
 * 0 where it does not see. Each pass waits for the result of the one before, so it takes all rows, which
 * overlap. */
static void weigh_tile(const struct attention *attention, const struct query_tile *tile,
                       struct key_range keys)
{
    const struct key_range runs = {keys.first / KEY_RUN * KEY_RUN, (int)round_up(keys.end, KEY_RUN)};
    const bool only_scales = (real)attention->scale > 0 && attention->soft_cap == 0 && !tile->bias[0];
    const real scale = only_scales ? (real)attention->scale : 1;
    for (int row = 0; row < tile->rows; row++) {
        if (!only_scales && tile->seen[row].first < tile->seen[row].end)
            adjust_scores(attention, tile, row);
        hide_unseen(scores_of(tile, row), runs, tile->seen[row]);
    }
    for (int row = 0; row < tile->rows; row++)
        summary_of(tile, row)[SUMMARY_HIGHEST] = highest_score(scores_of(tile, row), runs, scale);
    for (int row = 0; row < tile->rows; row++) {
        real *const summary = summary_of(tile, row);
        summary[SUMMARY_WEIGHT] = weigh_scores(scores_of(tile, row), runs, scale, summary[SUMMARY_HIGHEST],
                                               attention->flags & OPS_REPRODUCIBLE);
        clear_values(summary, attention->value_size);
    }
}

/* The sink is the highest score so far, so its weight is 1, unless it is not finite. */
static void start_total(char *total, const struct view *sink, int size)
{
    real *const header = (real *)total;
    const real score = load_element(sink->dtype, sink->data);
    header[SUMMARY_HIGHEST] = score > LOWEST_REAL ? score : LOWEST_REAL;
    header[SUMMARY_WEIGHT] = score < LOWEST_REAL ? 0 : 1 + (score - header[SUMMARY_HIGHEST]);
    clear_values(header, size);
}

/* Only the side with the lower score decays. */
static void merge_summary(char *total, const char *summary, int size)
{
    real *const old = (real *)total;
    const real *const added = (const real *)summary;
    const vec old_highest = v_set(old[SUMMARY_HIGHEST]), added_highest = v_set(added[SUMMARY_HIGHEST]);
    const vec highest = v_max(old_highest, added_highest);
    const vec lower = decay(v_min(old_highest, added_highest) - highest);
    const vmask rises = v_less(old_highest, added_highest);
    const vec a = v_select(rises, lower, v_set(1)), b = v_select(rises, v_set(1), lower);
    old[SUMMARY_HIGHEST] = v_first(highest);
    old[SUMMARY_WEIGHT] = v_first(v_fma(v_set(added[SUMMARY_WEIGHT]), b, v_set(old[SUMMARY_WEIGHT]) * a));
    for (ptrdiff_t at = SUMMARY_HEADER; at < SUMMARY_HEADER + size * REAL_SIZE; at += VECTOR_SIZE)
        v_store(total + at, v_fma(v_load(summary + at), b, v_load(total + at) * a));
}

static void finish_total(const struct view *out, char *total, int size)
{
    const real weight = ((real *)total)[SUMMARY_WEIGHT];
    const vec factor = v_set(weight == 0 ? 0 : 1 / weight);
    real *const values = (real *)(total + SUMMARY_HEADER);
    for (int at = 0; at < size; at += LANES)
        v_store(values + at, v_fma(v_load(values + at), factor, v_set(0)));
    store(out, values, 1, size);
}
