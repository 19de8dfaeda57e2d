/* The library beside a program's own use of CUDA: graphs, contexts, threads and kinds of memory. */
#include "config.h"

#include "cuda_driver.h"
#include "support/graph.h"

#include <cuda_runtime_api.h>
#include <pthread.h>

static struct array *constant(ops_dtype dtype, struct shape shape, double value)
{
    return array_constant(dtype, shape, DENSE, value);
}

static cudaGraphExec_t end_capture(const ops_context *ctx, bool may_allocate)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t runnable = NULL;
    cudaGraphNode_t nodes[256];
    size_t count = COUNT(nodes);
    CHECK_CUDA(cudaStreamEndCapture(ctx->stream.native, &graph));
    CHECK_CUDA(cudaGraphGetNodes(graph, nodes, &count));
    CHECK(count > 0);
    for (size_t i = 0; i < count; i++) {
        enum cudaGraphNodeType type = cudaGraphNodeTypeMemAlloc;
        CHECK_CUDA(cudaGraphNodeGetType(nodes[i], &type));
        CHECK(may_allocate || type != cudaGraphNodeTypeMemAlloc);
    }
    CHECK_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
    CHECK_CUDA(cudaGraphDestroy(graph));
    return runnable;
}

static void replay(const ops_context *ctx, cudaGraphExec_t graph, int times)
{
    for (int i = 0; i < times; i++)
        CHECK_CUDA(cudaGraphLaunch(graph, ctx->stream.native));
    CHECK_OK(ops_sync(ctx));
    CHECK_CUDA(cudaGraphExecDestroy(graph));
}

/* This runs first, so nothing has been launched or planned before the capture. k is long enough to be split.
 */
static void the_first_products_can_be_captured_on_another_stream(void)
{
    enum { M = 64, N = 64, K = 8192, REPLAYS = 100 };
    struct array *const a = constant(OPS_BF16, SHAPE(M, K), 1), *const b =
                                                                    constant(OPS_BF16, SHAPE(N, K), 0.5);
    struct array *const sums = constant(OPS_F32, SHAPE(M, N), 0), *const fused =
                                                                      constant(OPS_F32, SHAPE(M, N), 0);
    const ops_expr expr = expression("relu(x0) + x1");
    FOR_EACH_TARGET(t) {
        const ops_tensor x = array_on(a, t), weights = array_on(b, t), c = array_on(sums, t),
                         y = array_on(fused, t);
        ops_context ctx = t->ctx;
        must(ops_stream_create(ctx.handle, &ctx.stream));
        CHECK_CUDA(cudaStreamBeginCapture(ctx.stream.native, cudaStreamCaptureModeGlobal));
        CHECK_OK(ops_gemm(&ctx, c, 1, x, weights, 1, OPS_TRANS_B));
        CHECK_OK(ops_linear_map(&ctx, y, x, weights, ops_none(), &expr, &y, 1, OPS_TRANS_B));
        CHECK_OK(ops_add(&ctx, y, y, c));
        replay(&ctx, end_capture(&ctx, false), REPLAYS);
        CHECK_ALL(sums, t, 0.5 * K * REPLAYS);
        CHECK_ALL(fused, t, 0.5 * K * (REPLAYS + 0.5 * REPLAYS * (REPLAYS + 1)));
        ops_stream_destroy(ctx.handle, ctx.stream);
    }
}

/* The caller's own kernel moves the length on, which the graph's steps would otherwise read early. */
static void a_graph_runs_by_itself_and_in_the_callers_capture(void)
{
    enum { KEYS = 2000, SIZE = 64, STEP = 190, REPLAYS = 4 };
    double *const values = filled((int64_t)KEYS * SIZE, 0);
    for (int i = 0; i < KEYS * SIZE; i += STEP * SIZE)
        for (int j = 0; j < SIZE; j++)
            values[i + j] = 2.0 * i / SIZE + STEP; /* the mean of the first n steps is n */
    struct array *const v = array_of(OPS_F16, SHAPE(1, KEYS, SIZE), values),
                        *const zeros = constant(OPS_F16, SHAPE(1, KEYS, SIZE), 0),
                        *const mean = constant(OPS_F16, SHAPE(1, 1, SIZE), 0),
                        *const total = constant(OPS_F32, SHAPE(1, 1, SIZE), 0),
                        *const length = constant(OPS_I32, SHAPE(1), 0);
    const ops_expr longer = expression("x0 + 190");
    FOR_EACH_TARGET(t) {
        const ops_tensor k = array_on(zeros, t), out = array_on(mean, t), sum = array_on(total, t);
        const ops_attention_options options = {.lengths = array_on(length, t)};
        const struct recording r = begin_on(t);
        ops_attention(&r.ctx, out, ops_slice(k, 1, 0, 1), k, array_on(v, t), &options, 0);
        ops_add(&r.ctx, sum, sum, out);
        CHECK_OK(ops_graph_end(r.graph));
        for (int captured = 0; captured < 2; captured++) {
            if (captured)
                CHECK_CUDA(cudaStreamBeginCapture(t->ctx.stream.native, cudaStreamCaptureModeGlobal));
            for (int run = 0; run < 2; run++) {
                CHECK_OK(ops_map(&t->ctx, options.lengths, &longer, &options.lengths, 1, 0));
                CHECK_OK(ops_graph_run(&t->ctx, r.graph));
            }
            CHECK(captured || strcmp(ops_last_path(), "cuda/graph") == 0);
        }
        replay(&t->ctx, end_capture(&t->ctx, false), REPLAYS);
        CHECK_ALL(total, t, (1 + REPLAYS) * (3 + 2 * REPLAYS));
        discard(r.graph, t);
    }
}

static void memory_that_a_graph_allocates_is_usable(void)
{
    struct array *const a = constant(OPS_F32, SHAPE(8, 8), 2), *const out = constant(OPS_F32, SHAPE(8, 8), 0);
    FOR_EACH_TARGET(t) {
        const ops_tensor x = array_on(a, t), y = array_on(out, t);
        ops_tensor between = x;
        CHECK_CUDA(cudaStreamBeginCapture(t->ctx.stream.native, cudaStreamCaptureModeGlobal));
        CHECK_CUDA(cudaMallocAsync(&between.data, 64 * sizeof(float), t->ctx.stream.native));
        CHECK_OK(ops_add(&t->ctx, between, x, x));
        CHECK_OK(ops_linear(&t->ctx, y, between, x, ops_none(), 0));
        CHECK_CUDA(cudaFreeAsync(between.data, t->ctx.stream.native));
        replay(&t->ctx, end_capture(&t->ctx, true), 2);
        CHECK_ALL(out, t, 64);
    }
}

static void check_host_memory_is_refused(const ops_context *ctx, ops_tensor y, ops_tensor x)
{
    static float values[64];
    const ops_tensor host = ops_matrix(values, OPS_F32, 8, 8);
    CHECK_ERROR(ops_linear(ctx, host, x, x, x, 0), OPS_ERR_ARGUMENT, ": out is at");
    CHECK_ERROR(ops_linear(ctx, y, host, x, x, 0), OPS_ERR_ARGUMENT, ": a is at");
    CHECK_ERROR(ops_linear(ctx, y, x, host, x, 0), OPS_ERR_ARGUMENT, ": b is at");
    CHECK_ERROR(ops_linear(ctx, y, x, x, host, 0), OPS_ERR_ARGUMENT, ": bias is at");
    CHECK_ERROR(ops_add(ctx, y, x, host), OPS_ERR_ARGUMENT, "cannot reach");
}

static void unreachable_memory_is_an_error_and_not_a_fault(void)
{
    struct array *const a = constant(OPS_F32, SHAPE(8, 8), 2), *const out = constant(OPS_F32, SHAPE(8, 8), 7);
    FOR_EACH_TARGET(t) {
        const ops_tensor x = array_on(a, t), y = array_on(out, t);
        ops_tensor overlong = x;
        overlong.stride[0] = INT64_C(1) << 36;
        CHECK_ERROR(ops_copy(&t->ctx, y, overlong), OPS_ERR_ARGUMENT, "past the end");

        int reaches_host = 0;
        CHECK_CUDA(cudaDeviceGetAttribute(&reaches_host, cudaDevAttrPageableMemoryAccess, 0));
        if (!reaches_host) {
            CHECK_ERROR(ops_upload(&t->ctx, out->values, a->values, 8), OPS_ERR_ARGUMENT, "dst is at");
            check_host_memory_is_refused(&t->ctx, y, x);
            CHECK_CUDA(cudaStreamBeginCapture(t->ctx.stream.native, cudaStreamCaptureModeGlobal));
            check_host_memory_is_refused(&t->ctx, y, x);
            CHECK_OK(ops_copy(&t->ctx, y, y));
            CHECK_OK(ops_add(&t->ctx, x, x, x));
            replay(&t->ctx, end_capture(&t->ctx, false), 1);
        }
        if (!reaches_host && t->config.vendor == OPS_VENDOR_ALWAYS) {
            ops_context ctx = t->ctx;
            ctx.workspace = (ops_workspace){temporary(4096), 4096};
            CHECK_ERROR(ops_linear(&ctx, y, x, x, x, 0), OPS_ERR_ARGUMENT, "the workspace is at");
        }
        CHECK_ALL(out, t, 7);
    }
}

static void pinned_and_managed_memory_and_the_default_stream_work(void)
{
    FOR_EACH_TARGET(t) {
        const ops_context ctx = {.handle = t->ctx.handle};
        float *pinned = NULL, *managed = NULL;
        if (!CHECK_CUDA(cudaMallocHost((void **)&pinned, sizeof(float))) ||
            !CHECK_CUDA(cudaMallocManaged((void **)&managed, sizeof(float), cudaMemAttachGlobal)))
            continue;
        *pinned = 3;
        const ops_tensor x = ops_matrix(pinned, OPS_F32, 1, 1);
        CHECK_OK(ops_linear(&ctx, ops_matrix(managed, OPS_F32, 1, 1), x, x, x, 0));
        CHECK_OK(ops_sync(&ctx));
        CHECK(*managed == 12);
        CHECK_CUDA(cudaFreeHost(pinned));
        CHECK_CUDA(cudaFree(managed));
    }
}

static void use_and_expect_context(const struct target *t, CUcontext expected)
{
    struct target own = *t;
    CUcontext current = NULL;
    float values[32 * 32] = {3};
    must(ops_open(&own.ctx, &t->config));
    const ops_tensor x = device_matrix(&own, OPS_F32, 32, 32), y = device_matrix(&own, OPS_F32, 32, 32);
    CHECK_OK(ops_upload(&own.ctx, x.data, values, sizeof values));
    CHECK_OK(ops_linear(&own.ctx, y, x, x, x, 0));
    CHECK_OK(ops_add(&own.ctx, y, y, x));
    CHECK_OK(ops_download(&own.ctx, values, y.data, sizeof values));
    CHECK(values[0] == 15);
    CHECK_ERROR(ops_download(&own.ctx, values, y.data, (size_t)1 << 40), OPS_ERR_ARGUMENT, "past the end");
    ops_free(own.ctx.handle, x.data);
    ops_free(own.ctx.handle, y.data);
    ops_close(&own.ctx);
    CHECK_CUDA(DRIVER(cuCtxGetCurrent)(&current));
    CHECK(current == expected);
}

static void the_current_context_is_left_as_it_was(void)
{
    FOR_EACH_TARGET(t) {
        CHECK_CUDA(DRIVER(cuCtxSetCurrent)(NULL));
        use_and_expect_context(t, NULL);
        CUcontext other = create_context();
        use_and_expect_context(t, other);
        CHECK_CUDA(DRIVER(cuCtxDestroy_v2)(other));
    }
}

enum { CALLERS = 8, CALLS = 40, SIDE = 96 };

struct caller {
    ops_context ctx;
    ops_tensor ones, sums;
    bool failed;
};

/* Each call has another shape, so the callers fill and search the cache of plans together. */
static void *call_repeatedly(void *argument)
{
    struct caller *const caller = argument;
    for (unsigned i = 0; i < CALLS; i++) {
        const unsigned flags = i % 4;
        const ops_tensor a = ops_slice(caller->ones, flags & OPS_TRANS_A ? 0 : 1, 0, i + 1);
        const ops_tensor b = ops_slice(caller->ones, flags & OPS_TRANS_B ? 1 : 0, 0, i + 1);
        caller->failed |= ops_gemm(&caller->ctx, caller->sums, 1, a, b, 1, flags) != OPS_OK;
    }
    caller->failed |= ops_sync(&caller->ctx) != OPS_OK;
    return NULL;
}

static void threads_share_a_handle(void)
{
    struct array *const ones = constant(OPS_F16, SHAPE(SIDE, SIDE), 1), *sums[CALLERS];
    FOR_EACH_TARGET(t) {
        const ops_tensor factor = array_on(ones, t);
        const size_t share = t->ctx.workspace.size / CALLERS;
        struct caller callers[CALLERS];
        pthread_t threads[CALLERS];
        for (int i = 0; i < CALLERS; i++) {
            sums[i] = constant(OPS_F16, SHAPE(SIDE, SIDE), i);
            callers[i] = (struct caller){t->ctx, factor, array_on(sums[i], t), false};
            if (share > 0)
                callers[i].ctx.workspace =
                    (ops_workspace){(char *)t->ctx.workspace.data + (size_t)i * share, share};
            must(ops_stream_create(t->ctx.handle, &callers[i].ctx.stream));
        }
        for (int i = 0; i < CALLERS; i++)
            CHECK(pthread_create(&threads[i], NULL, call_repeatedly, &callers[i]) == 0);
        for (int i = 0; i < CALLERS; i++) {
            CHECK(pthread_join(threads[i], NULL) == 0 && !callers[i].failed);
            CHECK_ALL(sums[i], t, i + 0.5 * CALLS * (CALLS + 1));
            ops_stream_destroy(t->ctx.handle, callers[i].ctx.stream);
        }
    }
}

/* a's last row is twice the others, so that an index that wraps shows at either end. */
static void check_huge_output(const struct target *t, ops_tensor out)
{
    enum { K = 64 };
    const int64_t size = out.shape[0];
    struct array *const row = constant(OPS_BF16, SHAPE(1, size), 0);
    const ops_tensor one = array_on(constant(OPS_BF16, SHAPE(1), 1), t);
    const ops_tensor a = device_matrix(t, OPS_BF16, size, K), b = device_matrix(t, OPS_BF16, size, K);
    must(ops_copy(&t->ctx, a, one));
    must(ops_copy(&t->ctx, b, one));
    must(ops_add(&t->ctx, ops_slice(a, 0, size - 1, 1), one, one));
    CHECK_OK(ops_copy(&t->ctx, out, one));
    CHECK_OK(ops_linear(&t->ctx, out, a, b, ops_none(), OPS_TRANS_B));
    CHECK_OK(ops_add(&t->ctx, out, out, one));
    const int64_t rows[] = {0, size / 2, size - 2, size - 1};
    for (int i = 0; i < COUNT(rows); i++) {
        must(ops_copy(&t->ctx, array_on(row, t), ops_slice(out, 0, rows[i], 1)));
        CHECK_ALL(row, t, (rows[i] == size - 1 ? 2 * K : K) + 1);
    }
    ops_free(t->ctx.handle, a.data);
    ops_free(t->ctx.handle, b.data);
}

static void outputs_pass_two_to_the_31_elements(void)
{
    enum { ODD = 46341, ALIGNED = 46344 };
    FOR_EACH_TARGET(t) {
        void *memory = NULL;
        if (!affordable((int64_t)ALIGNED * ALIGNED * 64))
            continue;
        if (ops_alloc(t->ctx.handle, &memory, (size_t)ALIGNED * ALIGNED * 2) != OPS_OK) {
            skip_test("this GPU has less than 4 GiB free");
            continue;
        }
        check_huge_output(t, ops_matrix(memory, OPS_BF16, ODD, ODD));
        check_huge_output(t, ops_matrix(memory, OPS_BF16, ALIGNED, ALIGNED));
        ops_free(t->ctx.handle, memory);
    }
}

int main(void)
{
    select_targets("cuda");
    RUN_ON_TARGETS(the_first_products_can_be_captured_on_another_stream);
    RUN_ON_TARGETS(a_graph_runs_by_itself_and_in_the_callers_capture);
    RUN_ON_TARGETS(memory_that_a_graph_allocates_is_usable);
    RUN_ON_TARGETS(unreachable_memory_is_an_error_and_not_a_fault);
    RUN_ON_TARGETS(pinned_and_managed_memory_and_the_default_stream_work);
    RUN_ON_TARGETS(the_current_context_is_left_as_it_was);
    RUN_ON_TARGETS(threads_share_a_handle);
    RUN_ON_TARGETS(outputs_pass_two_to_the_31_elements);
    return finish_tests();
}
