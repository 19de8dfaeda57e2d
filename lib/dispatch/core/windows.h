/* The checks that convolutions and pools share. */
#ifndef OPS_DISPATCH_CORE_WINDOWS_H
#define OPS_DISPATCH_CORE_WINDOWS_H

#include "dispatch/core/call.h"

/* A convolution or a pool, on its way from the caller's arguments to a backend. */
struct window_call {
    struct problem problem;
    struct argument out, x, workspace;
};

/* Takes what a window, which may be NULL, says of so many spatial axes. The sizes may still be 0, and the
 * groups are at least 1. */
ops_status opsi_read_window(struct conv *conv, int64_t *groups, const ops_window *window, int axes);

/* Checks out and x, each alone and against the other, and starts the map. */
ops_status opsi_start_windows(const ops_context *ctx, struct window_call *call, const ops_tensor *out,
                              const ops_tensor *x, unsigned flags);

/* out must be what the window makes of x, with so many channels. */
ops_status opsi_check_output(const struct window_call *call, int64_t channels);

/* Puts the operands on the problem's axes, and solves it. */
ops_status opsi_solve_windows(const ops_context *ctx, struct window_call *call, int64_t groups);

/* One of the caller's spatial axes. */
static inline struct window_axis *spatial_axis(struct conv *conv, int number, int axes)
{
    return number + 1 < axes ? &conv->down : &conv->across;
}

#endif
