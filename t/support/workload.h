/* A call of every operator, through each way of computing a product, large enough to be shared among threads.
 * For tests of how the library behaves, rather than of what it computes. */
#ifndef OPS_TEST_WORKLOAD_H
#define OPS_TEST_WORKLOAD_H

#include "support/harness.h"

struct workload;

/* Lasts until arrays_release. Every workload has the same inputs. */
struct workload *workload_new(void);

/* On a host context. Returns a digest of all that it computed, or 0 if a call failed. */
uint64_t workload_run(struct workload *workload, const ops_context *ctx);

#endif
