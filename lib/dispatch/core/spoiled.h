/* How a view helper tells the next operator that it was given bad arguments. */
#ifndef OPS_DISPATCH_CORE_SPOILED_H
#define OPS_DISPATCH_CORE_SPOILED_H

#include "ops.h"

/* Such a view has this rank, its cause in layout, and the offending numbers in shape. */
enum { SPOILED_RANK = -0x5B01 };

enum cause {
    BAD_RANK,
    NO_SHAPE,
    BAD_AXIS,
    BAD_RANGE,
    TOO_LARGE,
    PACKED,
    CUT_BLOCK,
    BAD_INDEX,
    NO_AXES,
    REPEATED_AXIS,
    FEWER_AXES,
    BAD_BROADCAST,
    BAD_SIZES,
    BAD_COUNT,
    NEEDS_COPY
};

static inline ops_tensor spoiled(enum cause cause, int64_t first, int64_t second, int64_t third)
{
    return (ops_tensor){.rank = SPOILED_RANK, .layout = cause, .shape = {first, second, third}};
}

/* Reports the cause. */
ops_status opsi_refuse_spoiled(const ops_tensor *view, const char *name);

#endif
