/* Times a convolutional network as a graph, at a batch of one, after checking its logits against the
 * oracle's. */
#include "bench/vision/model.h"
#include "kit/clock.h"
#include "kit/target.h"
#include "kit/types.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: vision [OPTION]... NETWORK     " NETWORK_NAMES ", on OPS_DEVICE and OPS_THREADS\n"
    "  --f16, --bf16, --fast-math, --reproducible, --channels-first\n"
    "  --height N, --width N    of the photo, else 224\n"
    "  --runs N                 to take the median of, made odd; else 41\n"
    "  --layers                 list each layer as CSV, with its time as a direct call\n"
    "  --unchecked              skip the oracle, which takes seconds";

enum { MOST_RUNS = 1001 };

struct request {
    struct setup setup;
    int runs;
    bool layers, unchecked;
};

static int positive(const char *text, int most)
{
    char *end;
    const long number = strtol(text, &end, 10);
    if (number < 1 || number > most || *end)
        give_up(usage);
    return (int)number;
}

static struct request read_request(int argc, char **argv)
{
    enum { LONGEST_SIDE = 1 << 14 };
    static const struct option options[] = {{"f16", 0, NULL, 'h'},
                                            {"bf16", 0, NULL, 'b'},
                                            {"fast-math", 0, NULL, 'f'},
                                            {"reproducible", 0, NULL, 'r'},
                                            {"channels-first", 0, NULL, 'c'},
                                            {"height", 1, NULL, 'H'},
                                            {"width", 1, NULL, 'W'},
                                            {"runs", 1, NULL, 'n'},
                                            {"layers", 0, NULL, 'l'},
                                            {"unchecked", 0, NULL, 'u'},
                                            {0}};
    struct request request = {{OPS_F32, 0, false, 224, 224}, .runs = 41};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        switch (option) {
        case 'h': request.setup.dtype = OPS_F16; break;
        case 'b': request.setup.dtype = OPS_BF16; break;
        case 'f': request.setup.flags |= OPS_FAST_MATH; break;
        case 'r': request.setup.flags |= OPS_REPRODUCIBLE; break;
        case 'c': request.setup.channels_first = true; break;
        case 'H': request.setup.height = positive(optarg, LONGEST_SIDE); break;
        case 'W': request.setup.width = positive(optarg, LONGEST_SIDE); break;
        case 'n': request.runs = positive(optarg, MOST_RUNS) | 1; break;
        case 'l': request.layers = true; break;
        case 'u': request.unchecked = true; break;
        default: give_up(usage);
        }
    return request;
}

static void run_layers(const struct model *model, const ops_context *ctx)
{
    for (int i = 0; i < model->network->count; i++)
        run_layer(model, ctx, i);
}

/* The worst error of a logit, over the largest logit. */
static double error_of(const struct model *model, const ops_context *ctx, struct setup setup)
{
    static struct model judge;
    double got[CLASSES], wanted[CLASSES], worst = 0, largest = 0;
    read_logits(model, ctx, got);
    open_oracle(0);
    place_model(&judge, &oracle, model->network, setup);
    run_layers(&judge, &oracle);
    read_logits(&judge, &oracle, wanted);
    for (int i = 0; i < CLASSES; i++) {
        worst = isnan(got[i]) ? INFINITY : fmax(worst, fabs(got[i] - wanted[i]));
        largest = fmax(largest, fabs(wanted[i]));
    }
    return worst / largest;
}

static void check(const struct model *model, const ops_context *ctx, struct setup setup)
{
    const double error = error_of(model, ctx, setup);
    printf(", logits within %.1e of the oracle's largest", error);
    if (error > fmax(setup.flags & OPS_FAST_MATH ? 0x1p-7 : 0x1p-16, 8 * unit_roundoff(setup.dtype)))
        give_up("that is too far");
}

/* They run in order, so that each finds the caches as it does in the network. */
static void print_layers(const struct model *model, const ops_context *ctx, int runs)
{
    static double times[MOST_LAYERS][MOST_RUNS];
    const char *paths[MOST_LAYERS];
    for (int run = 0; run < runs; run++)
        for (int i = 0; i < model->network->count; i++) {
            const double start = seconds();
            run_layer(model, ctx, i);
            must(ops_sync(ctx));
            times[i][run] = seconds() - start;
            paths[i] = ops_last_path();
        }
    puts("kind,input,residual,channels,taps,stride,groups,activation,height,microseconds,gflops,path");
    for (int i = 0; i < model->network->count; i++) {
        const struct layer *const l = &model->network->layers[i];
        const double time = median(times[i], runs);
        printf("%s,%d,%d,%d,%d,%d,%d,%s,%lld,%.1f,%.1f,%s\n",
               (const char *const[]){"conv", "max", "mean"}[l->kind], l->input, l->residual, l->channels,
               l->taps, l->stride, l->groups, (const char *const[]){"none", "relu", "relu6"}[l->activation],
               (long long)model->maps[i + 1].shape[2], 1e6 * time,
               2e-9 * layer_multiply_adds(model, i) / time, paths[i]);
    }
}

static double time_graph(const struct model *model, const ops_context *ctx, int runs)
{
    static double times[MOST_RUNS];
    ops_graph *graph;
    ops_context recorder;
    must(ops_graph_begin(ctx, &graph, &recorder));
    run_layers(model, &recorder);
    must(ops_graph_end(graph));
    for (int run = -1; run < runs; run++) {
        const double start = seconds();
        must(ops_graph_run(ctx, graph));
        must(ops_sync(ctx));
        times[run < 0 ? 0 : run] = seconds() - start;
    }
    ops_graph_destroy(graph);
    return median(times, runs);
}

int main(int argc, char **argv)
{
    static struct network network;
    static struct model model;
    program_name = "vision";
    const struct request request = read_request(argc, argv);
    if (optind + 1 != argc || !build_network(&network, argv[optind]))
        give_up(usage);
    ops_context ctx;
    must(ops_open(&ctx, NULL));
    place_model(&model, &ctx, &network, request.setup);
    if (request.layers) {
        print_layers(&model, &ctx, request.runs);
    } else {
        printf("%.3f ms: %s in %s%s on %s", 1e3 * time_graph(&model, &ctx, request.runs), argv[optind],
               dtype_name(request.setup.dtype), request.setup.flags & OPS_FAST_MATH ? " with fast math" : "",
               ops_handle_describe(ctx.handle));
        if (!request.unchecked)
            check(&model, &ctx, request.setup);
        putchar('\n');
    }
    arrays_release();
    ops_close(&oracle);
    ops_close(&ctx);
    flush_output();
    return EXIT_SUCCESS;
}
