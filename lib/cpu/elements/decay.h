/* The exponential of a softmax: of a score's distance below the highest.
 *
 * Parameters: a vocabulary. */
#ifndef OPS_CPU_ELEMENTS_DECAY_H
#define OPS_CPU_ELEMENTS_DECAY_H

#include <float.h>
#include <math.h>

#if REAL_BITS == 32
#include "math/f32.h"

#define LOWEST_REAL (-FLT_MAX)

/* For x <= 0 or NaN, the bits of exp_of_minus_abs without its care for the sign. */
VECTOR_FN vec decay(vec x)
{
    return v_select(v_less(x, v_set(-87)), v_set(0), exp_normal(x));
}
#else
#define LOWEST_REAL (-DBL_MAX)

static vec lane_by_lane(double (*function)(double), vec x)
{
    real lane[LANES];
    v_store(lane, x);
    for (int i = 0; i < LANES; i++)
        lane[i] = function(lane[i]);
    return v_load(lane);
}

VECTOR_FN vec decay(vec x)
{
    return lane_by_lane(exp, x);
}
#endif

#endif
