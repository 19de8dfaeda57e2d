/* Brings keys and values to a warp, through a ring of its own in shared memory. A slice is SLICE_BYTES of
 * each of the warp's 32 keys; a part is the slices of k and then those of v. Elements keep their type. */
#pragma once

#include "cuda/attention/kernels/task.cuh"

constexpr int SLICE_CHUNKS = SLICE_BYTES / CHUNK, SLICE_SIZE = KEY_RUN * SLICE_BYTES;

/* Each key's chunks are in another order, so that lanes meet no bank twice, whether they go down or across.
 */
DEVICE_FN int place_in_slice(int key, int byte)
{
    return key * SLICE_BYTES + (byte ^ key % SLICE_CHUNKS * CHUNK);
}

DEVICE_FN int element_size(int dtype)
{
    return dtype == OPS_F64 ? 8 : dtype == OPS_F32 ? 4 : 2;
}

/* One warp's view of k or v. */
struct Cache {
    const heads &tensor;
    const char *key_zero;
    int bytes; /* of a key */
    bool in_chunks;

    DEVICE_FN int slices() const
    {
        return (bytes + SLICE_BYTES - 1) / SLICE_BYTES;
    }

    /* Of the keys from `first` up to `end` in the run. A last chunk is filled with zeros. */
    DEVICE_FN void copy(char *to, int slice, int64_t run, int first, int end) const
    {
        const int offset = slice * SLICE_BYTES;
        if (!in_chunks) {
            copy_elements(to, key_zero + run * tensor.stride[ROW], tensor, offset, bytes, first, end);
            return;
        }
        constexpr int AT_ONCE = WARP / SLICE_CHUNKS;
        const int byte = lane_index() % SLICE_CHUNKS * CHUNK, top = lane_index() / SLICE_CHUNKS;
        const char *from = key_zero + (run + top) * tensor.stride[ROW] + offset + byte;
        if (first == 0 && end == KEY_RUN && offset + SLICE_BYTES <= bytes) {
            UNROLL
            for (int i = 0; i < KEY_RUN / AT_ONCE; i++, from += AT_ONCE * tensor.stride[ROW])
                copy_chunk(to + place_in_slice(top + i * AT_ONCE, byte), from);
            return;
        }
        UNROLL
        for (int i = 0; i < KEY_RUN / AT_ONCE; i++, from += AT_ONCE * tensor.stride[ROW]) {
            const int key = top + i * AT_ONCE;
            if (key >= first && key < end && offset + byte < bytes)
                copy_chunk(to + place_in_slice(key, byte), from);
        }
    }

    /* On any strides. Each lane moves two bytes at a time. */
    static __device__ __noinline__ void copy_elements(char *to, const char *from, const heads &tensor,
                                                      int offset, int bytes, int first, int end)
    {
        const int size = element_size(tensor.dtype);
        for (int byte = 2 * lane_index(); byte < SLICE_BYTES; byte += 2 * WARP) {
            const char *const column = from + (offset + byte) / size * tensor.stride[COLUMN] + byte % size;
#pragma unroll 4
            for (int key = first; key < end; key++)
                *(uint16_t *)(to + place_in_slice(key, byte)) =
                    offset + byte < bytes ? *(const uint16_t *)(column + key * tensor.stride[ROW]) : 0;
        }
    }
};

/* Where a key stands among those of a run. */
DEVICE_FN int in_run(int64_t key, int64_t run)
{
    return (int)clamped(key - run, 0, KEY_RUN);
}

class Ring
{
    const Task &task;
    const Cache k, v;
    char *const memory;
    int64_t part; /* this and the next: what is copied next */
    int slice = 0;
    int stage = 0; /* the oldest */

    DEVICE_FN void fill()
    {
        if (part < task.end_part()) {
            const int64_t run = part * KEY_PART + warp_index() * KEY_RUN;
            const int first = in_run(task.first_key, run), end = in_run(task.end_key, run);
            char *const to = memory + stage * SLICE_SIZE;
            if (slice < k.slices())
                k.copy(to, slice, run, first, end);
            else
                v.copy(to, slice - k.slices(), run, first, end);
            if (++slice == k.slices() + v.slices()) {
                slice = 0;
                part += gridDim.y;
            }
        }
        close_copy_group();
        stage = stage + 1 == task.call.stages ? 0 : stage + 1;
    }

  public:
    DEVICE_FN Ring(const Task &task, const Cache &k, const Cache &v, char *memory)
        : task(task), k(k), v(v), memory(memory), part(task.first_part() + blockIdx.y)
    {
#pragma unroll 1
        for (int i = 0; i < task.call.stages; i++)
            fill();
    }

    DEVICE_FN const char *await_slice() const
    {
        await_copies(task.call.stages - 1);
        __syncwarp();
        return memory + stage * SLICE_SIZE;
    }

    DEVICE_FN void release_slice()
    {
        __syncwarp();
        fill();
    }
};
