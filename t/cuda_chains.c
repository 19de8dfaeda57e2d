/* Long chains of calls, in which kernels start before the one ahead has ended. Each link reads the last one's
 * output and overwrites the last one's input. Weights are signed permutations, so that every value stays a
 * small integer, any stale read changes the result, and the host can follow at no cost. */
#include "config.h"

#include "cuda_support.h"

#include <cuda_runtime_api.h>

enum { LINKS = 100, PERMUTATIONS = 3, CHAINS = 2, RUNS = 3 };

enum link {
    CONSTANT_WEIGHTS,
    PACKED_WEIGHTS,
    K_MAJOR_WEIGHTS,
    QUANTISED_WEIGHTS,
    REPRODUCIBLE,
    FUSED_RESIDUAL,
    REWRITTEN_WEIGHTS, /* copied into place by the call before */
    REWRITTEN_QUANTISED,
    REWRITTEN_K_MAJOR,
    CUBLAS,
    ADD,
    NEGATE,
    MEMCPY,
    LINK_KINDS
};

/* Output j is sign[j] * input[source[j]]. */
struct permutation {
    int64_t *source;
    double *sign;
    ops_tensor weights, k_major, packed, quantised;
};

struct layers {
    ops_dtype dtype;
    int64_t m, width;
    struct permutation permutation[PERMUTATIONS];
    struct array *bias;
    ops_tensor bias_on_gpu;
};

struct chain {
    ops_context ctx, vendor;
    struct array *buffer[2];
    ops_tensor x[2], start, scratch;
    enum link kind[LINKS];
    double *wanted;
    cudaGraphExec_t graph;
};

static struct permutation make_permutation(const struct layers *layers, const struct target *t)
{
    const int64_t width = layers->width;
    struct permutation p = {.source = temporary((size_t)width * sizeof *p.source), .sign = filled(width, 1)};
    for (int64_t j = 0; j < width; j++) {
        const int64_t other = random_in(0, j);
        p.source[j] = other == j ? j : p.source[other];
        p.source[other] = j;
        p.sign[j] = random_in(0, 1) ? 1 : -1;
    }
    double *const sources = filled(width, 0), *const positions = filled(width, 0);
    for (int64_t j = 0; j < width; j++) {
        sources[j] = (double)p.source[j];
        positions[j] = (double)j;
    }
    const ops_tensor inputs[] = {array_on(array_of(OPS_F32, SHAPE(width, 1), sources), t),
                                 array_on(array_of(OPS_F32, SHAPE(width), positions), t),
                                 array_on(array_of(OPS_F32, SHAPE(width, 1), p.sign), t)};
    const ops_expr one_where_equal = expression("relu(1 - abs(x0 - x1)) * x2");
    p.weights = device_matrix(t, layers->dtype, width, width);
    p.k_major = device_matrix(t, layers->dtype, width, width);
    must(ops_map(&t->ctx, p.weights, &one_where_equal, inputs, COUNT(inputs), 0));
    must(ops_copy(&t->ctx, p.k_major, ops_transpose(p.weights, 0, 1)));
    p.quantised = device_matrix(t, width % 32 == 0 ? OPS_Q4_0 : OPS_I8, width, width); /* both are exact */
    must(ops_copy(&t->ctx, p.quantised, p.weights));
    p.packed = pack_on(p.k_major, 0, t);
    p.weights.flags = p.k_major.flags = p.quantised.flags = OPS_CONSTANT;
    return p;
}

static void follow_link(const struct layers *layers, double *to, const double *from, enum link kind,
                        int index)
{
    const struct permutation *const p = &layers->permutation[index % PERMUTATIONS];
    for (int64_t row = 0; row < layers->m * layers->width; row += layers->width)
        for (int64_t j = 0; j < layers->width; j++) {
            const double x = kind < ADD ? p->sign[j] * from[row + p->source[j]] : from[row + j];
            to[row + j] = kind == NEGATE ? -x : kind == MEMCPY ? x : x + layers->bias->values[j];
        }
}

static ops_status run_link(const struct layers *layers, const struct chain *chain, int index)
{
    const struct permutation *const p = &layers->permutation[index % PERMUTATIONS];
    const ops_context *const ctx = &chain->ctx;
    const ops_tensor x = chain->x[index % 2], y = chain->x[1 - index % 2], bias = layers->bias_on_gpu;
    const ops_expr sum = expression("x0 + x1"), negation = expression("-x0");
    const ops_tensor codes =
        ops_matrix(chain->scratch.data, (ops_dtype)p->quantised.dtype, layers->width, layers->width);
    const size_t bytes = (size_t)(layers->m * layers->width) * dtype_bytes(layers->dtype);
    switch (chain->kind[index]) {
    case CONSTANT_WEIGHTS: return ops_linear(ctx, y, x, p->weights, bias, OPS_TRANS_B);
    case PACKED_WEIGHTS: return ops_linear(ctx, y, x, p->packed, bias, 0);
    case K_MAJOR_WEIGHTS: return ops_linear(ctx, y, x, p->k_major, bias, 0);
    case QUANTISED_WEIGHTS: return ops_linear(ctx, y, x, p->quantised, bias, OPS_TRANS_B);
    case REPRODUCIBLE: return ops_linear(ctx, y, x, p->packed, bias, OPS_REPRODUCIBLE);
    case FUSED_RESIDUAL:
        must(ops_copy(ctx, y, bias));
        return ops_linear_map(ctx, y, x, p->weights, ops_none(), &sum, &y, 1, OPS_TRANS_B);
    case REWRITTEN_WEIGHTS:
        must(ops_copy(ctx, chain->scratch, p->weights));
        return ops_linear(ctx, y, x, chain->scratch, bias, OPS_TRANS_B);
    case REWRITTEN_QUANTISED:
        must(ops_copy(ctx, codes, p->weights));
        return ops_linear(ctx, y, x, codes, bias, OPS_TRANS_B);
    case REWRITTEN_K_MAJOR:
        must(ops_copy(ctx, chain->scratch, p->k_major));
        return ops_linear(ctx, y, x, chain->scratch, bias, 0);
    case CUBLAS: return ops_linear(&chain->vendor, y, x, p->weights, bias, OPS_TRANS_B);
    case ADD: return ops_add(ctx, y, x, bias);
    case NEGATE: return ops_map(ctx, y, &negation, &x, 1, 0);
    default:
        CHECK_CUDA(cudaMemcpyAsync(y.data, x.data, bytes, cudaMemcpyDeviceToDevice, ctx->stream.native));
        return OPS_OK;
    }
}

static void make_chain(struct chain *chain, const struct layers *layers, const struct target *t,
                       enum link first, enum link last)
{
    const struct shape shape = SHAPE(layers->m, layers->width);
    struct array *const start = array_new(layers->dtype, shape, DENSE, INTEGERS);
    must(ops_open(&chain->vendor, &(ops_config){.device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_ALWAYS}));
    chain->ctx = chain->vendor;
    chain->ctx.handle = t->ctx.handle;
    chain->start = array_on(start, t);
    chain->scratch = device_matrix(t, layers->dtype, layers->width, layers->width);
    for (int i = 0; i < 2; i++) {
        chain->buffer[i] = array_new(layers->dtype, shape, DENSE, NANS);
        chain->x[i] = array_on(chain->buffer[i], t);
    }
    double *const value[2] = {start->values, filled(start->count, 0)};
    for (int i = 0; i < LINKS; i++) {
        chain->kind[i] = (enum link)random_in(first, last);
        follow_link(layers, value[1 - i % 2], value[i % 2], chain->kind[i], i);
    }
    chain->wanted = value[LINKS % 2];
}

/* The chains take turns link by link, so that their streams run at once. */
static void run_chains(const struct layers *layers, const struct chain *chains, int count)
{
    for (int c = 0; c < count; c++)
        must(ops_copy(&chains[c].ctx, chains[c].x[0], chains[c].start));
    for (int i = 0; i < LINKS; i++)
        for (int c = 0; c < count; c++)
            must(run_link(layers, &chains[c], i));
}

static void capture(const struct layers *layers, struct chain *chain)
{
    cudaGraph_t graph = NULL;
    CHECK_CUDA(cudaStreamBeginCapture(chain->ctx.stream.native, cudaStreamCaptureModeGlobal));
    run_chains(layers, chain, 1);
    CHECK_CUDA(cudaStreamEndCapture(chain->ctx.stream.native, &graph));
    CHECK_CUDA(cudaGraphInstantiate(&chain->graph, graph, 0));
    CHECK_CUDA(cudaGraphDestroy(graph));
}

static void check_layers(struct layers layers, const struct target *t, enum link first, enum link last)
{
    struct chain chains[CHAINS];
    layers.bias = array_new(layers.dtype, SHAPE(layers.width), DENSE, INTEGERS);
    for (int64_t j = 0; j < layers.width; j++)
        layers.bias->values[j] = (double)random_in(-2, 2); /* sums stay under 256, which bf16 holds exactly */
    array_assign(layers.bias, layers.bias->values);
    layers.bias_on_gpu = array_on(layers.bias, t);
    for (int i = 0; i < PERMUTATIONS; i++)
        layers.permutation[i] = make_permutation(&layers, t);
    for (int c = 0; c < CHAINS; c++) {
        make_chain(&chains[c], &layers, t, first, last);
        capture(&layers, &chains[c]);
    }

    for (int run = 0; run < 2 * RUNS; run++) {
        const int count = run < 2 ? 1 : CHAINS;
        describe_case("%s, m %lld, width %lld, %s, %d streams", dtype_name(layers.dtype), (long long)layers.m,
                      (long long)layers.width, run % 2 ? "graph" : "eager", count);
        if (run % 2 == 0)
            run_chains(&layers, chains, count);
        for (int c = 0; run % 2 == 1 && c < count; c++)
            CHECK_CUDA(cudaGraphLaunch(chains[c].graph, chains[c].ctx.stream.native));
        for (int c = 0; c < count; c++) {
            must(ops_sync(&chains[c].ctx));
            CHECK_RESULT(chains[c].buffer[LINKS % 2], t, chains[c].wanted, NULL);
        }
    }

    for (int c = 0; c < CHAINS; c++) {
        CHECK_CUDA(cudaGraphExecDestroy(chains[c].graph));
        ops_free(t->ctx.handle, chains[c].scratch.data);
        ops_close(&chains[c].vendor);
    }
    for (int i = 0; i < PERMUTATIONS; i++) {
        ops_free(t->ctx.handle, layers.permutation[i].weights.data);
        ops_free(t->ctx.handle, layers.permutation[i].k_major.data);
        ops_free(t->ctx.handle, layers.permutation[i].quantised.data);
    }
    arrays_release();
}

/* Layers of which many are on the GPU at once, and layers of several waves. */
static void check_chains(enum link first, enum link last)
{
    static const struct layers cases[] = {
        {OPS_BF16, .m = 1, .width = 576},   {OPS_F16, .m = 7, .width = 2048},
        {OPS_BF16, .m = 16, .width = 4096}, {OPS_F32, .m = 3, .width = 1000},
        {OPS_F32, .m = 16, .width = 2048},  {OPS_F16, .m = 520, .width = 1024}};
    FOR_EACH_TARGET(t)
        for (int i = 0; i < COUNT(cases); i++)
            check_layers(cases[i], t, first, last);
}

static void each_product_reads_the_last_ones_output(void)
{
    check_chains(CONSTANT_WEIGHTS, FUSED_RESIDUAL);
}

static void weights_may_be_rewritten_just_before_use(void)
{
    check_chains(REWRITTEN_WEIGHTS, REWRITTEN_K_MAJOR);
}

static void products_mix_with_cublas_maps_and_copies(void)
{
    check_chains(CONSTANT_WEIGHTS, LINK_KINDS - 1);
}

int main(void)
{
    select_targets("cuda own");
    RUN_ON_TARGETS(each_product_reads_the_last_ones_output);
    RUN_ON_TARGETS(weights_may_be_rewritten_just_before_use);
    RUN_ON_TARGETS(products_mix_with_cublas_maps_and_copies);
    return finish_tests();
}
