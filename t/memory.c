/* The memory that the host backends take, from the heap and the stack, and what they do when there is none.
 */
#include "config.h"

#include "support/array.h"
#include "support/workload.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef __has_feature
#define __has_feature(name) 0 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) || \
    __has_feature(thread_sanitizer) || !defined(__OPTIMIZE__)
enum { USUAL_FRAMES = false };
#else
enum { USUAL_FRAMES = true };
#endif

struct ledger {
    int calls, failing_call, live;
    size_t bytes;
};

static void *counted_alloc(void *user, size_t size, size_t alignment)
{
    struct ledger *const ledger = user;
    if (++ledger->calls == ledger->failing_call)
        return NULL;
    ledger->live++;
    ledger->bytes += size;
    return aligned_alloc(alignment, size);
}

static void counted_release(void *user, void *memory)
{
    ((struct ledger *)user)->live--;
    free(memory);
}

static ops_config with_ledger(struct ledger *ledger, ops_device device, int threads)
{
    return (ops_config){.device = device,
                        .threads = threads,
                        .user = ledger,
                        .alloc = counted_alloc,
                        .release = counted_release};
}

/* The linker sends the library's calls here. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
static atomic_int heap_calls;
static int threads_allowed = -1;

void *__real_malloc(size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument);

void *__wrap_malloc(size_t size)
{
    heap_calls++;
    return __real_malloc(size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    heap_calls++;
    return __real_aligned_alloc(alignment, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument)
{
    heap_calls++;
    if (threads_allowed == 0)
        return EAGAIN;
    threads_allowed -= threads_allowed > 0;
    return __real_pthread_create(thread, attributes, start, argument);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void check_allocations(const ops_context *ctx)
{
    struct workload *const workload = workload_new();
    const int before = heap_calls;
    CHECK(workload_run(workload, ctx) != 0);
    CHECK(workload_run(workload, &(ops_context){.handle = ctx->handle}) != 0);
    CHECK(heap_calls == before);
}

static void operators_do_not_allocate(void)
{
    on_host(EVERY_KERNEL_SET | REFERENCE, 3, check_allocations);
}

static uintptr_t callers_frame;

static void *run_workload(void *ctx)
{
    struct workload *const workload = workload_new();
    CHECK(workload_run(workload, ctx) != 0);
    callers_frame = workload_frame(workload);
    return NULL;
}

/* A painted stack shows how far it was used, even where the system's least stack is over 96 KiB. */
static size_t stack_used(const ops_context *ctx)
{
    enum { PAINT = 0xA5 };
    const size_t least = (size_t)sysconf(_SC_THREAD_STACK_MIN), size = least > 96 << 10 ? least : 96 << 10;
    const size_t guard = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char *const mapping = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    if (mapping == MAP_FAILED || mprotect(mapping + guard, size, PROT_READ | PROT_WRITE) ||
        pthread_attr_init(&attributes) ||
        pthread_attr_setstack(&attributes, memset(mapping + guard, PAINT, size), size) ||
        pthread_create(&thread, &attributes, run_workload, (void *)ctx) || pthread_join(thread, NULL))
        abort();
    const unsigned char *deepest = mapping + guard;
    while (*deepest == PAINT)
        deepest++;
    const size_t used = callers_frame - (uintptr_t)deepest;
    printf("# %zu bytes of stack, %s a workspace, on %s\n", used, ctx->workspace.size ? "with" : "without",
           ops_handle_describe(ctx->handle));
    pthread_attr_destroy(&attributes);
    munmap(mapping, guard + size);
    return used;
}

static void check_stack(const ops_context *ctx)
{
    CHECK(stack_used(&(ops_context){.handle = ctx->handle}) < 64 << 10);
    /* By now the dynamic linker, which has large frames, has bound every function. */
    CHECK(stack_used(ctx) <= (runs_kernel_set(ctx->handle, "generic") ? 8 << 10 : 64 << 10));
}

static void operators_use_under_64_kib_of_stack_and_portable_ones_8(void)
{
    if (USUAL_FRAMES)
        on_host(EVERY_KERNEL_SET | REFERENCE, 1, check_stack);
    else
        skip_test("this build's frames are not the product's");
}

/* Two rows, 2^31 elements and more apart, with no memory between them. */
static void check_far_rows(const ops_context *ctx)
{
    const int64_t pitch = (INT64_C(1) << 31) + (1 << 16);
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (size_t)pitch * sizeof(float) + page;
    float *const near = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (near == MAP_FAILED) {
        skip_test("8 GiB of addresses cannot be reserved");
        return;
    }
    float *const far = near + pitch;
    if (mprotect(near, page, PROT_READ | PROT_WRITE) || mprotect(far, page, PROT_READ | PROT_WRITE))
        abort();
    near[0] = 1, near[1] = 2, far[0] = 3, far[1] = 4;
    const ops_tensor both = {near, OPS_F32, 2, 0, 0, {2, 4}, {pitch, 1}};
    const ops_tensor a = ops_slice(both, 1, 0, 2), out = ops_slice(both, 1, 2, 2);
    CHECK_OK(ops_linear(ctx, out, a, a, ops_none(), 0));
    CHECK(near[2] == 7 && near[3] == 10 && far[2] == 15 && far[3] == 22);
    CHECK_OK(ops_linear(ctx, ops_transpose(out, 0, 1), a, a, a, OPS_TRANS_B));
    CHECK(near[2] == 6 && far[2] == 13 && near[3] == 14 && far[3] == 29);
    CHECK_OK(ops_add(ctx, out, a, ops_transpose(a, 0, 1)));
    CHECK(near[2] == 2 && near[3] == 5 && far[2] == 5 && far[3] == 8);
    munmap(near, size);
}

static void strides_pass_two_to_the_31(void)
{
    if (sizeof(void *) >= 8)
        on_host(EVERY_KERNEL_SET | REFERENCE | OPENBLAS, 1, check_far_rows);
    else
        skip_test("addresses have 32 bits");
}

static void a_small_handle_is_small_and_all_from_the_hook(void)
{
    struct ledger ledger = {0};
    const ops_config config = with_ledger(&ledger, OPS_DEVICE_CPU, 1);
    ops_handle *handle;
    const int before = heap_calls;
    must(ops_handle_create(&handle, &config));
    CHECK(ledger.calls > 0 && heap_calls - before == ledger.calls && ledger.bytes < 64 << 10);
    CHECK(ops_workspace_size(handle) <= 2 << 20);
    ops_handle_destroy(handle);
    CHECK(ledger.live == 0);
}

static void any_allocation_may_fail(void)
{
    static const int32_t ways[][2] = {
        {OPS_DEVICE_CPU, OPS_VENDOR_NEVER},
        {OPS_DEVICE_REFERENCE, OPS_VENDOR_NEVER},
#if defined(OPENBLAS_OPENED) || defined(OPENBLAS_LINKED)
        {OPS_DEVICE_CPU, OPS_VENDOR_ALWAYS},
#endif
    };
    for (int i = 0; i < COUNT(ways); i++) {
        ops_status status = OPS_ERR_MEMORY;
        for (int failing = 1; status != OPS_OK && CHECK(failing < 20); failing++) {
            describe_case("way %d, allocation %d", i, failing);
            struct ledger ledger = {.failing_call = failing};
            ops_config config = with_ledger(&ledger, (ops_device)ways[i][0], 3);
            config.vendor = ways[i][1];
            ops_context ctx;
            status = ops_open(&ctx, &config);
            if (ledger.calls >= failing)
                CHECK_ERROR(status, OPS_ERR_MEMORY, "cannot allocate");
            ops_close(&ctx);
            CHECK(ledger.live == 0);
        }
    }
}

static ops_status record_two_sums(const ops_context *ctx, ops_graph **graph, ops_tensor x)
{
    ops_context recorder;
    const ops_status status = ops_graph_begin(ctx, graph, &recorder);
    if (status != OPS_OK)
        return status;
    ops_add(&recorder, x, x, x);
    ops_add(&recorder, x, x, x);
    return ops_graph_end(*graph);
}

static void a_graph_allocates_through_the_hooks_and_its_run_not_at_all(void)
{
    float number = 1;
    ops_status status = OPS_ERR_MEMORY;
    for (int failing = 1; status == OPS_ERR_MEMORY && CHECK(failing < 20); failing++) {
        struct ledger ledger = {0};
        const ops_config config = with_ledger(&ledger, OPS_DEVICE_CPU, 1);
        const int before = heap_calls;
        ops_context ctx;
        ops_graph *graph;
        must(ops_open(&ctx, &config));
        ledger.failing_call = ledger.calls + failing;
        status = record_two_sums(&ctx, &graph, ops_vector(&number, OPS_F32, 1));
        const int calls = ledger.calls, failed = calls >= ledger.failing_call;
        if (failed) {
            CHECK_ERROR(status, OPS_ERR_MEMORY, "cannot allocate");
        } else {
            must(status);
            CHECK_OK(ops_graph_run(&ctx, graph));
            CHECK(number == 4 && ledger.calls == calls);
        }
        ops_graph_destroy(graph);
        ops_close(&ctx);
        CHECK(ledger.live == 0 && heap_calls - before == calls - failed);
    }
}

static void a_thread_that_cannot_start_is_done_without(void)
{
    static const char *const counts[] = {" 1 thread", " 2 threads", " 3 threads", " 4 threads"};
    uint64_t digest[COUNT(counts)];
    for (int allowed = 0; allowed < COUNT(counts); allowed++) {
        ops_context ctx;
        threads_allowed = allowed;
        must(ops_open(&ctx,
                      &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 4}));
        threads_allowed = -1;
        digest[allowed] = workload_run(workload_new(), &ctx);
        CHECK(strstr(ops_handle_describe(ctx.handle), counts[allowed]) != NULL);
        CHECK(allowed == 3 || strstr(ops_handle_describe(ctx.handle), "no more of 4 could be started"));
        CHECK(digest[allowed] != 0 && digest[allowed] == digest[0]);
        ops_close(&ctx);
    }
}

static void packed_weights_grow_by_at_most_five_percent(void)
{
    FOR_EACH_TARGET(t)
        for (int64_t size = 512; size < 600; size++)
            for (ops_dtype dtype = OPS_F32; dtype <= OPS_BF16; dtype++) {
                static double element;
                const ops_tensor b = {&element, (int32_t)dtype, 2, 0, 0, {size, size}, {0, 0}};
                size_t packed = SIZE_MAX;
                CHECK_OK(ops_pack_size(t->ctx.handle, &packed, b, 0));
                CHECK((double)packed <= 1.05 * (double)(size * size) * (double)dtype_bytes(dtype));
            }
}

int main(void)
{
    RUN(operators_do_not_allocate);
    RUN(operators_use_under_64_kib_of_stack_and_portable_ones_8);
    RUN(strides_pass_two_to_the_31);
    RUN(a_small_handle_is_small_and_all_from_the_hook);
    RUN(any_allocation_may_fail);
    RUN(a_graph_allocates_through_the_hooks_and_its_run_not_at_all);
    RUN(a_thread_that_cannot_start_is_done_without);
    RUN_ON_TARGETS(packed_weights_grow_by_at_most_five_percent);
    return finish_tests();
}
