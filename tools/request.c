/* Reads what opstool bench is asked to time. */
#include "config.h"

#include "request.h"

#include "opstool.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* In the order of enum operation, and of ops_dtype. */
static const char *const operations[] = {
    "linear", "linear_map", "gemm", "gemv", "batch_k_scale", "batch_k_scale_plus", "batch_k_minus_scale",
    "map",    "add",        "copy"};
static const char *const types[] = {"f32", "f64", "f16", "bf16", "i8", "q8_0", "q4_0"};

/* A name may be spelt as in C: ops_gemv, OPS_BF16. */
static int choose(const char *option, const char *text, const char *const *names, int count)
{
    char valid[256] = "";
    for (int i = 0; i < count; i++) {
        if (strcasecmp(text + (strncasecmp(text, "ops_", 4) == 0 ? 4 : 0), names[i]) == 0)
            return i;
        const size_t used = strlen(valid);
        snprintf(valid + used, sizeof valid - used, "%s%s",
                 i == 0          ? ""
                 : i + 1 < count ? ", "
                                 : " and ",
                 names[i]);
    }
    quit(EXIT_USAGE, "%s is '%s'; valid values are %s", option, text, valid);
}

static void read_expression(struct work *work, const char *text)
{
    const bool takes_one = work->operation == LINEAR_MAP || work->operation == MAP;
    if (takes_one != (text != NULL))
        quit(EXIT_USAGE, takes_one ? "%s needs --expr" : "--expr is for --op linear_map and --op map, not %s",
             operations[work->operation]);
    if (!text)
        return;
    if (ops_expr_parse(&work->expr, text) != OPS_OK)
        quit(EXIT_USAGE, "%s", ops_last_error());
    work->expr_inputs = 1;
    for (const char *at = text; at[0]; at++) {
        if (at[0] == 'p' && isdigit((unsigned char)at[1]))
            quit(EXIT_USAGE, "--expr reads p%c; write a number in its place", at[1]);
        if (at[0] == 'x' && isdigit((unsigned char)at[1]) && at[1] - '0' >= work->expr_inputs)
            work->expr_inputs = at[1] - '0' + 1;
    }
}

/* An option that the operator has no use for would be timed as if it had taken effect. */
static void settle(struct request *request, const char *expression)
{
    struct work *const work = &request->work;
    request->operation = operations[work->operation];
    read_expression(work, expression);
    if (!is_product(work)) {
        if (work->weight_type || work->cold || !(work->flags & OPS_TRANS_B))
            quit(EXIT_USAGE, "--weights, --kn and --cold are for products, not %s", request->operation);
        work->flags &= ~(unsigned)OPS_TRANS_B;
        if (work->flags && work->operation != MAP)
            quit(EXIT_USAGE, "%s takes neither --fast-math nor --reproducible", request->operation);
    }
    work->weight_type = work->weight_type ? work->weight_type : work->type;
    if (work->weight_type >= OPS_Q8_0 && !(work->flags & OPS_TRANS_B))
        quit(EXIT_USAGE, "blocks of weights run along K, so they cannot be --kn");
    request->type = types[work->type - OPS_F32];
    request->weight_type = is_product(work) ? types[work->weight_type - OPS_F32] : "";
}

void read_request(struct request *request, int argc, char **argv)
{
    static const struct option options[] = {{"op", required_argument, NULL, 'o'},
                                            {"expr", required_argument, NULL, 'e'},
                                            {"type", required_argument, NULL, 't'},
                                            {"weights", required_argument, NULL, 'w'},
                                            {"device", required_argument, NULL, 'd'},
                                            {"threads", required_argument, NULL, 'j'},
                                            {"kn", no_argument, NULL, 'k'},
                                            {"cold", no_argument, NULL, 'c'},
                                            {"fast-math", no_argument, NULL, 'f'},
                                            {"reproducible", no_argument, NULL, 'r'},
                                            {"csv", no_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    *request = (struct request){.work = {.operation = LINEAR, .type = OPS_F32, .flags = OPS_TRANS_B}};
    struct work *const work = &request->work;
    const char *expression = NULL;
    for (int option; (option = next_option(argc, argv, options)) != -1;)
        switch (option) {
        case 'o': work->operation = choose("--op", optarg, operations, COUNT(operations)); break;
        case 'e': expression = optarg; break;
        case 't': work->type = OPS_F32 + choose("--type", optarg, types, OPS_BF16); break;
        case 'w': work->weight_type = OPS_F32 + choose("--weights", optarg, types, COUNT(types)); break;
        case 'd': setenv("OPS_DEVICE", optarg, 1); break;
        case 'j': setenv("OPS_THREADS", optarg, 1); break;
        case 'k': work->flags &= ~(unsigned)OPS_TRANS_B; break;
        case 'c': work->cold = true; break;
        case 'f': work->flags |= OPS_FAST_MATH; break;
        case 'r': work->flags |= OPS_REPRODUCIBLE; break;
        default: request->csv = true;
        }
    settle(request, expression);
    if (optind == argc)
        quit(EXIT_USAGE, "bench needs a shape, as in: opstool bench 4x4096x4096");
}

void read_shape(struct work *work, const char *text)
{
    const bool gemv = work->operation == GEMV;
    work->rank = gemv;
    work->shape[0] = 1;
    for (const char *at = text;;) {
        char *end;
        errno = 0;
        const long long size = strtoll(at, &end, 10);
        end += strspn(end, " ");
        if (size < 1 || errno != 0 || (*end && !strchr("xX,", *end)) || work->rank == OPS_MAX_RANK)
            quit(EXIT_USAGE, "the shape '%s' is not up to %d positive sizes joined by x, as in 4x4096x4096",
                 text, OPS_MAX_RANK);
        work->shape[work->rank++] = size;
        if (!*end)
            break;
        at = end + 1;
    }
    if (is_product(work) && work->rank != 3)
        quit(EXIT_USAGE, "the shape is '%s', but %s takes %s", text, operations[work->operation],
             gemv ? "NxK" : "MxNxK");
    if (work->operation <= MINUS_SCALE && work->rank < 2)
        quit(EXIT_USAGE, "the shape is '%s', but %s takes at least a batch and channels, as in 32x64", text,
             operations[work->operation]);
    if (work->weight_type >= OPS_Q8_0 && work->shape[2] % 32 != 0)
        quit(EXIT_USAGE, "the shape is '%s', but blocks of weights need a K that is a multiple of 32", text);
}
