/* What the host backends allocate, when, and what they do when they cannot. */
#include "config.h"

#include "support/array.h"
#include "support/workload.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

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

/* The linker sends the static library's calls here. */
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

static const ops_device devices[] = {OPS_DEVICE_CPU, OPS_DEVICE_REFERENCE};

static void operators_do_not_allocate(void)
{
    for (int i = 0; i < COUNT(devices); i++) {
        ops_context ctx;
        struct workload *const workload = workload_new();
        const int before = heap_calls;
        must(ops_open(&ctx, &(ops_config){.device = devices[i], .vendor = OPS_VENDOR_NEVER, .threads = 3}));
        const int opened = heap_calls;
        CHECK(opened > before);
        CHECK(workload_run(workload, &ctx) != 0);
        CHECK(workload_run(workload, &(ops_context){.handle = ctx.handle}) != 0);
        CHECK(heap_calls == opened);
        ops_close(&ctx);
    }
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
    for (int i = 0; i < COUNT(devices); i++) {
        ops_status status = OPS_ERR_MEMORY;
        for (int failing = 1; status != OPS_OK && CHECK(failing < 20); failing++) {
            describe_case("device %d, allocation %d", devices[i], failing);
            struct ledger ledger = {.failing_call = failing};
            const ops_config config = with_ledger(&ledger, devices[i], 3);
            ops_context ctx;
            status = ops_open(&ctx, &config);
            if (ledger.calls >= failing)
                CHECK_ERROR(status, OPS_ERR_MEMORY, "cannot allocate");
            ops_close(&ctx);
            CHECK(ledger.live == 0);
        }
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
    RUN(a_small_handle_is_small_and_all_from_the_hook);
    RUN(any_allocation_may_fail);
    RUN(a_thread_that_cannot_start_is_done_without);
    RUN_ON_TARGETS(packed_weights_grow_by_at_most_five_percent);
    return finish_tests();
}
