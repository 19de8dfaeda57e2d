/* The GPU benchmark's clocks. */
#include "gpu.h"

#include "kit/clock.h"

enum { REPLAYS = 7, HOST_CALLS = 500 /* fewer than the launch queue holds */ };

static cudaEvent_t start, end;

static void start_clock(void)
{
    if (!start) {
        MUST(cudaEventCreate(&start));
        MUST(cudaEventCreate(&end));
    }
    MUST(cudaEventRecord(start, device.stream));
}

static double microseconds_each(int calls)
{
    float milliseconds = 0;
    MUST(cudaEventRecord(end, device.stream));
    MUST(cudaEventSynchronize(end));
    MUST(cudaEventElapsedTime(&milliseconds, start, end));
    return 1e3 * milliseconds / calls;
}

static void issue(series *call, int calls)
{
    for (int i = 0; i < calls; i++)
        call(i);
}

static cudaGraphExec_t record(series *call, int calls)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t ready = NULL;
    MUST(cudaStreamBeginCapture(device.stream, cudaStreamCaptureModeGlobal));
    issue(call, calls);
    MUST(cudaStreamEndCapture(device.stream, &graph));
    MUST(cudaGraphInstantiate(&ready, graph, 0));
    MUST(cudaGraphDestroy(graph));
    MUST(cudaGraphLaunch(ready, device.stream)); /* the first replay uploads it */
    return ready;
}

struct times race_graphs(series *ours, series *theirs, int calls)
{
    const int count = theirs ? 2 : 1;
    cudaGraphExec_t graphs[2];
    double times[2][REPLAYS] = {{0}};
    for (int i = 0; i < count; i++)
        graphs[i] = record(i == 0 ? ours : theirs, calls);
    for (int replay = 0; replay < REPLAYS; replay++)
        for (int i = 0; i < count; i++) {
            start_clock();
            MUST(cudaGraphLaunch(graphs[i], device.stream));
            times[i][replay] = microseconds_each(calls);
        }
    for (int i = 0; i < count; i++)
        MUST(cudaGraphExecDestroy(graphs[i]));
    return (struct times){median(times[0], REPLAYS), median(times[1], REPLAYS)};
}

/* A first series keeps the GPU busy while the timed one is queued. */
double eager_microseconds(series *call, int calls)
{
    issue(call, calls);
    start_clock();
    issue(call, calls);
    return microseconds_each(calls);
}

double host_microseconds(series *call)
{
    double times[REPLAYS];
    for (int replay = 0; replay < REPLAYS; replay++) {
        const double before = seconds();
        issue(call, HOST_CALLS);
        times[replay] = 1e6 * (seconds() - before) / HOST_CALLS;
        MUST(cudaStreamSynchronize(device.stream));
    }
    return median(times, REPLAYS);
}
