/* The GPU benchmark's clocks. */
#include "config.h"

#include "gpu.h"

#include <stdlib.h>
#include <time.h>

enum { REPLAYS = 7, MAX_CONTENDERS = 32, HOST_CALLS = 500 /* fewer than the launch queue holds */ };

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double times[REPLAYS])
{
    qsort(times, REPLAYS, sizeof *times, by_value);
    return times[REPLAYS / 2];
}

static cudaGraphExec_t record(cudaStream_t stream, const struct contender *contender, int calls)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t series = NULL;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < calls; i++)
        contender->call(contender->state, i);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&series, graph, 0));
    MUST(cudaGraphDestroy(graph));
    MUST(cudaGraphLaunch(series, stream)); /* the first replay uploads it */
    return series;
}

void race(cudaStream_t stream, struct contender *contenders, int count, int calls)
{
    cudaGraphExec_t series[MAX_CONTENDERS];
    double times[MAX_CONTENDERS][REPLAYS];
    cudaEvent_t start = NULL;
    cudaEvent_t end = NULL;
    MUST(count > MAX_CONTENDERS);
    MUST(cudaEventCreate(&start));
    MUST(cudaEventCreate(&end));
    for (int i = 0; i < count; i++)
        series[i] = record(stream, &contenders[i], calls);
    for (int replay = 0; replay < REPLAYS; replay++) {
        for (int i = 0; i < count; i++) {
            float milliseconds = 0;
            MUST(cudaEventRecord(start, stream));
            MUST(cudaGraphLaunch(series[i], stream));
            MUST(cudaEventRecord(end, stream));
            MUST(cudaEventSynchronize(end));
            MUST(cudaEventElapsedTime(&milliseconds, start, end));
            times[i][replay] = 1e3 * milliseconds / calls;
        }
    }
    for (int i = 0; i < count; i++) {
        contenders[i].microseconds = median(times[i]);
        MUST(cudaGraphExecDestroy(series[i]));
    }
    MUST(cudaEventDestroy(start));
    MUST(cudaEventDestroy(end));
}

static double microseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

double host_microseconds(cudaStream_t stream, const struct contender *contender)
{
    double times[REPLAYS];
    for (int replay = 0; replay < REPLAYS; replay++) {
        const double start = microseconds_now();
        for (int i = 0; i < HOST_CALLS; i++)
            contender->call(contender->state, i);
        times[replay] = (microseconds_now() - start) / HOST_CALLS;
        MUST(cudaStreamSynchronize(stream));
    }
    return median(times);
}
