/* opstool check: a short course through every operator, with the test suite's bounds. */
#include "config.h"

#include "commands.h"
#include "kit/families.h"
#include "kit/tap.h"
#include "usage.h"

#include <stdlib.h>
#include <string.h>

/* Whichever backends --only picks. */
static void cuda_and_cublas_are_there(void)
{
    ops_handle *handle;
    CHECK_OK(
        ops_handle_create(&handle, &(ops_config){.device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_ALWAYS}));
    ops_handle_destroy(handle);
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {{"only", required_argument, NULL, 'o'},
                                            {"require-cuda", no_argument, NULL, 'r'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        if (option == 's' && (!*optarg || optarg[strspn(optarg, "0123456789")]))
            quit(EXIT_USAGE, "--seed is '%s'; it takes a whole number", optarg);
        setenv(option == 'o'   ? "OPS_TEST_TARGET"
               : option == 's' ? "OPS_TEST_SEED"
                               : "OPS_TEST_REQUIRE_CUDA",
               option == 'r' ? "1" : optarg, 1);
    }
    if (optind < argc)
        quit(EXIT_USAGE, "check takes no argument, but was given '%s'; did you mean --only?", argv[optind]);
    unsetenv("OPS_TEST_SAMPLE");
    ops_handle *handle; /* a bad variable would otherwise pass for a missing backend */
    if (ops_handle_create(&handle, &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER}) !=
        OPS_OK)
        quit(EXIT_USAGE, "%s", ops_last_error());
    ops_handle_destroy(handle);
}

int check_command(int argc, char **argv)
{
    read_options(argc, argv);
    report_absences_by_test();
    const char *const required = getenv("OPS_TEST_REQUIRE_CUDA");
    if (required && strcmp(required, "1") == 0)
        RUN(cuda_and_cublas_are_there);
    if (!run_family_checks()) {
        const char *const only = getenv("OPS_TEST_TARGET");
        const int status = finish_tests();
        quit(status == EXIT_SUCCESS ? EXIT_UNAVAILABLE : status,
             "no backend with '%s' in its name can run here; without --only, all are listed in brackets",
             only ? only : "");
    }
    return finish_tests();
}
