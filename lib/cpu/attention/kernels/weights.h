/* The running softmax: from a row's dot products to its weights, and from summaries to the result.
 *
 * Parameters: a vocabulary, and the kernels of elements. */
#include "cpu/attention/kernels/contract.h"

#include <float.h>

#if REAL_BITS == 32
#define LOWEST_SCORE (-FLT_MAX)
#define weight_of exp_of_minus_abs
#define score_tanh math_tanh
#else
#define LOWEST_SCORE (-DBL_MAX)
#define weight_of(x) lane_by_lane(exp, -v_abs(x))
#define score_tanh(x) lane_by_lane(tanh, x)

static vec lane_by_lane(double (*function)(double), vec x)
{
    real lane[LANES];
    v_store(lane, x);
    for (int i = 0; i < LANES; i++)
        lane[i] = function(lane[i]);
    return v_load(lane);
}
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

/* Scales, caps and biases, in whole vectors from the first key on. */
static void adjust_scores(const struct attention *attention, const struct query_tile *tile, int row,
                          real *scores)
{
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

/* It passes over a NaN, which shows in the weights. */
VECTOR_FN real highest_score(const real *scores, int first, int end)
{
    vec highest = v_set(LOWEST_SCORE);
    for (int key = first; key < end; key += LANES)
        highest = v_max(v_load(scores + key), highest);
    return v_largest(highest);
}

VECTOR_FN void clear_summary(real *summary, int size)
{
    summary[SUMMARY_HIGHEST] = LOWEST_SCORE;
    summary[SUMMARY_WEIGHT] = 0;
    for (int at = 0; at < size; at += LANES)
        v_store((char *)summary + SUMMARY_HEADER + at * REAL_SIZE, v_set(0));
}

/* Turns a row's dot products into weights, and starts its summary. */
static void weigh_row(const struct attention *attention, const struct query_tile *tile, int row)
{
    const struct key_range seen = tile->seen[row];
    real *const scores = (real *)tile->scores + row * SCORE_PITCH;
    real *const summary = (real *)(tile->summaries + row * tile->summary_pitch);
    clear_summary(summary, attention->value_size);
    if (seen.first == seen.end)
        return;
    adjust_scores(attention, tile, row, scores);
    const int first = seen.first / KEY_RUN * KEY_RUN, end = (seen.end + KEY_RUN - 1) / KEY_RUN * KEY_RUN;
    for (int key = first; key < seen.first; key++)
        scores[key] = -INFINITY;
    for (int key = seen.end; key < end; key += LANES)
        v_store(scores + key, v_set(-INFINITY));
    const real highest = highest_score(scores, first, end);
    for (int key = first; key < end; key += LANES)
        v_store(scores + key, weight_of(v_load(scores + key) - v_set(highest)));
    real sum = 0;
    for (int key = first; key < end; key += KEY_RUN)
        sum += run_weight(scores + key);
    summary[SUMMARY_HIGHEST] = highest;
    summary[SUMMARY_WEIGHT] = sum;
}

static void start_total(char *total, const struct view *sink, int size)
{
    real *const header = (real *)total;
    const real score = load_element(sink->dtype, sink->data);
    clear_summary(header, size);
    header[SUMMARY_HIGHEST] = score > LOWEST_SCORE ? score : LOWEST_SCORE;
    header[SUMMARY_WEIGHT] = v_first(weight_of(v_set(score - header[SUMMARY_HIGHEST])));
}

static void merge_summary(char *total, const char *summary, int size)
{
    real *const old = (real *)total;
    const real *const added = (const real *)summary;
    const vec old_highest = v_set(old[SUMMARY_HIGHEST]), added_highest = v_set(added[SUMMARY_HIGHEST]);
    const vec highest = v_max(old_highest, added_highest);
    const vec a = weight_of(old_highest - highest), b = weight_of(added_highest - highest);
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
