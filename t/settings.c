/* ops_config, the environment, and what a handle says about its choices. */
#include "config.h"

#include "dispatch/core/problem.h"
#include "support/capture.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

static const char *const variables[] = {"OPS_DEVICE", "OPS_VENDOR", "OPS_THREADS", "OPS_ISA", "OPS_TRACE"};

static void set_only(const char *name, const char *value)
{
    for (int i = 0; i < COUNT(variables); i++)
        unsetenv(variables[i]);
    if (name)
        setenv(name, value, 1);
    describe_case("%s=%s", name ? name : "nothing", name ? value : "");
}

static void check_description(ops_config config, const char *text)
{
    ops_handle *handle;
    if (!CHECK_OK(ops_handle_create(&handle, &config)))
        return;
    if (!strstr(ops_handle_describe(handle), text))
        FAIL("\"%s\" lacks \"%s\"", ops_handle_describe(handle), text);
    ops_handle_destroy(handle);
}

static void check_refusal(ops_config config, ops_status status, const char *text)
{
    ops_context ctx;
    CHECK_ERROR(ops_open(&ctx, &config), status, text);
    CHECK(!ctx.handle && !ctx.workspace.data);
}

static void in_turn(void *user, size_t count, void (*task)(void *arg, size_t index), void *arg)
{
    (void)user;
    for (size_t index = 0; index < count; index++)
        task(arg, index);
}

static const ops_config defaults, cpu = {.device = OPS_DEVICE_CPU};
/* Has as many threads as it is told to, even under --disable-threads. */
static const ops_config hooked = {.device = OPS_DEVICE_CPU, .parallel_for = in_turn};

static void variables_are_read_as_people_type_them(void)
{
    static const char *const spellings[] = {"reference", "REFERENCE", " Reference ", "reference\r\n"};
    for (int i = 0; i < COUNT(spellings); i++) {
        set_only("OPS_DEVICE", spellings[i]);
        check_description(defaults, "reference: ");
    }
    set_only("OPS_THREADS", " 5\r");
    check_description(hooked, "5 threads");
    set_only("OPS_ISA", "Generic");
    check_description(cpu, "generic kernels");
    set_only("OPS_VENDOR", "NEVER");
    check_description(cpu, "no OpenBLAS (it is turned off)");
    for (int i = 0; i < COUNT(variables); i++) {
        set_only(variables[i], "");
        check_description(defaults, ": ");
    }
}

static void a_bad_variable_is_an_error_that_lists_the_valid_values(void)
{
    static const char *const cases[][3] = {
        {"OPS_DEVICE", "gpu", "OPS_DEVICE is \"gpu\"; valid values are auto, cpu, cuda, cuda:N, reference"},
        {"OPS_DEVICE", "cuda:", "cuda:N"},
        {"OPS_DEVICE", "cuda:-1", "cuda:N"},
        {"OPS_DEVICE", "cpu:0", "cuda:N"},
        {"OPS_DEVICE", "\"cpu\"", "cuda:N"},
        {"OPS_VENDOR", "no", "auto, never, always"},
        {"OPS_THREADS", "two", "1 to 1024"},
        {"OPS_THREADS", "-1", "1 to 1024"},
        {"OPS_THREADS", "2.5", "1 to 1024"},
        {"OPS_THREADS", "99999999999999999999", "1 to 1024"},
        {"OPS_ISA", "sse9", "valid values are generic"},
        {"OPS_TRACE", "yes", "0, 1"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        set_only(cases[i][0], cases[i][1]);
        check_refusal(defaults, OPS_ERR_ARGUMENT, cases[i][2]);
    }
}

static void the_program_outranks_the_environment(void)
{
    set_only("OPS_DEVICE", "nonsense");
    check_description(cpu, "cpu: ");
    set_only("OPS_THREADS", "7");
    check_description((ops_config){.device = OPS_DEVICE_CPU, .threads = 2, .parallel_for = in_turn},
                      "2 threads");
    set_only("OPS_ISA", "nonsense");
    check_description((ops_config){.device = OPS_DEVICE_CPU, .isa = "generic"}, "generic kernels");
    set_only("OPS_VENDOR", "always");
    check_description((ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER}, "no OpenBLAS");
}

/* Taking it changes the whole process, so a program must ask. */
static void the_matrix_unit_is_never_the_default(void)
{
    set_only(NULL, NULL);
    ops_handle *handle;
    if (!CHECK_OK(ops_handle_create(&handle, &cpu)))
        return;
    CHECK(!strstr(ops_handle_describe(handle), "amx"));
    ops_handle_destroy(handle);
}

static void a_bad_config_is_an_error(void)
{
    set_only(NULL, NULL);
    check_refusal((ops_config){.device = 4}, OPS_ERR_ARGUMENT, "config.device is 4");
    check_refusal((ops_config){.device_index = -1}, OPS_ERR_ARGUMENT, "config.device_index is -1");
    check_refusal((ops_config){.vendor = 3}, OPS_ERR_ARGUMENT, "config.vendor is 3");
    check_refusal((ops_config){.threads = -2}, OPS_ERR_ARGUMENT, "config.threads is -2");
    check_refusal((ops_config){.isa = "mmx"}, OPS_ERR_ARGUMENT, "config.isa is \"mmx\"");
    check_refusal((ops_config){.reserved[7] = 1}, OPS_ERR_ARGUMENT, "config.reserved[7]");
}

static void only_an_automatic_device_falls_back(void)
{
    set_only(NULL, NULL);
    check_description((ops_config){.device_index = 9999}, "; not the GPU: ");
    check_refusal((ops_config){.device = OPS_DEVICE_CUDA, .device_index = 9999}, OPS_ERR_UNAVAILABLE,
                  "ops_open: ");
    set_only("OPS_DEVICE", "cuda:9999");
    check_refusal(defaults, OPS_ERR_UNAVAILABLE, "ops_open: ");
}

static void openblas_is_there_if_it_was_built_in(void)
{
    set_only(NULL, NULL);
    const ops_config always = {.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_ALWAYS};
#if defined(OPENBLAS_OPENED) || defined(OPENBLAS_LINKED)
    check_description(always, ", OpenBLAS ");
#else
    check_refusal(always, OPS_ERR_UNAVAILABLE, "built without OpenBLAS");
#endif
}

static void succeed_and_fail(void)
{
    float a[6] = {0}, out[4];
    ops_context ctx;
    ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_REFERENCE});
    const ops_tensor matrix = ops_matrix(a, OPS_F32, 2, 3);
    ops_linear(&ctx, ops_matrix(out, OPS_F32, 2, 2), matrix, matrix, ops_none(), OPS_TRANS_B);
    ops_copy(&ctx, matrix, ops_none());
    ops_close(&ctx);
}

static void nothing_is_printed_but_the_trace(void)
{
    set_only(NULL, NULL);
    CHECK(strcmp(printed_by(succeed_and_fail), "") == 0);
    if (LEFT_OUT_FAMILIES & (1U << FAMILY_MAP | 1U << FAMILY_PRODUCT)) {
        skip_test("the trace is of a product and a map");
        return;
    }
    set_only("OPS_TRACE", "1");
    CHECK(strcmp(printed_by(succeed_and_fail), "ops_linear: f32 [2, 2] from f32 [2, 3] on reference\n"
                                               "ops_copy: in has dtype 0, which is no ops_dtype\n") == 0);
}

int main(void)
{
    set_only(NULL, NULL);
    RUN(variables_are_read_as_people_type_them);
    RUN(a_bad_variable_is_an_error_that_lists_the_valid_values);
    RUN(the_program_outranks_the_environment);
    RUN(the_matrix_unit_is_never_the_default);
    RUN(a_bad_config_is_an_error);
    RUN(only_an_automatic_device_falls_back);
    RUN(openblas_is_there_if_it_was_built_in);
    RUN(nothing_is_printed_but_the_trace);
    return finish_tests();
}
