/* opstool info. What is found is learnt as a program would learn it: by asking for each thing in turn. */
#include "config.h"

#include "commands.h"
#include "kit/target.h"
#include "usage.h"

#include <stdlib.h>
#include <string.h>

static void print_line(const char *name, const char *text)
{
    printf("  %-12s %s\n", name, text);
}

/* Prints the error, or else what the handle says of itself, short of why it is not on the GPU. */
static void probe(const char *name, ops_config config)
{
    ops_handle *handle;
    if (ops_handle_create(&handle, &config) != OPS_OK) {
        printf("  %-12s no: %s\n", name, strstr(ops_last_error(), ": ") + 2);
        return;
    }
    const char *const description = ops_handle_describe(handle);
    const char *const aside = strstr(description, "; not the GPU");
    printf("  %-12s %.*s\n", name, (int)(aside ? (size_t)(aside - description) : strlen(description)),
           description);
    ops_handle_destroy(handle);
}

/* A handle takes the highest set that the processor has, up to the one that is named. */
static void probe_kernel_set(const char *set)
{
    ops_handle *handle;
    const ops_config config = {
        .device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1, .isa = set};
    if (ops_handle_create(&handle, &config) != OPS_OK)
        quit(EXIT_FAILURE, "%s", ops_last_error());
    const bool found = runs_kernel_set(handle, set);
    if (strcmp(set, "amx") == 0)
        print_line(set,
                   found ? "yes, with OPS_ISA=amx" : "no: this processor lacks it, or Linux withholds it");
    else
        print_line(set, found ? "yes" : "no: this processor lacks it");
    ops_handle_destroy(handle);
}

static void print_left_out(void)
{
    for (int32_t dtype = 0; dtype < DTYPE_LIMIT; dtype++)
        if (has_blocks(dtype) && !is_built(dtype))
            printf("  %-12s no: left out by --with-block-types\n", dtype_name(dtype));
    char families[] = LEFT_OUT_OPERATORS;
    for (const char *family = strtok(families, " "); family; family = strtok(NULL, " "))
        print_line(family, "no: left out by --with-operators");
}

static void print_found(void)
{
    char sets[] = BUILT_KERNEL_SETS;
    for (const char *set = strtok(sets, " "); set; set = strtok(NULL, " "))
        probe_kernel_set(set);
    probe("OpenBLAS", (ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_ALWAYS});
    probe("GPU", (ops_config){.device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_NEVER});
    probe("cuBLAS", (ops_config){.device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_ALWAYS});
}

static void print_environment(void)
{
    static const char *const names[] = {"OPS_DEVICE", "OPS_VENDOR", "OPS_THREADS",
                                        "OPS_ISA",    "OPS_TRACE",  "CUDA_VISIBLE_DEVICES"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *const value = getenv(names[i]);
        if (value)
            printf("  %-12s %s=%s\n", "under", names[i], value);
    }
}

int info_command(int argc, char **argv)
{
    next_option(argc, argv, (const struct option[]){{"help", no_argument, NULL, 'h'}, {0}});
    if (optind < argc)
        quit(EXIT_USAGE, "info takes no argument, but was given '%s'", argv[optind]);

    ops_handle *handle;
    char refusal[1024];
    const ops_status status = ops_handle_create(&handle, NULL);
    if (exit_status_for(status) == EXIT_USAGE)
        quit(EXIT_USAGE, "%s", ops_last_error());
    snprintf(refusal, sizeof refusal, "%s", ops_last_error());

    printf("libops %s\n\nBuilt in\n", ops_version());
    print_line("kernel sets", BUILT_KERNEL_SETS);
    print_line("OpenBLAS", BUILT_OPENBLAS);
    print_line("CUDA", BUILT_CUDA);
    print_left_out();
    printf("\nFound\n");
    print_found();
    printf("\nPicked\n");
    print_environment();
    if (status != OPS_OK)
        quit(exit_status_for(status), "%s", refusal);
    print_line("device", ops_handle_describe(handle));
    printf("  %-12s %zu KiB for full speed\n", "workspace", ops_workspace_size(handle) >> 10);
    ops_handle_destroy(handle);
    return EXIT_SUCCESS;
}
