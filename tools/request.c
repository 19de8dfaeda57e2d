/* Reads what opstool bench is asked to time. */
#include "config.h"

#include "request.h"

#include "kit/families.h"
#include "usage.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static ops_dtype read_type(const char *option, const char *text, type_list *list)
{
    const char *const name = choose(option, text, type_choices(list));
    FOR_EACH_TYPE(dtype, list)
        if (strcmp(name, dtype_name(dtype)) == 0)
            return dtype;
    quit(EXIT_USAGE, "%s is %s, but this libops was built without it; see --with-block-types", option, name);
}

static void check_expression(const struct work *work)
{
    const bool takes_one = work->op->takes & TAKES_EXPRESSION;
    if (takes_one != (work->expression != NULL))
        quit(EXIT_USAGE, takes_one ? "%s needs --expr" : "--expr is for --op linear_map and --op map, not %s",
             work->op->name);
    ops_expr expr;
    if (work->expression && ops_expr_parse(&expr, work->expression) != OPS_OK)
        quit(EXIT_USAGE, "%s", ops_last_error());
    for (const char *at = work->expression; at && at[0]; at++)
        if (at[0] == 'p' && isdigit((unsigned char)at[1]))
            quit(EXIT_USAGE, "--expr reads p%c; write a number in its place", at[1]);
}

static int64_t read_count(const char *option, const char *text)
{
    char *end;
    const long long count = strtoll(text, &end, 10);
    if (count < 1 || count > INT32_MAX || end[strspn(end, " ")])
        quit(EXIT_USAGE, "%s is '%s'; it must be a positive number", option, text);
    return count;
}

static void check_window(const struct work *work)
{
    if ((work->sliding.stride[0] || work->channels_first) && !(work->op->takes & TAKES_WINDOW))
        quit(EXIT_USAGE, "--stride and --channels-first are for conv and pool, not %s", work->op->name);
    if (work->group_size && !(work->op->takes & TAKES_FILTERS))
        quit(EXIT_USAGE, "--group-size is for conv, not %s", work->op->name);
    if (has_blocks(work->weight_type) && work->op->takes & TAKES_FILTERS)
        quit(EXIT_USAGE, "the filters of conv cannot be in blocks");
}

/* An option that the operator has no use for would be timed as if it had taken effect. */
static void check_options(struct work *work)
{
    check_expression(work);
    if ((work->weight_type || work->cold) && stored_inputs(work->op) == 0)
        quit(EXIT_USAGE, "--weights and --cold are for products, conv, gather and attention, not %s",
             work->op->name);
    if (has_blocks(work->weight_type) && work->op->takes & TAKES_CACHE)
        quit(EXIT_USAGE, "the keys and values of attention cannot be in blocks");
    if (has_blocks(work->weight_type) && !(work->flags & OPS_TRANS_B) && work->op->takes & TAKES_WEIGHTS)
        quit(EXIT_USAGE, "blocks of weights run along K, so they cannot be --kn");
    if (work->flags & OPS_CAUSAL && !(work->op->takes & TAKES_CAUSAL))
        quit(EXIT_USAGE, "--causal is for attention, not %s", work->op->name);
    if (work->flags & OPS_INTERLEAVED && !(work->op->takes & TAKES_INTERLEAVED))
        quit(EXIT_USAGE, "--interleaved is for rope, not %s", work->op->name);
    check_window(work);
    work->constant = work->op->takes & (TAKES_WEIGHTS | TAKES_FILTERS);
    if (!(work->op->takes & TAKES_WEIGHTS)) {
        if (!(work->flags & OPS_TRANS_B))
            quit(EXIT_USAGE, "--kn is for products, not %s", work->op->name);
        work->flags &= ~(unsigned)OPS_TRANS_B;
    }
    if (work->flags & (OPS_FAST_MATH | OPS_REPRODUCIBLE) && !(work->op->takes & TAKES_MODES))
        quit(EXIT_USAGE, "%s takes neither --fast-math nor --reproducible", work->op->name);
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
                                            {"causal", no_argument, NULL, 'a'},
                                            {"interleaved", no_argument, NULL, 'i'},
                                            {"stride", required_argument, NULL, 'S'},
                                            {"group-size", required_argument, NULL, 'g'},
                                            {"channels-first", no_argument, NULL, 'C'},
                                            {"csv", no_argument, NULL, 's'},
                                            {"suite", no_argument, NULL, 'u'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    *request = (struct request){.work = {next_op(NULL), .type = OPS_F32, .flags = OPS_TRANS_B, .alpha = 1,
                                         .epsilon = 1e-5, .lossless = true}};
    struct work *const work = &request->work;
    bool describes_work = false;
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        describes_work |= !strchr("dju", option);
        switch (option) {
        case 'o': work->op = op_named(choose("--op", optarg, operator_choices())); break;
        case 'e': work->expression = optarg; break;
        case 't': work->type = read_type("--type", optarg, is_float); break;
        case 'w': work->weight_type = read_type("--weights", optarg, is_weight_type); break;
        case 'd': setenv("OPS_DEVICE", optarg, 1); break;
        case 'j': setenv("OPS_THREADS", optarg, 1); break;
        case 'k': work->flags &= ~(unsigned)OPS_TRANS_B; break;
        case 'c': work->cold = true; break;
        case 'f': work->flags |= OPS_FAST_MATH; break;
        case 'r': work->flags |= OPS_REPRODUCIBLE; break;
        case 'a': work->flags |= OPS_CAUSAL; break;
        case 'i': work->flags |= OPS_INTERLEAVED; break;
        case 'S': work->sliding.stride[0] = work->sliding.stride[1] = read_count("--stride", optarg); break;
        case 'g': work->group_size = read_count("--group-size", optarg); break;
        case 'C': work->channels_first = true; break;
        case 'u': request->suite = true; break;
        default: request->csv = true;
        }
    }
    if (request->suite && (describes_work || optind < argc))
        quit(EXIT_USAGE, "--suite has its own layers and table; it takes only --device and --threads");
    check_options(work);
    *work = settled(*work);
    if (optind == argc && !request->suite)
        quit(EXIT_USAGE, "bench needs a shape, as in: opstool bench 4x4096x4096");
}

void read_shape(struct work *work, const char *text)
{
    struct shape *const shape = &work->shape;
    shape->rank = 0;
    for (const char *at = text;;) {
        char *end;
        errno = 0;
        const long long size = strtoll(at, &end, 10);
        end += strspn(end, " ");
        if (size < 1 || errno != 0 || (*end && !strchr("xX,", *end)) || shape->rank == OPS_MAX_RANK)
            quit(EXIT_USAGE, "the shape '%s' is not up to %d positive sizes joined by x, as in 4x4096x4096",
                 text, OPS_MAX_RANK);
        shape->size[shape->rank++] = size;
        if (!*end)
            break;
        at = end + 1;
    }
    if (shape->rank < work->op->least_rank || shape->rank > work->op->most_rank)
        quit(EXIT_USAGE, "the shape is '%s', but %s takes %s", text, work->op->name, work->op->shapes);
    if (cuts_a_block(work->weight_type, shape->size[shape->rank - 1]))
        quit(EXIT_USAGE, "the shape is '%s', but blocks of weights need a K that is a multiple of %d", text,
             (int)dtype_group(work->weight_type));
}
