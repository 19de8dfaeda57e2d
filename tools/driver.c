/* Graphs and copies through the CUDA driver. It is opened, not linked, so that opstool runs without it. */
#include "config.h"

#include "driver.h"

#include "kit/basics.h"

#include <stdio.h>
#ifdef HAVE_CUDA
#include <dlfcn.h>
#endif

enum { CAPTURE_GLOBALLY = 0 };

static int (*launch)(void *graph, void *stream);
static void *recorded;

static void *find(const char *name)
{
#ifdef HAVE_CUDA
    void *const driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *const function = driver ? dlsym(driver, name) : NULL;
    if (!function)
        give_up(dlerror());
    return function;
#else
    (void)name;
    give_up("this opstool was built without CUDA");
#endif
}

static void succeed(int result)
{
    if (result != 0) {
        char reason[64];
        snprintf(reason, sizeof reason, "the CUDA driver gave error %d", result);
        give_up(reason);
    }
}

void driver_record(const ops_context *ctx, void (*call)(int64_t number), int64_t calls)
{
    int (*const context_of)(void *stream, void **context) = find("cuStreamGetCtx");
    int (*const make_current)(void *context) = find("cuCtxSetCurrent");
    int (*const begin)(void *stream, int mode) = find("cuStreamBeginCapture_v2");
    int (*const end)(void *stream, void **graph) = find("cuStreamEndCapture");
    int (*const instantiate)(void **ready, void *graph, unsigned long long flags) =
        find("cuGraphInstantiateWithFlags");
    launch = find("cuGraphLaunch");

    void *context, *graph;
    succeed(context_of(ctx->stream.native, &context));
    succeed(make_current(context));
    succeed(begin(ctx->stream.native, CAPTURE_GLOBALLY));
    for (int64_t number = 0; number < calls; number++)
        call(number);
    succeed(end(ctx->stream.native, &graph));
    succeed(instantiate(&recorded, graph, 0));
}

void driver_replay(const ops_context *ctx)
{
    succeed(launch(recorded, ctx->stream.native));
    must(ops_sync(ctx));
}

void driver_copy(const ops_context *ctx, void *to, const void *from, size_t size)
{
    int (*const copy)(void *to, const void *from, size_t size, void *stream) = find("cuMemcpyDtoDAsync_v2");
    succeed(copy(to, from, size, ctx->stream.native));
}
