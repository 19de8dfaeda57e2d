/* How opstool is used: its help, options, names and exit statuses. */
#ifndef OPS_TOOLS_USAGE_H
#define OPS_TOOLS_USAGE_H

#include "kit/types.h"

#include <getopt.h>
#include <stdio.h>

/* Beside EXIT_SUCCESS, and EXIT_FAILURE for a wrong result or a failed call. */
enum { EXIT_USAGE = 2, EXIT_UNAVAILABLE = 3 };

void print_help(FILE *file);

/* Names for the user to choose from. They include what configure left out. */
enum { MOST_CHOICES = 128 };
struct choices {
    int count;
    const char *name[MOST_CHOICES];
};
struct choices operator_choices(void);
struct choices type_choices(type_list *list);
/* Returns the name that the text spells, or quits with those that are valid. */
const char *choose(const char *option, const char *text, struct choices choices);

/* Returns the next option's value, or -1 after the last. Deals with --help, whose value is 'h', and with what
 * is not in the list. */
int next_option(int argc, char **argv, const struct option *options);

/* Prints the message on standard error, and exits. */
_Noreturn void quit(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

int exit_status_for(ops_status status);
/* Returns the status, unless some of the output was lost. */
int finish_output(int status);

#endif
