/* Ends attention whose keys were shared out, by merging each row's slots in order. A warp has 32 columns of
 * one row. What a slot is scaled by depends only on the maxima, so that is worked out for 32 slots at once,
 * one in each lane. */
#include "cuda/attention/catalog.h"
#include "cuda/attention/kernels/softmax.cuh"
#include "cuda/attention/kernels/task.cuh"

/* Slots whose loads are in flight together. */
constexpr int AHEAD = 16;

/* The maximum over the lanes below this one, and `before`. */
DEVICE_FN float highest_before(float own, float before)
{
    UNROLL
    for (int step = 1; step < WARP; step *= 2)
        own = fmaxf(own, __shfl_up_sync(~0U, own, step));
    const float below = __shfl_up_sync(~0U, own, 1);
    return lane_index() == 0 ? before : fmaxf(below, before);
}

/* Merges up to a warp's worth of slots. `column` is this lane's. */
DEVICE_FN void merge_slots(Softmax<float> &softmax, float &total, const float *first, int count, int size,
                           int column)
{
    const int pitch = size + 2;
    const bool has_slot = lane_index() < count;
    const float highest = has_slot ? first[lane_index() * pitch + size] : LOWEST<float>;
    const float weight = has_slot ? first[lane_index() * pitch + size + 1] : 0;
    float value[WARP];
    UNROLL
    for (int i = 0; i < WARP && (i % AHEAD != 0 || i < count); i++)
        value[i] = i < count ? first[i * pitch + column] : 0;

    const float before = highest_before(highest, softmax.highest);
    const Factors<float> own = Factors<float>::between(before, highest);
    softmax.highest = __shfl_sync(~0U, fmaxf(before, highest), WARP - 1);
    UNROLL
    for (int i = 0; i < WARP && (i % 4 != 0 || i < count); i++) {
        const Factors<float> factors = {__shfl_sync(~0U, own.of_total, i), __shfl_sync(~0U, own.of_part, i)};
        softmax.weight = factors.merged(softmax.weight, __shfl_sync(~0U, weight, i));
        total = factors.merged(total, value[i]);
    }
}

KERNEL(MERGE_THREADS) attention_merge(const __grid_constant__ attention_arguments call)
{
    release_next_kernel();
    const int warp = blockIdx.y * (MERGE_THREADS / WARP) + warp_index();
    const int in_tile = warp % call.tile_rows, column = warp / call.tile_rows * WARP + lane_index();
    Task task(call, blockIdx.x);
    const Task::Row row = task.row(in_tile);
    char *out = task.start_of(call.out, row) + column * call.out.stride[COLUMN];
    float *slots = task.slot(in_tile, 0);
    settle(out);
    settle(slots);
    task.await_band();
    if (!row.exists || column - lane_index() >= call.value_size)
        return;

    const int count = call.slot_per_part ? (int)(task.end_part() - task.first_part()) : call.slots;
    Softmax<float> softmax = Softmax<float>::of_sink(task.sink<float>(row));
    float total = 0;
    for (int first = 0; first < count; first += WARP)
        merge_slots(softmax, total, slots + (int64_t)first * (call.value_size + 2), count - first,
                    call.value_size, min(column, call.value_size - 1));
    if (column < call.value_size)
        store(out, call.out.dtype, fmaf(total, softmax.reciprocal(task.spoiled), 0));
}
