/* What opstool's commands share. */
#ifndef OPS_TOOLS_OPSTOOL_H
#define OPS_TOOLS_OPSTOOL_H

#include <getopt.h>
#include <ops.h>

/* Beside EXIT_SUCCESS, and EXIT_FAILURE for a wrong result or a failed call. */
enum { EXIT_USAGE = 2, EXIT_UNAVAILABLE = 3 };

/* Each takes the arguments from its own name on, and returns the exit status. */
int info_command(int argc, char **argv);
int check_command(int argc, char **argv);
int bench_command(int argc, char **argv);

/* Returns the next option's value, or -1 after the last. Deals with --help, whose value is 'h', and with what
 * is not in the list. */
int next_option(int argc, char **argv, const struct option *options);

/* Prints the message on standard error, and exits. */
_Noreturn void quit(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

int exit_status_for(ops_status status);

#endif
