/* Puts a product to cuBLASLt, and remembers which algorithm it chose.
 *
 * Its matrices are column-major and its epilogues need a column-major result, so it computes out' = b' a'. */
#include "cuda/cublas.h"

#include "cuda/algorithm_cache.h"
#include "cuda/product.h"
#include "dispatch/core/backend.h"

#include <cublasLt.h>
#include <string.h>

/* The _internal functions are what the header's inline ones call: they fill a descriptor without allocating.
 */
#define CUBLAS_FUNCTIONS(X)                                   \
    X(create, cublasLtCreate)                                 \
    X(destroy, cublasLtDestroy)                               \
    X(version, cublasLtGetVersion)                            \
    X(status_string, cublasLtGetStatusString)                 \
    X(operation_init, cublasLtMatmulDescInit_internal)        \
    X(operation_set, cublasLtMatmulDescSetAttribute)          \
    X(layout_init, cublasLtMatrixLayoutInit_internal)         \
    X(layout_set, cublasLtMatrixLayoutSetAttribute)           \
    X(preference_init, cublasLtMatmulPreferenceInit_internal) \
    X(preference_set, cublasLtMatmulPreferenceSetAttribute)   \
    X(heuristic, cublasLtMatmulAlgoGetHeuristic)              \
    X(algorithm_get, cublasLtMatmulAlgoConfigGetAttribute)    \
    X(matmul, cublasLtMatmul)

#define QUOTED(text) #text
#define LIBRARY_NAME(major) "libcublasLt.so." QUOTED(major)

enum { MAX_BATCH = 65535 };

struct cublas {
    CUBLAS_FUNCTIONS(FUNCTION_POINTER)
    cublasLtHandle_t handle;
    struct algorithm_cache cache;
};

struct descriptors {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t layout[MATRICES];
};

/* ---- Opening ---- */

static ops_status load(struct cublas *cublas)
{
#define ENTRY(member, symbol) {#symbol, offsetof(struct cublas, member)},
    static const struct symbol symbols[] = {CUBLAS_FUNCTIONS(ENTRY){NULL, 0}};
    TRY(opsi_cuda_bind(cublas, LIBRARY_NAME(CUBLAS_VER_MAJOR), symbols));
    const cublasStatus_t status = cublas->create(&cublas->handle);
    if (status != CUBLAS_STATUS_SUCCESS)
        return opsi_fail(OPS_ERR_UNAVAILABLE, "cuBLAS did not start: %s", cublas->status_string(status));
    return OPS_OK;
}

ops_status opsi_cublas_open(struct gpu *gpu, const struct settings *settings)
{
    void *memory = NULL;
    TRY(opsi_host_alloc(settings, &memory, sizeof(struct cublas), _Alignof(struct cublas)));
    struct cublas *cublas = memset(memory, 0, sizeof *cublas);
    const ops_status status = load(cublas);
    if (status == OPS_OK)
        gpu->cublas = cublas;
    else
        opsi_host_free(settings, cublas);
    return status;
}

void opsi_cublas_close(struct gpu *gpu, const struct settings *settings)
{
    (void)gpu->cublas->destroy(gpu->cublas->handle);
    opsi_host_free(settings, gpu->cublas);
}

size_t opsi_cublas_version(const struct gpu *gpu)
{
    return gpu->cublas->version();
}

/* ---- Putting the question ---- */

static int16_t alignment_of(uint64_t offsets)
{
    return (int16_t)(1 << __builtin_ctzll(offsets | CUBLAS_ALIGNMENT));
}

static cudaDataType_t cublas_type(int32_t dtype)
{
    switch (dtype) {
    case OPS_F32: return CUDA_R_32F;
    case OPS_F64: return CUDA_R_64F;
    case OPS_F16: return CUDA_R_16F;
    default: return CUDA_R_16BF;
    }
}

/* Reads the operand as runs that are contiguous along the given axis. */
static bool lay_out_along(struct matrix *matrix, const struct operand *operand, const int64_t shape[2],
                          int axis)
{
    const int64_t size = dtype_size(operand->dtype);
    const int64_t length = shape[axis];
    const int64_t runs = shape[!axis];
    const int64_t pitch = runs > 1 ? operand->stride[!axis] : round_up(length, CHUNK);
    const int64_t batch_stride = operand->stride[FIRST_BATCH];
    *matrix = (struct matrix){.rows = length,
                              .columns = runs,
                              .pitch = pitch,
                              .batch_stride = batch_stride,
                              .type = (int32_t)cublas_type(operand->dtype),
                              .transposed = (int16_t)(axis == ROW),
                              .alignment = alignment_of((uintptr_t)operand->data | (uint64_t)(pitch * size) |
                                                        (uint64_t)(batch_stride * size))};
    /* Some of its kernels hold a pitch in bytes in 32 bits. */
    return (length == 1 || operand->stride[axis] == 1) && pitch >= length && pitch <= INT32_MAX / size &&
           runs <= INT32_MAX && batch_stride >= 0;
}

static bool lay_out(struct matrix *matrix, const struct operand *operand, int64_t rows, int64_t columns)
{
    const int64_t shape[2] = {[COLUMN] = columns, [ROW] = rows};
    const int first = columns == 1 ? ROW : COLUMN;
    return lay_out_along(matrix, operand, shape, first) || lay_out_along(matrix, operand, shape, !first);
}

bool opsi_cublas_addresses(const struct operand *operand, int64_t rows, int64_t columns)
{
    struct matrix unused;
    return lay_out(&unused, operand, rows, columns);
}

/* Otherwise it may add a bias to a sum that it has already rounded to 16 bits. */
static bool in_whole_chunks(const struct product *product)
{
    const struct map *map = &product->map;
    const struct operand *const operands[] = {&product->a, &product->b, &map->out};
    for (int i = 0; i < 3; i++) {
        if (!in_chunks_either_way(operands[i], map->rank))
            return false;
    }
    return (map->shape[COLUMN] | product->k) % (CHUNK / 2) == 0;
}

/* The addend goes in as the bias epilogue if it is a row, or else as the matrix C. */
static bool ask_for_output(struct question *question, const struct product *product, int32_t dtype)
{
    const struct map *map = &product->map;
    const struct operand *addend = &map->in[0];
    if (has_program(map) || (map->out.dtype != dtype && map->out.dtype != OPS_F32) ||
        !lay_out_along(&question->matrix[RESULT], &map->out, map->shape, COLUMN))
        return false;
    question->matrix[ADDEND] = question->matrix[RESULT];
    if (!addend->data)
        return true;
    if (addend->dtype != map->out.dtype)
        return false;
    if (product->beta == 1 && addend->data != map->out.data && addend->stride[COLUMN] == 1 &&
        addend->stride[ROW] == 0 && addend->stride[FIRST_BATCH] == 0 &&
        (uintptr_t)addend->data % CHUNK == 0) {
        question->bias_alignment = alignment_of((uintptr_t)addend->data);
        return dtype_size(addend->dtype) > 2 || in_whole_chunks(product);
    }
    /* It would round the product to C's type before it adds C. */
    question->adds = true;
    return dtype_size(addend->dtype) > 2 &&
           lay_out_along(&question->matrix[ADDEND], addend, map->shape, COLUMN);
}

bool opsi_cublas_finishes(const struct product *product, int32_t dtype)
{
    struct question unused;
    return ask_for_output(&unused, product, dtype);
}

static cublasComputeType_t compute_type(const struct product *product)
{
    if (product->map.is_f64)
        return CUBLAS_COMPUTE_64F;
    const bool may_round = product->a.dtype == OPS_F32 && (product->map.flags & OPS_FAST_MATH);
    return may_round ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

static bool ask(struct question *question, const struct call *call, const struct product *product)
{
    const struct map *map = &product->map;
    const int64_t batch = batch_count(map);
    if (map->rank > FIRST_BATCH + 1 || batch > MAX_BATCH || product->a.dtype != product->b.dtype)
        return false;

    *question = (struct question){
        .batch = (int32_t)batch,
        .compute = (int32_t)compute_type(product),
        .workspace_size = (uint64_t)smaller((int64_t)call->workspace.size, cublas_workspace_size(call->gpu))};
    if (!lay_out(&question->matrix[FIRST], &product->b, product->k, map->shape[COLUMN]) ||
        !lay_out(&question->matrix[SECOND], &product->a, map->shape[ROW], product->k) ||
        !ask_for_output(question, product, product->a.dtype))
        return false;

    /* On sm_12x it reads out of bounds where the matrices of a batch overlap, or are one. */
    for (int i = 0; i < MATRICES && batch > 1 && call->gpu->architecture / 10 == 12; i++) {
        const struct matrix *matrix = &question->matrix[i];
        if (matrix->batch_stride < (matrix->columns - 1) * matrix->pitch + matrix->rows)
            return false;
    }
    return true;
}

/* ---- Descriptors ---- */

#define SET(function, descriptor, attribute, value) \
    (cublas->function(descriptor, attribute, &(value), sizeof(value)) == CUBLAS_STATUS_SUCCESS)

static bool describe_matrix(const struct cublas *cublas, cublasLtMatrixLayout_t layout,
                            const struct matrix *matrix, int32_t batch)
{
    if (cublas->layout_init(layout, sizeof *layout, (cudaDataType_t)matrix->type, (uint64_t)matrix->rows,
                            (uint64_t)matrix->columns, matrix->pitch) != CUBLAS_STATUS_SUCCESS)
        return false;
    return batch == 1 ||
           (SET(layout_set, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch) &&
            SET(layout_set, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix->batch_stride));
}

static bool describe(const struct cublas *cublas, struct descriptors *descriptors,
                     const struct question *question, const void *bias)
{
    for (int i = 0; i < MATRICES; i++) {
        if (!describe_matrix(cublas, &descriptors->layout[i], &question->matrix[i], question->batch))
            return false;
    }
    cublasLtMatmulDesc_t operation = &descriptors->operation;
    const int32_t first = question->matrix[FIRST].transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    const int32_t second = question->matrix[SECOND].transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    const cudaDataType_t scale_type = question->compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
    return cublas->operation_init(operation, sizeof *operation, (cublasComputeType_t)question->compute,
                                  scale_type) == CUBLAS_STATUS_SUCCESS &&
           SET(operation_set, operation, CUBLASLT_MATMUL_DESC_TRANSA, first) &&
           SET(operation_set, operation, CUBLASLT_MATMUL_DESC_TRANSB, second) &&
           (question->bias_alignment == 0 ||
            (SET(operation_set, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue) &&
             SET(operation_set, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias)));
}

/* ---- Choosing the algorithm ---- */

/* From 12.8 to 13.1, on sm_10x and Thor, algorithm 66 gives wrong results while another kernel uses tensor
 * memory (NVIDIA's 5807900). */
static bool has_faulty_algorithm(const struct gpu *gpu)
{
    const size_t version = opsi_cublas_version(gpu);
    return gpu->architecture >= 100 && gpu->architecture < 120 && version >= 120800 && version < 130200;
}

static bool is_faulty(const struct cublas *cublas, const cublasLtMatmulAlgo_t *algorithm)
{
    int32_t id = 0;
    size_t written = 0;
    return cublas->algorithm_get(algorithm, CUBLASLT_ALGO_CONFIG_ID, &id, sizeof id, &written) !=
               CUBLAS_STATUS_SUCCESS ||
           id == 66;
}

/* Says whether cuBLASLt answered. */
static bool consult(const struct gpu *gpu, const struct question *question, struct descriptors *d,
                    struct answer *answer)
{
    enum { CANDIDATES = 32 };
    const struct cublas *cublas = gpu->cublas;
    static const cublasLtMatmulPreferenceAttributes_t alignments[MATRICES] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    /* The other ways to split k hold partial sums in the output's type, which may have only 16 bits. */
    const int32_t type = question->matrix[FIRST].type;
    const uint32_t reduction = type == CUDA_R_32F || type == CUDA_R_64F
                                   ? CUBLASLT_REDUCTION_SCHEME_MASK
                                   : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    cublasLtMatmulPreferenceOpaque_t preference;
    bool ready =
        cublas->preference_init(&preference, sizeof preference) == CUBLAS_STATUS_SUCCESS &&
        SET(preference_set, &preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reduction) &&
        SET(preference_set, &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, question->workspace_size);
    for (int i = 0; i < MATRICES; i++) {
        const uint32_t alignment = (uint32_t)question->matrix[i].alignment;
        ready = ready && SET(preference_set, &preference, alignments[i], alignment);
    }

    const bool choosy = has_faulty_algorithm(gpu);
    cublasLtMatmulHeuristicResult_t best[CANDIDATES];
    int count = 0;
    if (!ready || cublas->heuristic(cublas->handle, &d->operation, &d->layout[FIRST], &d->layout[SECOND],
                                    &d->layout[ADDEND], &d->layout[RESULT], &preference,
                                    choosy ? CANDIDATES : 1, best, &count) != CUBLAS_STATUS_SUCCESS)
        return false;
    for (int i = 0; i < count && !answer->possible; i++)
        *answer = (struct answer){!(choosy && is_faulty(cublas, &best[i].algo)), best[i].algo};
    return true;
}

/* A failure is not remembered: it may be only that some stream is being captured (NVIDIA's 6288786). */
static struct answer answer_to(const struct gpu *gpu, const struct question *question,
                               struct descriptors *descriptors)
{
    struct algorithm_cache *cache = &gpu->cublas->cache;
    struct answer answer = {.possible = false};
    if (!recall(cache, question, &answer) && consult(gpu, question, descriptors, &answer))
        remember(cache, question, &answer);
    return answer;
}

/* ---- Running ---- */

ops_status opsi_cublas_try(const struct call *call, const struct product *product, bool *done)
{
    struct cublas *cublas = call->gpu->cublas;
    const struct map *map = &product->map;
    struct question question;
    struct descriptors d;
    *done = false;
    if (!ask(&question, call, product) || !describe(cublas, &d, &question, map->in[0].data))
        return OPS_OK;
    const struct answer answer = answer_to(call->gpu, &question, &d);
    if (!answer.possible)
        return OPS_OK;

    const double wide[2] = {product->alpha, question.adds ? product->beta : 0};
    const float narrow[2] = {(float)wide[0], (float)wide[1]};
    const cublasStatus_t status = cublas->matmul(
        cublas->handle, &d.operation, map->is_f64 ? (const void *)&wide[0] : &narrow[0], product->b.data,
        &d.layout[FIRST], product->a.data, &d.layout[SECOND],
        map->is_f64 ? (const void *)&wide[1] : &narrow[1], question.adds ? map->in[0].data : map->out.data,
        &d.layout[ADDEND], map->out.data, &d.layout[RESULT], &answer.algorithm, call->workspace.data,
        question.workspace_size, call->stream);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
        return OPS_OK;
    if (status != CUBLAS_STATUS_SUCCESS)
        return opsi_fail(OPS_ERR_DEVICE, "cuBLAS failed: %s", cublas->status_string(status));
    *done = true;
    opsi_set_path("cublas");
    return OPS_OK;
}
