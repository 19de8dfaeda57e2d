/* For a test of calls that must fail, and leave their output as it was. */
#ifndef OPS_TEST_SUPPORT_REFUSAL_H
#define OPS_TEST_SUPPORT_REFUSAL_H

#include "kit/check.h"

/* Every output lies in here. */
static _Alignas(double) float out_data[4 * 32];

static inline void mark_output(void)
{
    for (int i = 0; i < COUNT(out_data); i++)
        out_data[i] = 7;
}

static inline void check_untouched(void)
{
    for (int i = 0; i < COUNT(out_data); i++)
        if (!CHECK(out_data[i] == 7))
            mark_output();
}

#define REFUSED(call, status, text) (CHECK_ERROR(call, OPS_ERR_##status, text), check_untouched())

/* A tensor with one field changed. Once in a call. */
#define WITH(tensor, field, value) (changed = (tensor), changed.field = (value), changed)
static ops_tensor changed;

#endif
