/* libops under each of its settings, and the floor, as contenders in a race. Each has a process to itself. */
#include "config.h"

#include "contenders.h"

#include "cpu/floor.h"
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A GPU replays a graph of calls, long enough to hide its launch and the wait for it. */
enum { TRIAL_CALLS = 8, MOST_GRAPH_CALLS = 4096 };
static const double graph_seconds = 0.005;

/* A GPU's floor is scaled from a copy and a product of these sizes, which it does at full speed. */
enum { COPIED_BYTES = 256 << 20, LARGE_SIDE = 4096 };

enum { PAGE = 4096 };

static struct work work;
static struct operands operands;
static struct reading sets;
static ops_context ctx;

static void *on_device(size_t size)
{
    void *memory;
    must(ops_alloc(ctx.handle, &memory, size));
    return memory;
}

static struct reading plan_sets(size_t bytes, ops_device device)
{
    const size_t set_size = (bytes + PAGE - 1) / PAGE * PAGE;
    const int64_t count = work.cold ? (int64_t)(COLD_BYTES / set_size) + 1 : 1;
    return (struct reading){NULL, bytes, set_size,
                            device == OPS_DEVICE_CUDA && count > MOST_GRAPH_CALLS ? MOST_GRAPH_CALLS : count};
}

static void place_weights(bool pack)
{
    ops_tensor *const weights = &operands.in[WEIGHTS];
    const ops_tensor given = *weights;
    const unsigned orientation = work.flags & OPS_TRANS_B;
    size_t size = (size_t)bytes_in(given);
    if (pack)
        must(ops_pack_size(ctx.handle, &size, given, orientation));
    sets = plan_sets(size, ops_handle_device(ctx.handle));
    char *const memory = on_device((size_t)sets.set_count * sets.set_size);
    for (int64_t set = sets.set_count - 1; set >= 0; set--) {
        char *const copy = memory + (size_t)set * sets.set_size;
        must(pack ? ops_pack(&ctx, weights, copy, size, given, orientation)
                  : ops_upload(&ctx, weights->data = copy, work.host.in[WEIGHTS].data, size));
    }
    must(ops_sync(&ctx));
    ops_free(ctx.handle, given.data);
    sets.sets = weights->data;
    weights->flags |= OPS_CONSTANT;
}

static void place_operands(bool pack)
{
    operands = work.host;
    operands.out.data = on_device((size_t)bytes_in(operands.out));
    for (int i = 0; i < operands.count; i++) {
        const size_t size = (size_t)bytes_in(operands.in[i]);
        operands.in[i].data = on_device(size);
        must(ops_upload(&ctx, operands.in[i].data, work.host.in[i].data, size));
    }
    if (is_product(&work))
        place_weights(pack);
}

static void call_libops(int64_t number)
{
    if (sets.set_count > 1)
        operands.in[WEIGHTS].data = (char *)sets.sets + (size_t)(number % sets.set_count) * sets.set_size;
    must(work_call(&work, &ctx, &operands));
}

static void replay(int64_t number)
{
    (void)number;
    driver_replay(&ctx);
}

/* Returns how many calls the graph has: every set of weights as often as every other. */
static double record_graph(void)
{
    const double start = seconds();
    for (int i = 0; i < TRIAL_CALLS; i++)
        call_libops(i);
    must(ops_sync(&ctx));
    const double wanted = graph_seconds / (seconds() - start) * TRIAL_CALLS;
    const int64_t lap = sets.set_count > 1 ? sets.set_count : 1;
    const int64_t calls = ((int64_t)(wanted < MOST_GRAPH_CALLS ? wanted : MOST_GRAPH_CALLS) / lap + 1) * lap;
    driver_record(&ctx, call_libops, calls);
    return (double)calls;
}

static struct note *begin(const struct entry *entry, const char *text)
{
    const struct heat *const heat = entry->work;
    struct note *const note = &heat->notes[entry->contender->options];
    snprintf(note->text, sizeof note->text, "%s", text);
    note->calls = 1;
    work = *heat->work;
    return note;
}

static bool prepare_libops(const struct entry *entry)
{
    const struct heat *const heat = entry->work;
    const enum role role = entry->contender->options;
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

    place_operands(role == PACKED);
    call_libops(sets.set_count - 1);
    const char *const path = ops_last_path();
    if (role == VENDOR && !strstr(path, "blas"))
        return false;
    snprintf(note->text, sizeof note->text, "%s", path);
    if (!judge_accepts(heat->judge, &ctx, operands.out))
        give_up("a result differs from the oracle's");
    if (device == OPS_DEVICE_CUDA)
        note->calls = record_graph();
    return true;
}

static bool prepare_read(const struct entry *entry)
{
    begin(entry, "reading as many bytes");
    sets = plan_sets((size_t)work_bytes(&work), OPS_DEVICE_CPU);
    const size_t size = (size_t)sets.set_count * sets.set_size;
    sets.sets = memset(allocate(size), 0x3C, size); /* normal numbers, in pages of their own */
    return floor_read_start(sets, entry->threads);
}

static bool prepare_peak(const struct entry *entry)
{
    begin(entry, "multiply-adds on registers");
    return floor_peak_start(work_multiply_adds(&work) * (work.type == OPS_F64 ? 2 : 1), entry->threads);
}

static void copy_on_gpu(int64_t number)
{
    (void)number;
    driver_copy(&ctx, (char *)sets.sets + COPIED_BYTES, sets.sets, COPIED_BYTES);
}

static bool prepare_copy(const struct entry *entry)
{
    struct note *const note = begin(entry, "at the rate of a large copy");
    must(ops_open(&ctx, &(ops_config){.vendor = OPS_VENDOR_NEVER}));
    sets.sets = on_device((size_t)2 * COPIED_BYTES);
    driver_record(&ctx, copy_on_gpu, TRIAL_CALLS);
    note->calls = 2.0 * COPIED_BYTES * TRIAL_CALLS / work_bytes(&work);
    return true;
}

static bool prepare_large_product(const struct entry *entry)
{
    struct note *const note = begin(entry, "at the rate of a large product");
    const double multiply_adds = work_multiply_adds(&work);
    work = (struct work){.operation = GEMM,
                         .type = work.type,
                         .weight_type = work.type,
                         .flags = OPS_TRANS_B | (work.flags & OPS_FAST_MATH),
                         .shape = {LARGE_SIDE, LARGE_SIDE, LARGE_SIDE}};
    work_lay_out(&work);
    work_prepare(&work);
    must(ops_open(&ctx, NULL));
    place_operands(false);
    call_libops(0); /* which loads the kernel */
    note->calls = record_graph() * work_multiply_adds(&work) / multiply_adds;
    return true;
}

/* Dot-product instructions and tensor cores can outrun the arithmetic that the floor measures. */
static bool has_arithmetic_floor(const struct heat *heat)
{
    const struct work *const asked = heat->work;
    if (heat->device == OPS_DEVICE_CUDA)
        return is_product(asked) && (asked->weight_type == asked->type || !(asked->flags & OPS_FAST_MATH));
    return is_product(asked) && asked->type != OPS_BF16 && !(asked->flags & OPS_FAST_MATH);
}

int enter_contenders(const struct heat *heat, struct contender contenders[ROLES])
{
    const bool gpu = heat->device == OPS_DEVICE_CUDA, product = is_product(heat->work);
    void (*const call)(int64_t) = gpu ? replay : call_libops;
    const struct {
        bool entered;
        const char *name;
        bool (*prepare)(const struct entry *entry);
        void (*call)(int64_t number);
    } all[ROLES] = {
        [OWN] = {true, "own kernels", prepare_libops, call},
        [PACKED] = {product, "own kernels packed", prepare_libops, call},
        [VENDOR] = {product, gpu ? "cuBLAS" : "OpenBLAS", prepare_libops, call},
        [AUTO] = {product, "default choice", prepare_libops, call},
        [MEMORY] = {true, "memory floor", gpu ? prepare_copy : prepare_read, gpu ? replay : floor_read},
        [ARITHMETIC] = {has_arithmetic_floor(heat), "arithmetic floor",
                        gpu ? prepare_large_product : prepare_peak, gpu ? replay : floor_peak},
    };
    int count = 0;
    for (unsigned role = 0; role < ROLES; role++)
        if (all[role].entered)
            contenders[count++] = (struct contender){.name = all[role].name,
                                                     .prepare = all[role].prepare,
                                                     .call = all[role].call,
                                                     .options = role};
    return count;
}
