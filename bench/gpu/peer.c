/* The GPU benchmark's peer: cuBLASLt as its manual advises, with nothing that would hold it back. */
#include "gpu.h"

#include "kit/families/product.h"

#include <cublasLt.h>
#include <stdlib.h>

static const size_t workspace_size = 32 << 20;
static void *workspace;
static cublasLtHandle_t handle;

struct peer {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t weights, x, y;
    cublasLtMatmulHeuristicResult_t choice;
};

struct peer *peer_plan(const struct trial *linear)
{
    const struct work *const work = &linear->work;
    const int64_t m = work->shape.size[0], n = work->shape.size[1], k = work->shape.size[2];
    const bool k_major = !(work->flags & OPS_TRANS_B);
    const void *const bias = linear->operands.in[BIAS].data;
    if (!handle) {
        MUST(cublasLtCreate(&handle));
        MUST(cudaMalloc(&workspace, workspace_size));
    }
    const cudaDataType_t type = work->type == OPS_F32   ? CUDA_R_32F
                                : work->type == OPS_F16 ? CUDA_R_16F
                                                        : CUDA_R_16BF;
    const int32_t transpose = k_major ? CUBLAS_OP_N : CUBLAS_OP_T;
    const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    const int64_t inner = k_major ? n : k;
    const int64_t outer = k_major ? k : n;
    struct peer *peer = malloc(sizeof *peer);
    if (!peer)
        abort();
    MUST(cublasLtMatmulDescCreate(&peer->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    MUST(cublasLtMatmulDescSetAttribute(peer->operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                        sizeof transpose));
    MUST(cublasLtMatmulDescSetAttribute(peer->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                        sizeof epilogue));
    MUST(cublasLtMatmulDescSetAttribute(peer->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias,
                                        sizeof bias));
    MUST(cublasLtMatrixLayoutCreate(&peer->weights, type, (uint64_t)inner, (uint64_t)outer, inner));
    MUST(cublasLtMatrixLayoutCreate(&peer->x, type, (uint64_t)k, (uint64_t)m, k));
    MUST(cublasLtMatrixLayoutCreate(&peer->y, type, (uint64_t)n, (uint64_t)m, n));

    cublasLtMatmulPreference_t preference = NULL;
    int found = 0;
    MUST(cublasLtMatmulPreferenceCreate(&preference));
    MUST(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                              &workspace_size, sizeof workspace_size));
    MUST(cublasLtMatmulAlgoGetHeuristic(handle, peer->operation, peer->weights, peer->x, peer->y, peer->y,
                                        preference, 1, &peer->choice, &found));
    MUST(found == 0);
    MUST(cublasLtMatmulPreferenceDestroy(preference));
    return peer;
}

void peer_run(const struct peer *peer, const struct operands *o)
{
    const float one = 1;
    const float zero = 0;
    MUST(cublasLtMatmul(handle, peer->operation, &one, o->in[WEIGHTS].data, peer->weights, o->in[0].data,
                        peer->x, &zero, o->out.data, peer->y, o->out.data, peer->y, &peer->choice.algo,
                        workspace, workspace_size, device.stream));
}

void peer_free(struct peer *peer)
{
    MUST(cublasLtMatmulDescDestroy(peer->operation));
    MUST(cublasLtMatrixLayoutDestroy(peer->weights));
    MUST(cublasLtMatrixLayoutDestroy(peer->x));
    MUST(cublasLtMatrixLayoutDestroy(peer->y));
    free(peer);
}
