/* When OpenBLAS is loaded and what it is given, and builds of it that are missing or unfit. The linker routes
 * the library's dlopen and dlsym through here. */
#include "config.h"

#include "cpu/vendor/openblas_library.h"
#include "os/processors.h"
#include "support/capture.h"
#include "support/harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *substitute; /* the library to open instead */
static int attempts;

static struct stand_in {
    const char *symbol;
    void (*function)(void);
} stand_ins[2];

#define STAND_IN(symbol, function) ((struct stand_in){symbol, (void (*)(void))(function)})

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker picks these names */
void *__real_dlopen(const char *name, int flags);
void *__real_dlsym(void *library, const char *symbol);

void *__wrap_dlopen(const char *name, int flags)
{
    attempts++;
    return __real_dlopen(substitute ? substitute : name, flags);
}

/* AddressSanitizer calls this too, before it is ready to check anything. */
__attribute__((no_sanitize_address)) void *__wrap_dlsym(void *library, const char *symbol)
{
    void *address = __real_dlsym(library, symbol);
    for (int i = 0; i < COUNT(stand_ins); i++)
        if (stand_ins[i].symbol && strcmp(symbol, stand_ins[i].symbol) == 0)
            memcpy(&address, &stand_ins[i].function, sizeof address);
    return address;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* The portable kernels are the ones that OpenBLAS beats. */
static ops_config automatic = {.device = OPS_DEVICE_CPU, .isa = "generic"};
static const ops_config always = {.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_ALWAYS};

static ops_context ctx;

/* Returns whether OpenBLAS did it. */
static bool square_a_matrix(float out[4])
{
    static const float values[] = {1, 2, 3, 4};
    const ops_tensor a = ops_matrix(values, OPS_F32, 2, 2);
    CHECK_OK(ops_linear(&ctx, ops_matrix(out, OPS_F32, 2, 2), a, a, ops_none(), 0));
    return strcmp(ops_last_path(), "openblas") == 0;
}

static void check_handle(ops_config config, const char *description)
{
    float out[4] = {0};
    describe_case("%s", description);
    must(ops_open(&ctx, &config));
    if (!strstr(ops_handle_describe(ctx.handle), description))
        FAIL("the handle is \"%s\"", ops_handle_describe(ctx.handle));
    CHECK(square_a_matrix(out) == !strstr(ops_handle_describe(ctx.handle), "no OpenBLAS"));
    CHECK(out[0] == 7 && out[1] == 10 && out[2] == 15 && out[3] == 22);
    ops_close(&ctx);
}

static void in_reverse(void *user, size_t count, void (*task)(void *arg, size_t index), void *arg)
{
    (void)user;
    while (count > 0)
        task(arg, --count);
}

static void it_is_loaded_only_for_a_handle_that_can_use_it(void)
{
    ops_config config = automatic;
    config.vendor = OPS_VENDOR_NEVER;
    check_handle(config, "no OpenBLAS (it is turned off)");
    config.vendor = OPS_VENDOR_AUTO;
    config.parallel_for = in_reverse;
    check_handle(config, "no OpenBLAS (it would bypass the hooks)");
    config.parallel_for = NULL;
    config.threads = opsi_affinity_count() - 1;
    if (config.threads > 0)
        check_handle(config, "no OpenBLAS (it would use more threads)");
    CHECK(attempts == 0);
    check_handle(automatic, ", OpenBLAS ");
}

static void check_unfit(const char *reason)
{
    check_handle(automatic, reason);
    CHECK_ERROR(ops_open(&ctx, &always), OPS_ERR_UNAVAILABLE, reason);
}

static const char *wide_config(void)
{
    return "OpenBLAS 0.3.21 USE64BITINT DYNAMIC_ARCH";
}

static void without_a_fit_one_own_kernels_run(void)
{
    substitute = "/absent/libopenblas.so.0";
    check_unfit("/absent/libopenblas.so.0");
    substitute = "libm.so.6";
    check_unfit("no function cblas_sgemm");
    substitute = NULL;
    stand_ins[0] = STAND_IN("openblas_get_config", wide_config);
    check_unfit("64-bit sizes");
    stand_ins[0].symbol = NULL;
}

static int no_parallelism(void)
{
    return SERIAL;
}

/* A second caller arrives while the first is inside. */
static int entries;
static void interrupted_sgemm(void)
{
    float out[4] = {0};
    if (++entries == 1)
        CHECK(!square_a_matrix(out) && out[3] == 22);
}

static void a_serial_build_has_one_caller_at_a_time(void)
{
    float out[4];
    stand_ins[0] = STAND_IN("openblas_get_parallel", no_parallelism);
    stand_ins[1] = STAND_IN("cblas_sgemm", interrupted_sgemm);
    must(ops_open(&ctx, &always));
    memset(stand_ins, 0, sizeof stand_ins);
    CHECK(square_a_matrix(out) && entries == 1);
    CHECK(square_a_matrix(out) && entries == 2);
    ops_close(&ctx);
}

/* Applies beta as a plain multiplication, and leaves the product out. */
static void scaling_sgemv(int layout, int order, int rows, int columns, float alpha, const float *b,
                          int pitch, const float *a, int a_step, float beta, float *out, int out_step)
{
    (void)layout, (void)alpha, (void)b, (void)pitch, (void)a, (void)a_step;
    for (int i = 0; i < (order == AS_STORED ? rows : columns); i++)
        out[i * out_step] *= beta;
}

static void an_old_nan_is_not_left_to_its_scaling(void)
{
    static const float zeros[4];
    float out[] = {NAN, 5, NAN};
    ops_tensor y = ops_vector(out, OPS_F32, 2);
    y.stride[0] = 2;
    stand_ins[0] = STAND_IN("cblas_sgemv", scaling_sgemv);
    must(ops_open(&ctx, &always));
    stand_ins[0].symbol = NULL;
    CHECK_OK(ops_gemv(&ctx, y, 1, ops_matrix(zeros, OPS_F32, 2, 2), ops_vector(zeros, OPS_F32, 2), 0, 0));
    CHECK(strcmp(ops_last_path(), "openblas") == 0 && out[0] == 0 && out[1] == 5 && out[2] == 0);
    ops_close(&ctx);
}

static void a_scale_that_rounds_to_zero_still_lets_nan_through(void)
{
    static const float nans[] = {NAN, NAN, NAN, NAN}, zeros[4];
    const ops_tensor nan = ops_matrix(nans, OPS_F32, 2, 2), zero = ops_matrix(zeros, OPS_F32, 2, 2);
    float out[4] = {0};
    const ops_tensor c = ops_matrix(out, OPS_F32, 2, 2);
    must(ops_open(&ctx, &always));
    CHECK_OK(ops_gemv(&ctx, ops_vector(out, OPS_F32, 2), 1e-60, nan, ops_vector(nans, OPS_F32, 2), 0, 0));
    CHECK(isnan(out[0]));
    out[3] = NAN;
    CHECK_OK(ops_gemm(&ctx, c, 1, zero, zero, 1e-60, 0));
    CHECK(isnan(out[3]));
    ops_close(&ctx);
}

static int openmp(void)
{
    return OPENMP;
}

static void an_openmp_build_is_left_alone_in_a_forked_child(void)
{
    float out[4] = {0};
    stand_ins[0] = STAND_IN("openblas_get_parallel", openmp);
    must(ops_open(&ctx, &always));
    const pid_t child = fork();
    if (child == 0) {
        const bool inherited = !square_a_matrix(out) && out[3] == 22;
        must(ops_open(&ctx, &always));
        _exit(!inherited || square_a_matrix(out) || !strstr(ops_handle_describe(ctx.handle), "after a fork"));
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(square_a_matrix(out));
    stand_ins[0].symbol = NULL;
    ops_close(&ctx);
}

enum { SPAN = 64 };

static ops_tensor random_matrix(float *memory, int64_t rows, int64_t columns)
{
    static const int64_t strides[] = {1, 1, 1, 2, 3, 4, 0, -1, -3};
    ops_tensor matrix = ops_matrix(memory + SPAN / 2, OPS_F32, rows, columns);
    for (int axis = 0; axis < 2; axis++)
        matrix.stride[axis] = RANDOM_OF(strides);
    return matrix;
}

static void multiply_thin_matrices(void)
{
    enum { TRIALS = 20000 };
    int taken = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        float factors[SPAN], got[SPAN], wanted[SPAN];
        for (int i = 0; i < SPAN; i++)
            got[i] = wanted[i] = 2 * (factors[i] = (float)random_in(-9, 9));
        const int64_t m = random_in(1, 3), n = random_in(1, 3), k = random_in(0, 3);
        const ops_tensor a = random_matrix(factors, m, k), b = random_matrix(factors, k, n);
        const double beta = (double)random_in(0, 2);
        ops_tensor c = random_matrix(wanted, m, n);
        if (ops_gemm(&oracle, c, 3, a, b, beta, 0) != OPS_OK) /* c overlaps itself */
            continue;
        c.data = got + SPAN / 2;
        describe_case("trial %d", trial);
        CHECK_OK(ops_gemm(&ctx, c, 3, a, b, beta, 0));
        taken += strcmp(ops_last_path(), "openblas") == 0;
        for (int i = 0; i < SPAN; i++)
            CHECK(got[i] == wanted[i]);
    }
    CHECK(taken > TRIALS / 50);
}

/* It answers a pitch that it dislikes by printing, even on an axis of size 1, and writes nothing. */
static void every_pitch_that_it_is_given_is_one_that_it_takes(void)
{
    must(ops_open(&ctx, &always));
    const char *const printed = printed_by(multiply_thin_matrices);
    if (printed[0])
        FAIL("this was printed: %s", printed);
    ops_close(&ctx);
}

int main(void)
{
    unsetenv("OPS_VENDOR");
    automatic.threads = opsi_affinity_count();
    RUN(it_is_loaded_only_for_a_handle_that_can_use_it);
    RUN(without_a_fit_one_own_kernels_run);
    RUN(a_serial_build_has_one_caller_at_a_time);
    RUN(an_old_nan_is_not_left_to_its_scaling);
    RUN(a_scale_that_rounds_to_zero_still_lets_nan_through);
    RUN(an_openmp_build_is_left_alone_in_a_forked_child);
    RUN(every_pitch_that_it_is_given_is_one_that_it_takes);
    return finish_tests();
}
