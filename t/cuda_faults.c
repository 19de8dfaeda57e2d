/* The guards against cuBLASLt's known faults, and against GPUs of other kinds than this one. The linker
 * routes the library's dlsym through here, so that the driver and cuBLASLt can be made to tell other stories.
 */
#include "config.h"

#include "cuda/vendor/algorithm_cache.h"
#include "cuda_support.h"

#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>

static struct story {
    int major; /* of the compute capability */
    int shared_per_block;
    bool reaches_host, launches_nothing;
    int failing_heuristics;
    int first_candidates_are_66;
    size_t version;
} story;

static int heuristics, batched_matmuls;

static __typeof__(cuDeviceGetAttribute) *real_attribute;
static __typeof__(cuLaunchKernelEx) *real_launch;
static __typeof__(cublasLtGetVersion) *real_version;
static __typeof__(cublasLtMatmulAlgoGetHeuristic) *real_heuristic;
static __typeof__(cublasLtMatmulAlgoConfigGetAttribute) *real_algorithm_get;
static __typeof__(cublasLtMatrixLayoutSetAttribute) *real_layout_set;

static CUresult attribute(int *value, CUdevice_attribute which, CUdevice device)
{
    const CUresult result = real_attribute(value, which, device);
    if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR && story.major != 0)
        *value = story.major;
    if (which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN && story.shared_per_block != 0 &&
        story.shared_per_block < *value)
        *value = story.shared_per_block;
    if (which == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS && story.reaches_host)
        *value = 1;
    return result;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    return story.launches_nothing ? CUDA_SUCCESS : real_launch(config, function, arguments, extra);
}

static size_t version(void)
{
    return story.version != 0 ? story.version : real_version();
}

static cublasStatus_t heuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                                cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t preference, int most,
                                cublasLtMatmulHeuristicResult_t results[], int *count)
{
    heuristics++;
    if (story.failing_heuristics > 0 && story.failing_heuristics--)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    return real_heuristic(handle, operation, a, b, c, d, preference, most, results, count);
}

static cublasStatus_t algorithm_get(const cublasLtMatmulAlgo_t *algorithm,
                                    cublasLtMatmulAlgoConfigAttributes_t which, void *value, size_t size,
                                    size_t *written)
{
    const cublasStatus_t status = real_algorithm_get(algorithm, which, value, size, written);
    if (which == CUBLASLT_ALGO_CONFIG_ID)
        *(int32_t *)value = story.first_candidates_are_66-- > 0 ? 66 : 0;
    return status;
}

static cublasStatus_t layout_set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t which,
                                 const void *value, size_t size)
{
    batched_matmuls += which == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT;
    return real_layout_set(layout, which, value, size);
}

#define STAND_IN(name, function)                                           \
    if (address && strcmp(symbol, #name) == 0) {                           \
        memcpy(&real_##function, &address, sizeof address);                \
        memcpy(&address, &(__typeof__(name) *){function}, sizeof address); \
    }

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker picks these names */
void *__real_dlsym(void *library, const char *symbol);

void *__wrap_dlsym(void *library, const char *symbol)
{
    void *address = __real_dlsym(library, symbol);
    STAND_IN(cuDeviceGetAttribute, attribute)
    STAND_IN(cuLaunchKernelEx, launch)
    STAND_IN(cublasLtGetVersion, version)
    STAND_IN(cublasLtMatmulAlgoGetHeuristic, heuristic)
    STAND_IN(cublasLtMatmulAlgoConfigGetAttribute, algorithm_get)
    STAND_IN(cublasLtMatrixLayoutSetAttribute, layout_set)
    return address;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

enum { SIDE = 64 };

static struct target open_under(const struct target *target, struct story told)
{
    struct target own = *target;
    story = told;
    heuristics = batched_matmuls = 0;
    must(ops_open(&own.ctx, &own.config));
    return own;
}

static void close_target(struct target *target)
{
    arrays_release();
    ops_close(&target->ctx);
    story = (struct story){0};
}

/* Two matrices of ones, the second starting so many elements after the first. */
static void multiply_ones(const struct target *t, int64_t batch_stride, const char *path)
{
    struct array *const out = array_new(OPS_F16, SHAPE(2, SIDE, SIDE), DENSE, NANS);
    const ops_tensor ones = array_on(array_constant(OPS_F16, SHAPE(2, SIDE, SIDE), DENSE, 1), t);
    ops_tensor b = ones;
    b.stride[0] = batch_stride;
    CHECK_OK(ops_linear(&t->ctx, array_on(out, t), ones, b, ops_none(), 0));
    CHECK_PATH(path);
    CHECK_ALL(out, t, SIDE);
}

static void a_failed_heuristic_is_asked_again(void)
{
    FOR_EACH_TARGET(t) {
        struct target own = open_under(t, (struct story){.failing_heuristics = 1});
        multiply_ones(&own, SIDE * SIDE, "cuda/");
        multiply_ones(&own, SIDE * SIDE, "cublas");
        multiply_ones(&own, SIDE * SIDE, "cublas");
        CHECK(heuristics == 2);
        close_target(&own);
    }
}

static void algorithm_66_is_passed_over_where_it_is_faulty(void)
{
    static const struct {
        int major, faulty_candidates;
        size_t version;
        const char *path;
    } cases[] = {{10, 99, 120800, "cuda/"},  {11, 99, 130100, "cuda/"},  {11, 1, 130100, "cublas"},
                 {11, 99, 130200, "cublas"}, {10, 99, 120604, "cublas"}, {9, 99, 130100, "cublas"}};
    FOR_EACH_TARGET(t)
        for (int i = 0; i < COUNT(cases); i++) {
            describe_case("case %d", i);
            struct target own =
                open_under(t, (struct story){.major = cases[i].major,
                                             .version = cases[i].version,
                                             .first_candidates_are_66 = cases[i].faulty_candidates});
            multiply_ones(&own, SIDE * SIDE, cases[i].path);
            close_target(&own);
        }
}

static void batches_that_overlap_are_kept_from_cublas_on_sm_12x(void)
{
    FOR_EACH_TARGET(t) {
        struct target own = open_under(t, (struct story){.major = 12});
        multiply_ones(&own, 8 * SIDE, "cuda/");
        CHECK(batched_matmuls == 0);
        multiply_ones(&own, SIDE * SIDE, "cublas");
        close_target(&own);
    }
}

/* The library tells the driver that limit, which then refuses a launch that wants more. */
static void convolutions_fit_the_shared_memory_of_sm_120(void)
{
    static const int64_t layers[][4] = {{OPS_F64, 8, 64, 64}, {OPS_F16, 56, 128, 32}, {OPS_F16, 48, 256, 32}};
    FOR_EACH_TARGET(t) {
        struct target own = open_under(t, (struct story){.shared_per_block = 99 << 10});
        for (int i = 0; i < COUNT(layers); i++) {
            const int64_t side = layers[i][1], channels = layers[i][2], filters = layers[i][3];
            const int64_t shapes[][4] = {
                {1, side - 2, side - 2, filters}, {1, side, side, channels}, {filters, 3, 3, channels}};
            ops_tensor all[COUNT(shapes)];
            for (int j = 0; j < COUNT(shapes); j++) {
                const int64_t *const shape = shapes[j];
                const ops_tensor flat =
                    device_matrix(&own, (ops_dtype)layers[i][0], shape[0] * shape[1], shape[2] * shape[3]);
                all[j] = ops_permute(ops_reshape(flat, 4, shape), (const int[]){0, 3, 1, 2});
            }
            CHECK_OK(ops_conv(&own.ctx, all[0], all[1], all[2], ops_none(), NULL, NULL, NULL, 0, 0));
            CHECK_OK(ops_sync(&own.ctx));
            for (int j = 0; j < COUNT(shapes); j++)
                ops_free(own.ctx.handle, all[j].data);
        }
        close_target(&own);
    }
}

static void a_gpu_that_reaches_host_memory_gets_only_what_the_host_can_use(void)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *const pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_READ) == 0 &&
               mprotect(pages + 2 * page, page, PROT_NONE) == 0))
        return;
    const ops_tensor writable = ops_vector(pages, OPS_F32, 4),
                     readable = ops_vector(pages + page, OPS_F32, 4),
                     overlong = ops_vector(pages + 2 * page - 8, OPS_F32, 4),
                     absent = ops_vector(pages + 2 * page, OPS_F32, 4);
    FOR_EACH_TARGET(t) {
        struct target own = open_under(t, (struct story){.reaches_host = true, .launches_nothing = true});
        CHECK_OK(ops_copy(&own.ctx, writable, readable));
        CHECK_ERROR(ops_copy(&own.ctx, readable, writable), OPS_ERR_ARGUMENT, "out is at");
        CHECK_ERROR(ops_copy(&own.ctx, writable, overlong), OPS_ERR_ARGUMENT, "in is at");
        CHECK_ERROR(ops_copy(&own.ctx, writable, absent), OPS_ERR_ARGUMENT, "is it freed");
        close_target(&own);
    }
    munmap(pages, 3 * page);
}

/* This thread stands for one that has preempted the holder, who would then never run again. */
static void the_cache_of_algorithms_never_waits(void)
{
    static struct algorithm_cache cache;
    const struct question question = {.batch = 1};
    struct answer answer = {.possible = true};
    remember(&cache, &question, &answer);
    struct cache_set *const held = claim_set(&cache, &question);
    if (!CHECK(held))
        return;
    CHECK(!recall(&cache, &question, &answer));
    remember(&cache, &question, &(struct answer){.possible = false});
    release_set(held);
    answer.possible = false;
    CHECK(recall(&cache, &question, &answer) && answer.possible);
}

int main(void)
{
    setenv("OPS_TEST_TARGET", "cuda cublas", 1);
    RUN_ON_TARGETS(a_failed_heuristic_is_asked_again);
    RUN_ON_TARGETS(algorithm_66_is_passed_over_where_it_is_faulty);
    RUN_ON_TARGETS(batches_that_overlap_are_kept_from_cublas_on_sm_12x);
    RUN_ON_TARGETS(convolutions_fit_the_shared_memory_of_sm_120);
    RUN_ON_TARGETS(a_gpu_that_reaches_host_memory_gets_only_what_the_host_can_use);
    RUN(the_cache_of_algorithms_never_waits);
    return finish_tests();
}
