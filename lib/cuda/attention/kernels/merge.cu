/* Ends attention whose parts were shared out: each thread merges one output's slots, in order. */
#include "cuda/attention/catalog.h"
#include "cuda/attention/kernels/softmax.cuh"
#include "cuda/attention/kernels/task.cuh"

/* Slots whose loads are in flight together. */
constexpr int AHEAD = 16;

KERNEL(MERGE_THREADS) attention_merge(const __grid_constant__ attention_arguments call)
{
    release_next_kernel();
    const int item = blockIdx.y * MERGE_THREADS + threadIdx.x, items = call.value_size * call.tile_rows;
    const int in_tile = item % call.tile_rows, column = item / call.tile_rows,
              pitch = items + 2 * call.tile_rows;
    Task task(call, blockIdx.x);
    const Task::Row row = task.row(in_tile);
    char *const out = task.start_of(call.out, row) + column * call.out.stride[COLUMN];
    task.await_band();
    if (item >= items || !row.exists)
        return;

    const int count = (int)min(task.end_part() - task.first_part(), (int64_t)call.slots);
    const float *const slots = call.partials + (int64_t)blockIdx.x * call.slots * pitch;
    Softmax<float> softmax = Softmax<float>::of_sink(task.sink<float>(row));
    float total = 0;
    for (int first = 0; first < count; first += AHEAD) {
        Softmax<float> part[AHEAD];
        float value[AHEAD];
        UNROLL
        for (int i = 0; i < AHEAD; i++) {
            const float *const slot = slots + (int64_t)min(first + i, count - 1) * pitch;
            value[i] = slot[item];
            part[i] = {slot[items + in_tile], slot[items + call.tile_rows + in_tile]};
        }
        UNROLL
        for (int i = 0; i < AHEAD; i++) {
            const bool exists = first + i < count;
            total = softmax.take(exists ? part[i] : Softmax<float>{LOWEST<float>, 0})
                        .merged(total, exists ? value[i] : 0);
        }
    }
    store(out, call.out.dtype, fmaf(total, softmax.reciprocal(task.spoiled), 0));
}
