/* libops inside a CUDA program: on the program's own stream and memory, between its own kernels, in a graph.
 *
 *   nvcc graph.cu $(pkg-config --cflags --libs ops) */
#include <ops.h>

#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 256, STEPS = 100, EXIT_NO_GPU = 77 };

static void must(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "graph: %s\n", cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

static void must(ops_status status)
{
    if (status != OPS_OK) {
        fprintf(stderr, "graph: %s\n", ops_last_error());
        exit(status == OPS_ERR_UNAVAILABLE ? EXIT_NO_GPU : EXIT_FAILURE);
    }
}

struct model {
    float weights[WIDTH][WIDTH], state[WIDTH], next[WIDTH];
};

static __global__ void count_up(model *m)
{
    m->state[threadIdx.x] = m->next[threadIdx.x] + 1;
}

/* state = relu(state W') + 1. Operators neither allocate nor wait, so even the first can be captured. */
static cudaGraphExec_t capture_step(const ops_context *ctx, model *m)
{
    const cudaStream_t stream = (cudaStream_t)ctx->stream.native;
    ops_tensor weights = ops_matrix(m->weights, OPS_F32, WIDTH, WIDTH);
    weights.flags = OPS_CONSTANT; /* so they can be fetched while the previous kernel is still running */
    ops_expr relu;
    must(ops_expr_parse(&relu, "relu(x0)"));

    cudaGraph_t graph;
    cudaGraphExec_t step;
    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    must(ops_linear_map(ctx, ops_vector(m->next, OPS_F32, WIDTH), ops_vector(m->state, OPS_F32, WIDTH),
                        weights, ops_none(), &relu, NULL, 0, OPS_TRANS_B));
    count_up<<<1, WIDTH, 0, stream>>>(m);
    must(cudaStreamEndCapture(stream, &graph));
    must(cudaGraphInstantiate(&step, graph, 0));
    must(cudaGraphDestroy(graph));
    return step;
}

int main()
{
    ops_config config = {};
    config.device = OPS_DEVICE_CUDA;
    ops_context ctx = {};
    must(ops_handle_create(&ctx.handle, &config));

    cudaStream_t stream;
    must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    ctx.stream.native = stream;
    ctx.workspace.size = ops_workspace_size(ctx.handle);
    must(cudaMalloc(&ctx.workspace.data, ctx.workspace.size));

    /* These weights rotate the state by one place, so the result is easy to foretell. */
    static model host;
    for (int i = 0; i < WIDTH; i++) {
        host.weights[i][(i + 1) % WIDTH] = 1;
        host.state[i] = (float)i;
    }
    model *device;
    must(cudaMalloc(&device, sizeof host));
    must(cudaMemcpyAsync(device, &host, sizeof host, cudaMemcpyHostToDevice, stream));
    must(cudaStreamSynchronize(stream)); /* from here on the weights are constant */

    const cudaGraphExec_t step = capture_step(&ctx, device);
    for (int i = 0; i < STEPS; i++)
        must(cudaGraphLaunch(step, stream));
    must(cudaMemcpyAsync(&host, device, sizeof host, cudaMemcpyDeviceToHost, stream));
    must(cudaStreamSynchronize(stream));

    int right = 0;
    for (int i = 0; i < WIDTH; i++)
        right += host.state[i] == (float)((i + STEPS) % WIDTH + STEPS);
    printf("%d of %d values right after %d replays of %s\n", right, WIDTH, STEPS, ops_last_path());

    must(cudaGraphExecDestroy(step));
    must(cudaFree(device));
    must(cudaFree(ctx.workspace.data));
    must(cudaStreamDestroy(stream));
    ops_handle_destroy(ctx.handle);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fputs("graph: cannot write to standard output\n", stderr);
        return EXIT_FAILURE;
    }
    return right == WIDTH ? EXIT_SUCCESS : EXIT_FAILURE;
}
