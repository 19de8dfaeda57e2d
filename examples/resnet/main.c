/* Classifies a photo with the pretrained timm/resnet18.a1_in1k or timm/resnet50.a1_in1k, on whichever device
 * is there. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "network.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN = 5, MOST_RUNS = 10000 };

static const char usage[] = "usage: resnet [-f] [-H] [-t RUNS] [-o FILE] MODEL_FOLDER PHOTO\n"
                            "  -f       pass OPS_FAST_MATH\n"
                            "  -H       hold the weights and feature maps in f16, which is for a GPU\n"
                            "  -t RUNS  time that many runs, from pixels on the host to logits on the host\n"
                            "  -o FILE  write the input [224, 224, 3] and the logits [1000] as raw f32\n";

static unsigned char photo[SIDE][SIDE][COLOURS];
static struct {
    float input[SIDE][SIDE][COLOURS], logits[CLASSES];
} run;

static void classify(const struct network *net)
{
    const ops_context *const ctx = &net->device.ctx;
    must(ops_upload(ctx, net->photo.data, photo, sizeof photo));
    must(ops_graph_run(ctx, net->graph));
    must(ops_download(ctx, run.logits, net->logits.data, sizeof run.logits));
}

static int likelier_first(const void *first, const void *second)
{
    const float a = run.logits[*(const int *)first], b = run.logits[*(const int *)second];
    return (a < b) - (a > b);
}

static void print_likeliest(const char *const names[CLASSES])
{
    int order[CLASSES];
    for (int i = 0; i < CLASSES; i++) {
        if (!isfinite(run.logits[i]))
            fail("the weights are damaged: logit %d is %g", i, run.logits[i]);
        order[i] = i;
    }
    qsort(order, CLASSES, sizeof *order, likelier_first);
    double total = 0;
    for (int i = 0; i < CLASSES; i++)
        total += expf(run.logits[i] - run.logits[order[0]]);
    for (int i = 0; i < SHOWN; i++)
        printf("%5.1f%%  %s\n", 100 * expf(run.logits[order[i]] - run.logits[order[0]]) / total,
               names[order[i]]);
}

static void print_latency(const struct network *net, long runs)
{
    static double times[MOST_RUNS];
    for (long i = 0; i < runs; i++) {
        const double start = milliseconds();
        classify(net);
        times[i] = milliseconds() - start;
    }
    printf("%.3f ms, the median of %ld runs\n", median_of(times, (size_t)runs), runs);
}

static void save_run(struct network *net, const char *path)
{
    const ops_tensor widened = device_tensor(&net->device, OPS_F32, net->input.rank, net->input.shape);
    must(ops_copy(&net->device.ctx, widened, net->input));
    must(ops_download(&net->device.ctx, run.input, widened.data, sizeof run.input));
    FILE *const stream = fopen(path, "wb");
    if (!stream || fwrite(&run, sizeof run, 1, stream) != 1 || fclose(stream) != 0)
        fail("%s: %s", path, strerror(errno));
}

static _Noreturn void refuse_arguments(void)
{
    fputs(usage, stderr);
    exit(EXIT_USAGE);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        fputs(usage, stdout);
        flush_output();
        return EXIT_SUCCESS;
    }
    long runs = 0;
    const char *saved = NULL;
    ops_dtype dtype = OPS_F32;
    unsigned flags = 0;
    for (int option; (option = getopt(argc, argv, "fHt:o:")) != -1;) {
        if (option == 'o')
            saved = optarg;
        else if (option == 'f')
            flags = OPS_FAST_MATH;
        else if (option == 'H')
            dtype = OPS_F16;
        else if (option == 't')
            runs = (long)integer_in("-t", optarg, 1, MOST_RUNS);
        else
            refuse_arguments();
    }
    if (argc - optind != 2)
        refuse_arguments();

    static struct network net;
    const char *names[CLASSES];
    struct checkpoint checkpoint;
    read_photo(argv[optind + 1], photo);
    open_weights(&checkpoint, argv[optind]);
    cJSON *const config = read_class_names(argv[optind], names);
    network_open(&net, &checkpoint, dtype, flags);
    close_weights(&checkpoint);

    printf("libops %s on %s\n", ops_version(), ops_handle_describe(net.device.ctx.handle));
    classify(&net);
    print_likeliest(names);
    if (runs > 0)
        print_latency(&net, runs);
    if (saved)
        save_run(&net, saved);
    network_close(&net);
    cJSON_Delete(config);
    flush_output();
    return EXIT_SUCCESS;
}
