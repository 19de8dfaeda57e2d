/* What cases need to know of the operators on rows. */
#ifndef OPS_KIT_FAMILIES_ROWS_H
#define OPS_KIT_FAMILIES_ROWS_H

#include "kit/work.h"

enum row_op { REDUCE, SOFTMAX, LOG_SOFTMAX, RMS_NORM, LAYER_NORM, TOP_K, ROPE };
extern const struct op row_ops[];

/* The inputs that follow x. Top k's output is its indices, so its values count as an input. */
enum { GAMMA = 1, BETA };
enum { COSINES = 1, SINES, POSITIONS };
enum { TOP_VALUES = 1 };

#endif
