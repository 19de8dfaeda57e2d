/* The help, the options that all commands have, and the ways to end. */
#include "config.h"

#include "usage.h"

#include "kit/families.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { HELP_COLUMNS = 80, HELP_INDENT = 19, LIST_BYTES = 2048 };

struct choices operator_choices(void)
{
    struct choices choices = {0};
    for (const struct op *op = next_op(NULL); op && choices.count < MOST_CHOICES; op = next_op(op))
        choices.name[choices.count++] = op->name;
    return choices;
}

struct choices type_choices(type_list *list)
{
    struct choices choices = {0};
    for (int32_t dtype = 0; dtype < DTYPE_LIMIT; dtype++)
        if (list(dtype))
            choices.name[choices.count++] = dtype_name(dtype);
    return choices;
}

/* As in "a, b or c", with a remark after the first. It lasts until the next call. */
static const char *in_words(const struct choices *choices, const char *remark, const char *before_last)
{
    static char text[LIST_BYTES];
    text[0] = '\0';
    for (int i = 0; i < choices->count; i++) {
        const char *const joint = i + 1 < choices->count ? ", " : before_last;
        const size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%s%s%s", i ? joint : "", choices->name[i],
                 i ? "" : remark);
    }
    return text;
}

/* A name may be spelt as in C: ops_gemv, OPS_BF16. */
const char *choose(const char *option, const char *text, struct choices choices)
{
    for (int i = 0; i < choices.count; i++)
        if (strcasecmp(text + (strncasecmp(text, "ops_", 4) == 0 ? 4 : 0), choices.name[i]) == 0)
            return choices.name[i];
    quit(EXIT_USAGE, "%s is '%s'; valid values are %s", option, text, in_words(&choices, "", " and "));
}

static void print_choices(FILE *file, const char *start, struct choices choices, const char *remark)
{
    int column = fprintf(file, "%s", start);
    for (const char *word = in_words(&choices, remark, " or "); *word; word += strspn(word, " ")) {
        const int length = (int)strcspn(word, " ");
        if (column + 1 + length > HELP_COLUMNS)
            column = fprintf(file, "\n%*s", HELP_INDENT - 1, "") - 1;
        column += fprintf(file, " %.*s", length, word);
        word += length;
    }
    fputc('\n', file);
}

void print_help(FILE *file)
{
    fputs("usage: opstool info                        what was built in, found and picked\n"
          "       opstool check [OPTION]...           every operator against the oracle, as TAP\n"
          "       opstool bench [OPTION]... SHAPE...  own kernels, the vendor library and the floor\n"
          "       opstool bench --suite               a fixed set of layers, as a table for a report\n"
          "       opstool inspect FILE                the metadata and tensors of GGUF or safetensors\n"
          "       opstool --help | --version\n"
          "\n"
          "check:\n"
          "  --only TEXT      the backends whose names contain this, such as cuda or avx2\n"
          "  --require-cuda   a missing GPU is a failure, not a skip\n"
          "  --seed N         other random cases\n"
          "\n"
          "bench: SHAPE is MxNxK for y[M,N] = x[M,K] W[N,K]', NxK for gemv,\n"
          "       batch x heads x kv heads x queries x keys x size for attention, tokens x\n"
          "       heads x size for rope, rows x length x k for top_k, NxCxHxW x filters x taps\n"
          "       for conv, NxCxHxW x taps for pool, else the input's\n",
          file);
    print_choices(file, "  --op NAME       ", operator_choices(), " (the default)");
    fputs("  --expr TEXT      for linear_map and map, such as 'gelu(x0) + x1'\n", file);
    print_choices(file, "  --type TYPE     ", type_choices(is_float), " (the default)");
    print_choices(file, "  --weights TYPE   if theirs differs; also", type_choices(is_quantised), "");
    fputs("  --kn             the weights are [K,N]\n"
          "  --cold           the weights come from memory, not from a cache\n"
          "                   (a gather's table and attention's keys and values are weights)\n"
          "  --fast-math, --reproducible, --causal, --interleaved    pass that flag\n"
          "  --stride N, --channels-first    for conv and pool, which are channels last\n"
          "  --group-size N   the channels in each of conv's groups; 1 is depthwise\n"
          "  --device NAME    auto (the default), cpu, cuda or cuda:N\n"
          "  --threads N      on the CPU\n"
          "  --csv            print CSV instead of a table\n"
          "\n"
          "Exit status: 0 success, 1 a wrong result, failed call or bad file, 2 bad usage,\n"
          "3 the device or backend asked for is not there. See opstool(1).\n",
          file);
}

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

int finish_output(int status)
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
        print_help(stdout);
        exit(finish_output(EXIT_SUCCESS));
    }
    return option;
}
