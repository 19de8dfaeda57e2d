/* libops under each of its settings, and the floor, as contenders in a race. Each has a process to itself. */
#include "config.h"

#include "contenders.h"

#include "driver.h"
#include "kit/clock.h"
#include "kit/families.h"
#include "kit/floor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A GPU replays a graph of calls, long enough to hide its launch and the wait for it. */
enum { TRIAL_CALLS = 8, MOST_GRAPH_CALLS = 4096 };
static const double graph_seconds = 0.005;

/* A GPU's floor is scaled from a copy and a product of these sizes, which it does at full speed. */
enum { COPIED_BYTES = 256 << 20, LARGE_SIDE = 4096 };

static struct trial trial;
static char *copied;
static ops_context ctx;

static void *on_device(size_t size)
{
    void *memory;
    must(ops_alloc(ctx.handle, &memory, size));
    return memory;
}

static void place_trial(void)
{
    struct site site = host_site(&ctx);
    site.take = on_device;
    site.most_copies = ops_handle_device(ctx.handle) == OPS_DEVICE_CUDA ? MOST_GRAPH_CALLS : 0;
    trial_place(&trial, site);
}

static void call_libops(int64_t number)
{
    trial_call(&trial, number);
}

static void replay(int64_t number)
{
    (void)number;
    driver_replay(&ctx);
}

/* Returns how many calls the graph has: every copy of the weights as often as every other. */
static double record_graph(void)
{
    const double start = seconds();
    for (int i = 0; i < TRIAL_CALLS; i++)
        call_libops(i);
    must(ops_sync(&ctx));
    const double wanted = graph_seconds / (seconds() - start) * TRIAL_CALLS;
    const int64_t lap = trial.weights.count;
    const int64_t calls = ((int64_t)(wanted < MOST_GRAPH_CALLS ? wanted : MOST_GRAPH_CALLS) / lap + 1) * lap;
    driver_record(&ctx, call_libops, calls);
    return (double)calls;
}

static struct note *begin(const struct entry *entry, const char *text)
{
    const struct heat *const heat = entry->subject;
    struct note *const note = &heat->notes[entry->contender->number];
    snprintf(note->text, sizeof note->text, "%s", text);
    note->calls = 1;
    trial = *heat->planned;
    return note;
}

static bool prepare_libops(const struct entry *entry)
{
    const struct heat *const heat = entry->subject;
    const enum role role = entry->contender->number;
    const ops_vendor vendor = role == VENDOR ? OPS_VENDOR_ALWAYS
                              : role == AUTO ? OPS_VENDOR_AUTO
                                             : OPS_VENDOR_NEVER;
    char threads[16];
    snprintf(threads, sizeof threads, "%d", entry->threads);
    if (role == VENDOR)
        setenv("OPENBLAS_NUM_THREADS", threads, 1);
    const ops_status status = ops_open(&ctx, &(ops_config){.vendor = vendor});
    if (status == OPS_ERR_UNAVAILABLE && role == VENDOR) {
        begin(entry, strstr(ops_last_error(), ": ") + 2);
        return false;
    }
    must(status);
    struct note *const note = begin(entry, "it cannot take this product");
    const ops_device device = ops_handle_device(ctx.handle);
    if (device != heat->device)
        give_up(ops_handle_describe(ctx.handle));

    trial.work.packed = role == PACKED;
    place_trial();
    const int64_t faults = trial_faults(&trial, call_libops);
    const char *const path = ops_last_path();
    if (role == VENDOR && !strstr(path, "blas"))
        return false;
    snprintf(note->text, sizeof note->text, "%s", path);
    if (faults > 0)
        give_up("a result differs from the oracle's");
    if (device == OPS_DEVICE_CUDA)
        note->calls = record_graph();
    return true;
}

static bool prepare_read(const struct entry *entry)
{
    begin(entry, "reading as many bytes");
    return floor_read_start((size_t)work_bytes(&trial.work), trial.work.cold, entry->threads);
}

static bool prepare_peak(const struct entry *entry)
{
    begin(entry, "multiply-adds on registers");
    return floor_peak_start(work_multiply_adds(&trial.work) * (trial.work.type == OPS_F64 ? 2 : 1),
                            entry->threads);
}

static void copy_on_gpu(int64_t number)
{
    (void)number;
    driver_copy(&ctx, copied + COPIED_BYTES, copied, COPIED_BYTES);
}

static bool prepare_copy(const struct entry *entry)
{
    struct note *const note = begin(entry, "at the rate of a large copy");
    must(ops_open(&ctx, &(ops_config){.vendor = OPS_VENDOR_NEVER}));
    copied = on_device((size_t)2 * COPIED_BYTES);
    driver_record(&ctx, copy_on_gpu, TRIAL_CALLS);
    note->calls = 2.0 * COPIED_BYTES * TRIAL_CALLS / work_bytes(&trial.work);
    return true;
}

static bool prepare_large_product(const struct entry *entry)
{
    struct note *const note = begin(entry, "at the rate of a large product");
    const struct work asked = trial.work;
    must(trial_plan(&trial,
                    (struct work){op_named("gemm"), SHAPE(LARGE_SIDE, LARGE_SIDE, LARGE_SIDE),
                                  .type = asked.type, .flags = OPS_TRANS_B | (asked.flags & OPS_FAST_MATH),
                                  .alpha = 1, .lossless = true, .constant = true}));
    must(ops_open(&ctx, NULL));
    place_trial();
    call_libops(0); /* which loads the kernel */
    note->calls = record_graph() * work_multiply_adds(&trial.work) / work_multiply_adds(&asked);
    return true;
}

/* Dot-product instructions and tensor cores can outrun the arithmetic that the floor measures. */
static bool has_arithmetic_floor(const struct heat *heat)
{
    const struct work *const asked = &heat->planned->work;
    if (work_multiply_adds(asked) == 0)
        return false;
    if (heat->device == OPS_DEVICE_CUDA)
        return asked->weight_type == asked->type || !(asked->flags & OPS_FAST_MATH);
    return asked->type != OPS_BF16 && !(asked->flags & OPS_FAST_MATH);
}

int enter_contenders(const struct heat *heat, struct contender contenders[ROLES])
{
    const bool gpu = heat->device == OPS_DEVICE_CUDA, product = heat->planned->work.op->takes & TAKES_WEIGHTS;
    const bool packs = product || heat->planned->work.op->takes & TAKES_FILTERS;
    void (*const call)(int64_t) = gpu ? replay : call_libops;
    const struct {
        bool entered;
        const char *name;
        bool (*prepare)(const struct entry *entry);
        void (*call)(int64_t number);
    } all[ROLES] = {
        [OWN] = {!heat->one_way || !packs, "own kernels", prepare_libops, call},
        [PACKED] = {packs, "own kernels packed", prepare_libops, call},
        [VENDOR] = {product && !heat->one_way, gpu ? "cuBLAS" : "OpenBLAS", prepare_libops, call},
        [AUTO] = {product && !heat->one_way, "default choice", prepare_libops, call},
        [MEMORY] = {true, "memory floor", gpu ? prepare_copy : prepare_read, gpu ? replay : floor_read},
        [ARITHMETIC] = {has_arithmetic_floor(heat), "arithmetic floor",
                        gpu ? prepare_large_product : prepare_peak, gpu ? replay : floor_peak},
    };
    int count = 0;
    for (int role = 0; role < ROLES; role++)
        if (all[role].entered)
            contenders[count++] = (struct contender){all[role].name, all[role].prepare, all[role].call, role};
    return count;
}
