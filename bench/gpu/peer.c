/* The GPU benchmark's peer: cuBLASLt as its manual advises, with nothing that would hold it back. */
#include "gpu.h"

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

struct peer *peer_plan(const struct layer *layer)
{
    if (!handle) {
        MUST(cublasLtCreate(&handle));
        MUST(cudaMalloc(&workspace, workspace_size));
    }
    const cudaDataType_t type = layer->dtype == OPS_F32   ? CUDA_R_32F
                                : layer->dtype == OPS_F16 ? CUDA_R_16F
                                                          : CUDA_R_16BF;
    const int32_t transpose = layer->k_major ? CUBLAS_OP_N : CUBLAS_OP_T;
    const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    const int64_t inner = layer->k_major ? layer->n : layer->k;
    const int64_t outer = layer->k_major ? layer->k : layer->n;
    struct peer *peer = malloc(sizeof *peer);
    if (!peer)
        abort();
    MUST(cublasLtMatmulDescCreate(&peer->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    MUST(cublasLtMatmulDescSetAttribute(peer->operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                        sizeof transpose));
    MUST(cublasLtMatmulDescSetAttribute(peer->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                        sizeof epilogue));
    MUST(cublasLtMatmulDescSetAttribute(peer->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &layer->bias,
                                        sizeof layer->bias));
    MUST(cublasLtMatrixLayoutCreate(&peer->weights, type, (uint64_t)inner, (uint64_t)outer, inner));
    MUST(cublasLtMatrixLayoutCreate(&peer->x, type, (uint64_t)layer->k, (uint64_t)layer->m, layer->k));
    MUST(cublasLtMatrixLayoutCreate(&peer->y, type, (uint64_t)layer->n, (uint64_t)layer->m, layer->n));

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

void peer_run(const struct peer *peer, cudaStream_t stream, const struct layer *layer)
{
    const float one = 1;
    const float zero = 0;
    MUST(cublasLtMatmul(handle, peer->operation, &one, layer->weights, peer->weights, layer->x, peer->x,
                        &zero, layer->y, peer->y, layer->y, peer->y, &peer->choice.algo, workspace,
                        workspace_size, stream));
}

void peer_free(struct peer *peer)
{
    MUST(cublasLtMatmulDescDestroy(peer->operation));
    MUST(cublasLtMatrixLayoutDestroy(peer->weights));
    MUST(cublasLtMatrixLayoutDestroy(peer->x));
    MUST(cublasLtMatrixLayoutDestroy(peer->y));
    free(peer);
}
