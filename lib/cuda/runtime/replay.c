/* Captures launches on a stream of its own. The driver keeps their early starts as the graph's edges. */
#include "cuda/runtime/replay.h"

#include "cuda/runtime/context.h"
#include "cuda/runtime/kernels.h"
#include "cuda/runtime/memory.h"

static ops_status begin(ops_context *ctx)
{
    const struct driver *const driver = &call_of(ctx).gpu->driver;
    TRY(opsi_cuda_stream_create(ctx->handle, &ctx->stream));
    /* The other modes would forbid other threads, or cuBLAS, to allocate meanwhile. */
    const CUresult result = driver->capture_begin(ctx->stream.native, CU_STREAM_CAPTURE_MODE_RELAXED);
    if (result != CUDA_SUCCESS)
        opsi_cuda_stream_destroy(ctx->handle, ctx->stream);
    return checked(driver, result, "start a CUDA graph");
}

/* Without the upload, the first run would allocate. */
static CUresult instantiate(const struct call *call, CUgraph graph, void **capture)
{
    const struct driver *const driver = &call->gpu->driver;
    CUgraphExec executable = NULL;
    CUresult result = driver->graph_instantiate(&executable, graph, 0);
    if (result != CUDA_SUCCESS)
        return result;
    *capture = executable;
    result = driver->graph_upload(executable, call->stream);
    return result == CUDA_SUCCESS ? driver->stream_synchronize(call->stream) : result;
}

static ops_status end(const ops_context *ctx, ops_status status, void **capture)
{
    const struct call call = call_of(ctx);
    const struct driver *const driver = &call.gpu->driver;
    CUgraph graph = NULL;
    CUresult result = driver->capture_end(call.stream, &graph);
    if (result == CUDA_SUCCESS && status == OPS_OK)
        result = instantiate(&call, graph, capture);
    if (graph)
        (void)driver->graph_destroy(graph);
    opsi_cuda_stream_destroy(ctx->handle, ctx->stream);
    return status == OPS_OK ? checked(driver, result, "make a CUDA graph") : status;
}

/* One graph cannot be launched into the capture of another. There the steps go one by one, after a kernel
 * that does not start early, so that neither can they. */
static ops_status replay(const ops_context *ctx, void *capture, bool *replayed)
{
    const struct call call = call_of(ctx);
    const struct driver *const driver = &call.gpu->driver;
    const struct launch fence = {
        .kernel = KERNEL_NAMED(fence), .blocks = 1, .block_rows = 1, .threads = 1, .in_turn = true};
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    TRY(checked(driver, driver->stream_capturing(call.stream, &capturing), "query the stream"));
    *replayed = capturing == CU_STREAM_CAPTURE_STATUS_NONE;
    if (!*replayed)
        return opsi_cuda_launch(&call, &fence, NULL);
    opsi_set_path("cuda/graph");
    return checked(driver, driver->graph_launch(capture, call.stream), "launch a CUDA graph");
}

static void destroy(const ops_context *ctx, void *capture)
{
    bool switched;
    if (opsi_cuda_enter(ctx, &switched) != OPS_OK)
        return;
    (void)call_of(ctx).gpu->driver.executable_destroy(capture);
    (void)opsi_cuda_leave(ctx, switched, OPS_OK);
}

const struct replayer opsi_cuda_replayer = {begin, end, replay, destroy};
