/* Finds OpenBLAS, and says a product in its terms. It is given only arguments that it is known to handle:
 * it answers a bad pitch by printing, and mistreats k = 0. */
#include "config.h"

#include "cpu/openblas.h"

#include "dispatch/axes.h"
#include "os/library.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>

/* The CBLAS interface with 32-bit sizes. Declared here, since a system's cblas.h may be another library's. */
enum { ROW_MAJOR = 101, AS_STORED = 111, TRANSPOSED = 112 };
typedef void sgemm_function(int, int, int, int, int, int, float, const void *, int, const void *, int, float,
                            void *, int);
typedef void dgemm_function(int, int, int, int, int, int, double, const void *, int, const void *, int,
                            double, void *, int);
typedef void sgemv_function(int, int, int, int, float, const void *, int, const void *, int, float, void *,
                            int);
typedef void dgemv_function(int, int, int, int, double, const void *, int, const void *, int, double, void *,
                            int);
typedef char *config_function(void);
typedef int parallel_function(void);

struct openblas {
    sgemm_function *sgemm;
    dgemm_function *dgemm;
    sgemv_function *sgemv;
    dgemv_function *dgemv;
    config_function *config;
    parallel_function *parallel;
    bool serial; /* such a build is unsafe for two callers at once */
};

#if defined(OPENBLAS_LINKED)
sgemm_function cblas_sgemm;
dgemm_function cblas_dgemm;
sgemv_function cblas_sgemv;
dgemv_function cblas_dgemv;
config_function openblas_get_config;
parallel_function openblas_get_parallel;

static ops_status find(struct openblas *blas)
{
    *blas = (struct openblas){cblas_sgemm,         cblas_dgemm,           cblas_sgemv, cblas_dgemv,
                              openblas_get_config, openblas_get_parallel, false};
    return OPS_OK;
}
#elif defined(OPENBLAS_OPENED)
static ops_status find(struct openblas *blas)
{
    void *library;
    TRY(opsi_library_open(&library, "libopenblas.so.0"));
    TRY(opsi_library_bind(library, "cblas_sgemm", &blas->sgemm));
    TRY(opsi_library_bind(library, "cblas_dgemm", &blas->dgemm));
    TRY(opsi_library_bind(library, "cblas_sgemv", &blas->sgemv));
    TRY(opsi_library_bind(library, "cblas_dgemv", &blas->dgemv));
    TRY(opsi_library_bind(library, "openblas_get_config", &blas->config));
    return opsi_library_bind(library, "openblas_get_parallel", &blas->parallel);
}
#else
static ops_status find(struct openblas *blas)
{
    (void)blas;
    return opsi_fail(OPS_ERR_UNAVAILABLE, "this libops was built without OpenBLAS");
}
#endif

ops_status opsi_openblas_open(struct cpu *cpu, ops_handle *handle)
{
    struct openblas blas;
    TRY(find(&blas));
    if (strstr(blas.config(), "USE64BITINT"))
        return opsi_fail(OPS_ERR_UNAVAILABLE,
                         "this OpenBLAS takes 64-bit sizes; libops needs the usual build");
    blas.serial = blas.parallel() == 0;
    void *memory;
    TRY(opsi_host_alloc(&handle->settings, &memory, sizeof blas, _Alignof(struct openblas)));
    cpu->openblas = memcpy(memory, &blas, sizeof blas);
    opsi_describe(handle, ", %s", blas.config());
    return OPS_OK;
}

/* A matrix as BLAS wants it described; the pitch is 0 if it cannot be. */
struct matrix {
    int order, pitch;
};

static int pitch_of(int64_t lines, int64_t line_stride, int64_t length, int64_t stride)
{
    const int64_t pitch = lines == 1 ? length : line_stride;
    return (length == 1 || stride == 1) && pitch >= length && pitch <= INT_MAX && lines <= INT_MAX
               ? (int)pitch
               : 0;
}

static struct matrix matrix_of(const struct operand *operand, int64_t rows, int64_t columns)
{
    const int pitch = pitch_of(rows, operand->stride[ROW], columns, operand->stride[COLUMN]);
    if (pitch != 0)
        return (struct matrix){AS_STORED, pitch};
    return (struct matrix){TRANSPOSED,
                           pitch_of(columns, operand->stride[COLUMN], rows, operand->stride[ROW])};
}

struct job {
    const struct openblas *blas;
    const struct product *product;
    struct matrix a, b, out;
};

static bool describe(struct job *job, const struct product *product)
{
    const struct map *const map = &product->map;
    const int32_t dtype = map->wide ? OPS_F64 : OPS_F32;
    if (product->k == 0 || product->b.packed || product->a.dtype != dtype || product->b.dtype != dtype ||
        map->out.dtype != dtype)
        return false;
    for (int i = 1; i < map->count; i++)
        if (map->in[i].data == map->out.data) /* the product would overwrite a residual before it is read */
            return false;
    job->product = product;
    job->a = matrix_of(&product->a, map->shape[ROW], product->k);
    job->b = matrix_of(&product->b, product->k, map->shape[COLUMN]);
    job->out = matrix_of(&map->out, map->shape[ROW], map->shape[COLUMN]);
    return job->a.pitch && job->b.pitch && job->out.pitch &&
           (job->out.order == AS_STORED || map->shape[ROW] == 1);
}

static void multiply(const struct job *job, const void *a, const void *b, void *out)
{
    const struct openblas *const blas = job->blas;
    const struct product *const product = job->product;
    const int m = (int)product->map.shape[ROW], n = (int)product->map.shape[COLUMN], k = (int)product->k;
    const double alpha = product->alpha, beta = product->beta;
    if (m > 1 && product->map.wide) {
        blas->dgemm(ROW_MAJOR, job->a.order, job->b.order, m, n, k, alpha, a, job->a.pitch, b, job->b.pitch,
                    beta, out, job->out.pitch);
    } else if (m > 1) {
        blas->sgemm(ROW_MAJOR, job->a.order, job->b.order, m, n, k, (float)alpha, a, job->a.pitch, b,
                    job->b.pitch, (float)beta, out, job->out.pitch);
    } else {
        const bool by_k = job->b.order == AS_STORED;
        const int order = by_k ? TRANSPOSED : AS_STORED, rows = by_k ? k : n, columns = by_k ? n : k;
        const int a_step = job->a.order == AS_STORED ? 1 : job->a.pitch;
        const int out_step = job->out.order == AS_STORED ? 1 : job->out.pitch;
        if (product->map.wide)
            blas->dgemv(ROW_MAJOR, order, rows, columns, alpha, b, job->b.pitch, a, a_step, beta, out,
                        out_step);
        else
            blas->sgemv(ROW_MAJOR, order, rows, columns, (float)alpha, b, job->b.pitch, a, a_step,
                        (float)beta, out, out_step);
    }
}

static void multiply_all(void *argument, size_t thread)
{
    (void)thread;
    const struct job *const job = argument;
    const struct map *const map = &job->product->map;
    for (int64_t batch = 0; batch < batch_count(map); batch++)
        multiply(job, batch_start(map, &job->product->a, batch), batch_start(map, &job->product->b, batch),
                 batch_start(map, &map->out, batch));
}

/* BLAS has no epilogue: the bias is copied in before it, and the expression is a pass after it. */
static void run(const struct cpu *cpu, struct job *job)
{
    const struct map *const whole = &job->product->map;
    if (whole->in[0].data && whole->in[0].data != whole->out.data) {
        struct map bias = *whole;
        bias.count = 1;
        bias.program = NULL;
        opsi_map_simplify(&bias);
        opsi_cpu_map(cpu, &bias);
    }
    team_run(&cpu->team, 1, multiply_all, job);
    if (whole->program) {
        struct map expression = *whole;
        expression.in[0] = expression.out;
        opsi_map_simplify(&expression);
        opsi_cpu_map(cpu, &expression);
    }
}

bool opsi_openblas_product(const struct cpu *cpu, const struct product *product)
{
    static atomic_flag serial_build_busy = ATOMIC_FLAG_INIT;
    struct job job = {.blas = cpu->openblas};
    struct product transposed;
    if (!describe(&job, product)) {
        if (!may_transpose(product))
            return false;
        transposed = *product;
        opsi_product_transpose(&transposed);
        if (!describe(&job, &transposed))
            return false;
    }
    if (job.blas->serial && atomic_flag_test_and_set(&serial_build_busy))
        return false;
    run(cpu, &job);
    if (job.blas->serial)
        atomic_flag_clear(&serial_build_busy);
    opsi_set_path("openblas");
    return true;
}
