/* opstool: describes, checks and times libops here, and lists model files. This file finds the command. */
#include "config.h"

#include "commands.h"
#include "usage.h"

#include <stdlib.h>
#include <string.h>

static int run(int argc, char **argv)
{
    if (strcmp(argv[0], "info") == 0)
        return info_command(argc, argv);
    if (strcmp(argv[0], "check") == 0)
        return check_command(argc, argv);
    if (strcmp(argv[0], "bench") == 0)
        return bench_command(argc, argv);
    if (strcmp(argv[0], "inspect") == 0)
        return inspect_command(argc, argv);
    if (strcmp(argv[0], "--version") == 0)
        printf("opstool %s\n", PACKAGE_VERSION);
    else if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 || strcmp(argv[0], "help") == 0)
        print_help(stdout);
    else
        quit(EXIT_USAGE, "there is no command '%s'; there are info, check, bench and inspect", argv[0]);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    return finish_output(run(argc - 1, argv + 1));
}
