/* What cases run on. */
#ifndef OPS_KIT_TARGET_H
#define OPS_KIT_TARGET_H

#include "kit/basics.h"

/* A backend with one kernel set, vendor setting and workspace. */
struct target {
    const char *name;
    ops_config config;
    int64_t workspace; /* bytes, at an odd address; 0 for none; -1 for what ops_open gives */
    ops_context ctx;   /* without a handle, unless it is open */
};

/* All that a machine of this architecture may have. */
enum { MOST_TARGETS = 32 };
extern struct target known_targets[];
extern const int known_target_count;

/* Returns NULL, or why the target cannot run here, which lasts until the next call. Either way, `opened` is
 * the caller's to close. */
const char *open_target(struct target *target, ops_context *opened);

/* Whether a handle runs this kernel set, and not a lower one. */
bool runs_kernel_set(const ops_handle *handle, const char *set);

/* Whether it names 32-bit Arm's NEON, which leaves f64 and OPS_REPRODUCIBLE to the portable kernels. */
bool flushes_subnormals(const struct target *target);

/* The reference backend. With one thread, it starts none; with 0, it has the default. */
extern ops_context oracle;
void open_oracle(int threads);

/* One thread of portable C, which defines the bits of OPS_REPRODUCIBLE. */
void open_portable(ops_context *ctx);

#endif
