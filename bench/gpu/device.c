/* The GPU, the arena that operands are put in, and a row's line of output. */
#include "gpu.h"

#include <stdio.h>

/* Many times the L2 cache. */
enum { ROTATED_BYTES = 600 << 20, COPY_ALIGNMENT = 256 };

struct device device;
static size_t arena_used, arena_step;

void must_be_zero(int status, const char *call)
{
    if (status == 0)
        return;
    char reason[512];
    snprintf(reason, sizeof reason, "%s gave %d", call, status);
    give_up(reason);
}

bool device_open(void)
{
    if (ops_open(&device.ctx, &(ops_config){.device = OPS_DEVICE_CUDA}) != OPS_OK)
        return false;
    device.without_vendor.stream = device.ctx.stream;
    device.stream = device.ctx.stream.native;
    must(ops_handle_create(&device.without_vendor.handle,
                           &(ops_config){.device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_NEVER}));
    must(ops_alloc(device.ctx.handle, (void **)&device.arena, ARENA_BYTES));
    open_oracle(0);
    return true;
}

void device_close(void)
{
    arrays_release();
    ops_close(&oracle);
    ops_free(device.ctx.handle, device.arena);
    ops_handle_destroy(device.without_vendor.handle);
    ops_close(&device.ctx);
}

void start_row(size_t step)
{
    MUST(cudaStreamSynchronize(device.stream));
    arrays_release();
    arena_used = 0;
    arena_step = step;
}

static void *take_from_arena(size_t size)
{
    char *const taken = device.arena + arena_used;
    arena_used += (size_t)round_up((int64_t)size, (int64_t)arena_step);
    if (arena_used > ARENA_BYTES)
        give_up("the operands do not fit in the arena");
    return taken;
}

static void copy_on_device(void *to, const void *from, size_t size)
{
    MUST(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, device.stream));
}

bool place(struct trial *trial, struct work work, const ops_context *ctx)
{
    if (trial_plan(trial, work) != OPS_OK) {
        printf("# not timed: %s\n", ops_last_error());
        return false;
    }
    trial_place(trial, (struct site){ctx, take_from_arena, copy_on_device, ROTATED_BYTES, COPY_ALIGNMENT, 0});
    return true;
}

void report(const char *section, const char *types, const int64_t size[3], double ours, double theirs,
            double bytes, const char *path)
{
    char peer[64] = ",";
    if (theirs > 0)
        snprintf(peer, sizeof peer, "%.2f,%.2f", theirs, theirs / ours);
    printf("%s,%s,%lld,%lld,%lld,%.2f,%s,%.0f,%s\n", section, types, (long long)size[0], (long long)size[1],
           (long long)size[2], ours, peer, bytes / ours * 1e-3, path);
    flush_output();
}
