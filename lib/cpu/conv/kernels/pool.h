/* Pooling, a few vectors of channels at a time.
 *
 * Parameters: a vocabulary. */
#include "cpu/conv/kernels/contract.h"
#include "cpu/elements/storage.h"
#include "math/piecewise.h"

#include <math.h>

enum { POOL_VECTORS = 4 };

VECTOR_FN vec pooled_pair(ops_reduction how, vec before, vec x)
{
    if (how == OPS_REDUCE_SUM)
        return before + x;
    return how == OPS_REDUCE_MAX ? math_max(x, before) : math_min(x, before);
}

VECTOR_FN void pool_run(ops_reduction how, vec total[POOL_VECTORS], const char *from, ptrdiff_t step,
                        int64_t taps, const ptrdiff_t at[POOL_VECTORS])
{
    vec run[POOL_VECTORS];
    UNROLL
    for (int j = 0; j < POOL_VECTORS; j++)
        run[j] = v_load(from + at[j]);
    while (--taps > 0) {
        from += step;
        UNROLL
        for (int j = 0; j < POOL_VECTORS; j++)
            run[j] = pooled_pair(how, run[j], v_load(from + at[j]));
    }
    UNROLL
    for (int j = 0; j < POOL_VECTORS; j++)
        total[j] = pooled_pair(how, total[j], run[j]);
}

VECTOR_FN void pool_window(const struct pool_windows *w, const char *from, char *out, int channel)
{
    const vec identity = v_set(w->how == OPS_REDUCE_MAX   ? -INFINITY
                               : w->how == OPS_REDUCE_MIN ? INFINITY
                                                          : 0);
    ptrdiff_t at[POOL_VECTORS]; /* those past the end step back */
    vec total[POOL_VECTORS];
    UNROLL
    for (int j = 0; j < POOL_VECTORS; j++) {
        at[j] = smaller(channel + j * LANES, w->channels - LANES) * REAL_SIZE;
        total[j] = w->continues ? v_load(out + at[j]) : identity;
    }
    for (int64_t row = 0; row < w->rows; row++)
        for (int64_t tap = 0; tap < w->taps; tap += POOL_RUN) {
            const char *const first = from + row * w->row_step + tap * w->tap_step;
            const int64_t taps = w->taps - tap < POOL_RUN ? w->taps - tap : POOL_RUN;
            if (w->how == OPS_REDUCE_MAX)
                pool_run(OPS_REDUCE_MAX, total, first, w->tap_step, taps, at);
            else if (w->how == OPS_REDUCE_MIN)
                pool_run(OPS_REDUCE_MIN, total, first, w->tap_step, taps, at);
            else
                pool_run(OPS_REDUCE_SUM, total, first, w->tap_step, taps, at);
        }
    UNROLL
    for (int j = 0; j < POOL_VECTORS; j++) {
        if (w->divisor != 0)
            total[j] /= v_set((real)w->divisor);
        v_store(out + at[j], total[j] + v_set(0)); /* a zero becomes +0 */
    }
}

static void pool(const struct pool_windows *given)
{
    const struct pool_windows w = *given;
    for (ptrdiff_t i = 0; i < w.count; i++)
        for (int channel = 0; channel < w.channels; channel += POOL_VECTORS * LANES)
            pool_window(&w, w.from + i * w.window_step, w.out + i * w.out_step, channel);
}
