/* For a test that holds every machine to the same committed results. */
#ifndef OPS_T_SUPPORT_DIGEST_H
#define OPS_T_SUPPORT_DIGEST_H

#include "kit/check.h"

/* The same on every machine and under every seed. One value in eight is between 2^-160 and 2^31 in size. */
struct array *fixed_values(ops_dtype dtype, struct shape shape, uint32_t state, double size,
                           int highest_exponent);
void check_digest(struct array *out, const struct target *target, uint64_t wanted);
/* On every target that promises it. Releases the arrays. */
void check_job_digest(const struct job *job, uint64_t wanted);

#endif
