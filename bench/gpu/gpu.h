/* What the parts of the GPU benchmark share. Any failure ends the program. */
#ifndef OPS_BENCH_GPU_H
#define OPS_BENCH_GPU_H

#include "kit/trial.h"

#include <cuda_runtime_api.h>

/* ---- device.c ---- */

#define MUST(call) must_be_zero((int)(call), #call)
void must_be_zero(int status, const char *call);

extern struct device {
    ops_context ctx, without_vendor; /* on one stream */
    cudaStream_t stream;
    char *arena;
} device;

#define ARENA_BYTES ((size_t)8 << 30)

/* False if there is none. */
bool device_open(void);
void device_close(void);

/* Forgets the last row's operands. Those of the next will start at multiples of `step` bytes. */
void start_row(size_t step);
/* Puts the work's operands in the arena. False, after a comment, if this libops refuses it. */
bool place(struct trial *trial, struct work work, const ops_context *ctx);

/* Prints a line of CSV. bytes is the least that the call can move; theirs is 0 if it was not timed. */
void report(const char *section, const char *types, const int64_t size[3], double ours, double theirs,
            double bytes, const char *path);

/* ---- read.cu ---- */

void read_once(cudaStream_t stream, const void *data, size_t bytes);

/* ---- peer.c: cuBLASLt with its bias epilogue and its first heuristic, planned ahead of the timing ---- */

struct peer *peer_plan(const struct trial *linear);
void peer_run(const struct peer *peer, const struct operands *o);
void peer_free(struct peer *peer);

/* ---- timing.c ---- */

/* Puts one of a series of calls on the stream. */
typedef void series(int64_t number);

/* Gives ours and theirs the microseconds of a call: the median of seven replays of the series as a graph.
 * They take turns, so that both meet the same clocks and temperature. Theirs may be NULL, and then gets 0. */
struct times {
    double ours, theirs;
};
struct times race_graphs(series *ours, series *theirs, int calls);

/* The same without a graph, once. */
double eager_microseconds(series *call, int calls);
/* The host's time for a call, while the GPU keeps up. */
double host_microseconds(series *call);

/* ---- The sections, in layers.c and maps.c. Alone, libops has no rival. ---- */

void bench_few_rows(bool alone);
void bench_many_rows(bool alone);
void bench_variants(bool alone);
void bench_fused(bool alone);
void bench_quantised(bool alone);
void bench_reproducible(bool alone);
void bench_host(bool alone);
void bench_without_vendor(bool alone);
void bench_maps(bool alone);

#endif
