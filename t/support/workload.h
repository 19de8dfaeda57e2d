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

/* The highest place on the stack from which it has called an operator. */
uintptr_t workload_frame(const struct workload *workload);

/* Calls the check with a context on each of the host's ways to compute, of those that are asked for and that
 * this build and processor have. Under OPS_TEST_SAMPLE, always on the best kernel set. */
enum { BEST_KERNELS = 1, EVERY_KERNEL_SET = 3, REFERENCE = 4, OPENBLAS = 8 };
void on_host(unsigned ways, int threads, void (*check)(const ops_context *ctx));

#endif
