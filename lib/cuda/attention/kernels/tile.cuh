/* Brings 16-bit keys or values to shared memory for the tensor cores, in whole cache lines. A row there has
 * SIZE elements and a spare chunk, which spreads a matrix's rows over the banks. */
#pragma once

#include "cuda/device/machine.cuh"

/* Threads that copy one row, a chunk each. */
template <int SIZE> constexpr int ROW_COPIERS = SIZE == 96 ? 16 : 2 * SIZE / CHUNK;

/* For a chunk that may be past the head's size, or the last key. */
DEVICE_FN void copy_or_clear(char *shared, const char *global, bool exists)
{
    if (exists)
        copy_chunk(shared, global);
    else
        *(uint4 *)shared = {};
}

template <int KEYS, int SIZE, int THREADS>
DEVICE_FN void copy_tile(char *to, const char *first, int64_t pitch, int keys, int size)
{
    constexpr int PITCH = 2 * SIZE + CHUNK, AT_ONCE = THREADS / ROW_COPIERS<SIZE>;
    const int byte = threadIdx.x % ROW_COPIERS<SIZE> * CHUNK, top = threadIdx.x % THREADS / ROW_COPIERS<SIZE>;
    const char *from = first + top * pitch + byte;
    to += top * PITCH + byte;
    if (byte >= 2 * SIZE)
        return;
    if (keys >= KEYS && byte < 2 * size) {
        UNROLL
        for (int key = 0; key < KEYS; key += AT_ONCE, from += AT_ONCE * pitch)
            copy_chunk(to + key * PITCH, from);
        return;
    }
#pragma unroll 4
    for (int key = 0; key < KEYS; key += AT_ONCE, from += AT_ONCE * pitch)
        copy_or_clear(to + key * PITCH, from, top + key < keys && byte < 2 * size);
}
