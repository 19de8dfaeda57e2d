/* opstool: describes, checks and times libops on this machine. This file finds the command. */
#include "config.h"

#include "opstool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "usage: opstool info                        what was built in, found and picked\n"
    "       opstool check [OPTION]...           every operator against the oracle, as TAP\n"
    "       opstool bench [OPTION]... SHAPE...  own kernels, the vendor library and the floor\n"
    "       opstool --help | --version\n"
    "\n"
    "check:\n"
    "  --only TEXT      the backends whose names contain this, such as cuda or avx2\n"
    "  --require-cuda   a missing GPU is a failure, not a skip\n"
    "  --seed N         other random cases\n"
    "\n"
    "bench: SHAPE is MxNxK for y[M,N] = x[M,K] W[N,K]', NxK for gemv, else the output's\n"
    "  --op NAME        linear (the default), linear_map, gemm, gemv, map, add, copy,\n"
    "                   batch_k_scale, batch_k_scale_plus or batch_k_minus_scale\n"
    "  --expr TEXT      for linear_map and map, such as 'gelu(x0) + x1'\n"
    "  --type TYPE      f32 (the default), f64, f16 or bf16\n"
    "  --weights TYPE   if theirs differs; also i8, q8_0 or q4_0\n"
    "  --kn             the weights are [K,N]\n"
    "  --cold           the weights come from memory, not from a cache\n"
    "  --fast-math, --reproducible    pass that flag\n"
    "  --device NAME    auto (the default), cpu, cuda or cuda:N\n"
    "  --threads N      on the CPU\n"
    "  --csv            print CSV instead of a table\n"
    "\n"
    "Exit status: 0 success, 1 a wrong result or a failed call, 2 bad usage,\n"
    "3 the device or backend asked for is not there. See opstool(1).\n";

void quit(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs("opstool: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

int exit_status_for(ops_status status)
{
    switch (status) {
    case OPS_OK: return EXIT_SUCCESS;
    case OPS_ERR_ARGUMENT:
    case OPS_ERR_SHAPE:
    case OPS_ERR_UNSUPPORTED: return EXIT_USAGE;
    case OPS_ERR_UNAVAILABLE: return EXIT_UNAVAILABLE;
    default: return EXIT_FAILURE;
    }
}

/* The status to exit with, unless some of the output was lost. */
static int finish_output(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        quit(EXIT_FAILURE, "cannot write to standard output");
    return status;
}

int next_option(int argc, char **argv, const struct option *options)
{
    const int option = getopt_long(argc, argv, ":h", options, NULL);
    if (option == ':')
        quit(EXIT_USAGE, "%s needs a value", argv[optind - 1]);
    if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
        quit(EXIT_USAGE, "%s has no option -%c; see opstool --help", argv[0], optopt);
    if (option == '?')
        quit(EXIT_USAGE, "%s has no option %s; see opstool --help", argv[0], argv[optind - 1]);
    if (option == 'h') {
        fputs(help, stdout);
        exit(finish_output(EXIT_SUCCESS));
    }
    return option;
}

static int run(int argc, char **argv)
{
    if (strcmp(argv[0], "info") == 0)
        return info_command(argc, argv);
    if (strcmp(argv[0], "check") == 0)
        return check_command(argc, argv);
    if (strcmp(argv[0], "bench") == 0)
        return bench_command(argc, argv);
    if (strcmp(argv[0], "--version") == 0)
        printf("opstool %s\n", PACKAGE_VERSION);
    else if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 || strcmp(argv[0], "help") == 0)
        fputs(help, stdout);
    else
        quit(EXIT_USAGE, "there is no command '%s'; there are info, check and bench", argv[0]);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    return finish_output(run(argc - 1, argv + 1));
}
