/* What the parts of the GPU benchmark share. Any failure ends the program. */
#ifndef OPS_BENCH_GPU_H
#define OPS_BENCH_GPU_H

#include <cuda_runtime_api.h>
#include <ops.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MUST(call) must((int)(call), #call)
void must(int status, const char *call);

static inline size_t bytes_of(ops_dtype dtype, int64_t count)
{
    const size_t per_32[] = {0, 128, 256, 64, 64, 32, 34, 18};
    return (size_t)count * per_32[dtype] / 32;
}

/* ---- kernels.cu: inputs, and judges that share nothing with the library ---- */

/* Uniform on (-scale, scale), or over all codes for OPS_I8. */
void fill_random(cudaStream_t stream, void *data, ops_dtype dtype, size_t count, float scale);
void read_once(cudaStream_t stream, const void *data, size_t bytes);

/* y = x W' + bias; with a residual, gelu of that plus the residual. */
struct layer {
    ops_dtype dtype, weight_type;
    int64_t m, n, k;
    bool k_major;   /* W is [k, n] */
    unsigned flags; /* OPS_FAST_MATH or OPS_REPRODUCIBLE */
    void *y;
    const void *x, *weights, *bias, *residual;
};

/* How many outputs are NaN, plus how many of a sample are further from a sum in double than rounding allows.
 */
unsigned layer_faults(cudaStream_t stream, const struct layer *layer);

enum formula { SCALE, SCALE_PLUS, MINUS_SCALE, GATED, CLIPPED, NORMALISED, TRANSCENDENTAL, FORMULAS };

/* The batch_k formulas read x[1] and x[2] at index / span % channels. */
struct sweep {
    enum formula formula;
    ops_dtype dtype;
    int64_t count, channels, span;
    void *y;
    const void *x[3];
};

unsigned sweep_faults(cudaStream_t stream, const struct sweep *sweep);

/* ---- peer.c: cuBLASLt with its bias epilogue and its first heuristic, planned ahead of the timing ----
 */

struct peer *peer_plan(const struct layer *layer);
void peer_run(const struct peer *peer, cudaStream_t stream, const struct layer *layer);
void peer_free(struct peer *peer);

/* ---- timing.c ---- */

/* Puts the index-th call of a series on the stream. */
struct contender {
    void (*call)(void *state, int index);
    void *state;
    double microseconds; /* a call: the median of seven replays of the series as a graph */
};

/* The contenders take turns, so that all meet the same clocks and temperature. */
void race(cudaStream_t stream, struct contender *contenders, int count, int calls);

/* The host's time for a call, while the GPU keeps up. */
double host_microseconds(cudaStream_t stream, const struct contender *contender);

/* ---- The sections, in layers.c and maps.c ---- */

struct bench {
    ops_context ctx, without_vendor;
    char *arena;
    bool alone; /* only libops is timed */
};

#define ARENA_BYTES ((size_t)8 << 30)

/* Prints a line of CSV. bytes is the least that the call can move; theirs is 0 if it was not timed. */
void report(const char *section, const char *types, const int64_t size[3], double ours, double theirs,
            double bytes, const char *path);
const char *type_name(ops_dtype dtype);

void bench_few_rows(const struct bench *bench);
void bench_many_rows(const struct bench *bench);
void bench_variants(const struct bench *bench);
void bench_fused(const struct bench *bench);
void bench_quantised(const struct bench *bench);
void bench_reproducible(const struct bench *bench);
void bench_host(const struct bench *bench);
void bench_without_vendor(const struct bench *bench);
void bench_maps(const struct bench *bench);

#ifdef __cplusplus
}
#endif

#endif
