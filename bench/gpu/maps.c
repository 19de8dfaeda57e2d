/* The GPU benchmark's maps, each beside a device copy that moves as many bytes. */
#include "gpu.h"

enum { CALLS = 8, SLOT_BYTES = 1 << 30 };

static const struct {
    const char *name, *expression;
} formulas[FORMULAS] = {{"scale", NULL},
                        {"scale_plus", NULL},
                        {"minus_scale", NULL},
                        {"gated", "silu(x0) * x1 + x2"},
                        {"eight-clipped", "max(tanh(x0 * x1 + x2) * 0.5 - abs(x1), relu(x2))"},
                        {"eight-normalised", "(x0 - x1) * rsqrt(square(x2) + 1) * 0.75 + x1 - 1"},
                        {"eight-transcendental", "gelu(x0) * sigmoid(x1) - x2 / (exp(x1) + abs(x0))"}};

struct job {
    const ops_context *ctx;
    struct sweep sweep;
    ops_expr expr;
    size_t bytes; /* read and written */
    char *copy_from, *copy_to;
};

static void run_map(void *state, int index)
{
    (void)index;
    const struct job *job = state;
    const struct sweep *s = &job->sweep;
    const int64_t shape[] = {s->count / s->channels / s->span, s->channels, s->span, 1};
    const int rank = s->span > 1 ? 4 : 2;
    const ops_tensor y = ops_dense(s->y, s->dtype, rank, shape);
    const ops_tensor gamma = ops_vector(s->x[1], s->dtype, s->channels);
    const ops_tensor beta = ops_vector(s->x[2], s->dtype, s->channels);
    ops_tensor x[3];
    for (int i = 0; i < 3; i++)
        x[i] = ops_dense(s->x[i], s->dtype, rank, shape);
    switch (s->formula) {
    case SCALE: MUST(ops_batch_k_scale(job->ctx, y, x[0], gamma)); break;
    case SCALE_PLUS: MUST(ops_batch_k_scale_plus(job->ctx, y, x[0], gamma, beta)); break;
    case MINUS_SCALE: MUST(ops_batch_k_minus_scale(job->ctx, y, x[0], gamma, beta)); break;
    default: MUST(ops_map(job->ctx, y, &job->expr, x, 3, 0));
    }
}

static void copy(const struct job *job)
{
    MUST(cudaMemcpyAsync(job->copy_to, job->copy_from, job->bytes / 2, cudaMemcpyDeviceToDevice,
                         job->ctx->stream.native));
}

static void run_copy(void *state, int index)
{
    (void)index;
    copy(state);
}

/* In a graph a copy may go to a slower engine, so it is also timed outside one, and the faster counts. */
static double eager_copy_microseconds(const struct job *job)
{
    cudaEvent_t marks[2];
    float milliseconds = 0;
    for (int i = 0; i < 2; i++) {
        MUST(cudaEventCreate(&marks[i]));
        for (int call = 0; call < CALLS; call++)
            copy(job);
        MUST(cudaEventRecord(marks[i], job->ctx->stream.native));
    }
    MUST(cudaEventSynchronize(marks[1]));
    MUST(cudaEventElapsedTime(&milliseconds, marks[0], marks[1]));
    MUST(cudaEventDestroy(marks[0]));
    MUST(cudaEventDestroy(marks[1]));
    return 1e3 * milliseconds / CALLS;
}

static void run_row(const struct bench *bench, enum formula formula, ops_dtype dtype, const int64_t shape[3])
{
    cudaStream_t stream = bench->ctx.stream.native;
    const size_t count = (size_t)(shape[0] * shape[1] * shape[2]);
    struct job job = {.ctx = &bench->ctx,
                      .sweep = {formula, dtype, (int64_t)count, shape[1], shape[2], bench->arena, {NULL}},
                      .bytes = bytes_of(dtype, (int64_t)count) * (formula >= GATED ? 4 : 2),
                      .copy_from = bench->arena + SLOT_BYTES,
                      .copy_to = bench->arena + 4 * (size_t)SLOT_BYTES};
    for (size_t i = 0; i < 3; i++) {
        char *x = bench->arena + (i + 1) * SLOT_BYTES;
        fill_random(stream, x, dtype, count, 2);
        job.sweep.x[i] = x;
    }
    if (formulas[formula].expression)
        MUST(ops_expr_parse(&job.expr, formulas[formula].expression));
    MUST(cudaMemsetAsync(job.sweep.y, 0xFF, bytes_of(dtype, (int64_t)count), stream));
    run_map(&job, 0);
    MUST(sweep_faults(stream, &job.sweep));

    struct contender contenders[] = {{run_map, &job, 0}, {run_copy, &job, 0}};
    race(stream, contenders, bench->alone ? 1 : 2, CALLS);
    const double eager = bench->alone ? 0 : eager_copy_microseconds(&job);
    report(formulas[formula].name, type_name(dtype), shape, contenders[0].microseconds,
           eager < contenders[1].microseconds ? eager : contenders[1].microseconds, (double)job.bytes,
           ops_last_path());
}

void bench_maps(const struct bench *bench)
{
    static const int64_t shapes[][3] = {{65536, 1000, 1}, {1024, 2048, 49}, {256, 256, 3136}};
    static const ops_dtype dtypes[] = {OPS_F32, OPS_BF16};
    for (int i = 0; i < 2; i++) {
        for (enum formula formula = SCALE; formula < FORMULAS; formula++) {
            for (int shape = 0; shape < (formula < GATED ? 3 : 1); shape++)
                run_row(bench, formula, dtypes[i], shapes[shape]);
        }
    }
}
