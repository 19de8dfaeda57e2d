/* A second hearing for an output of the user's own expression, whose error has no known bound. */
#ifndef OPS_TOOLS_HEARING_H
#define OPS_TOOLS_HEARING_H

#include "kit/work.h"

/* A trial's excuse. */
bool rounding_explains(const struct job *tile, int64_t index, double got, double wanted);

#endif
