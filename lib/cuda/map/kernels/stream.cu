/* The map for long rows. A warp copies a segment of every input to shared memory, all loads in flight at
 * once, and runs the script on it there, where a slot can be picked by number at no cost in registers.
 *
 * A lane has N elements: every 32nd group of four, so that its accesses are wide and coalesced in any type.
 */
#include "cuda/device/evaluate.cuh"
#include "cuda/device/storage.cuh"
#include "cuda/map/arguments.h"

constexpr int AT_ONCE = 4;

template <int DTYPE, int N> DEVICE_FN void read_groups(const char *segment, float (&to)[N])
{
    UNROLL
    for (int i = 0; i < N; i += AT_ONCE) {
        const auto group = ((const Pack<DTYPE, AT_ONCE> *)segment)[i / AT_ONCE * WARP + lane_index()];
        UNROLL
        for (int j = 0; j < AT_ONCE; j++)
            to[i + j] = group[j];
    }
}

/* The groups that start before count. */
template <int DTYPE, int N> DEVICE_FN void write_groups(char *segment, const float (&from)[N], int count)
{
    UNROLL
    for (int i = 0; i < N; i += AT_ONCE) {
        if (i * WARP + lane_index() * AT_ONCE < count)
            ((Pack<DTYPE, AT_ONCE> *)segment)[i / AT_ONCE * WARP + lane_index()] =
                Pack<DTYPE, AT_ONCE>::of(from + i);
    }
}

template <int N> DEVICE_FN void write_groups(char *segment, int dtype, const float (&from)[N], int count)
{
    if (dtype == OPS_F32)
        write_groups<OPS_F32>(segment, from, count);
    else if (dtype == OPS_BF16)
        write_groups<OPS_BF16>(segment, from, count);
    else
        write_groups<OPS_F16>(segment, from, count);
}

struct SharedSlots {
    const map_arguments &p;
    char *memory;

    template <int N> DEVICE_FN void fetch(int slot, float (&to)[N]) const
    {
        const place at = p.slot[slot];
        if (at.dtype == OPS_F32)
            read_groups<OPS_F32>(memory + at.offset, to);
        else if (at.dtype == OPS_BF16)
            read_groups<OPS_BF16>(memory + at.offset, to);
        else
            read_groups<OPS_F16>(memory + at.offset, to);
    }

    template <int N> DEVICE_FN void save(int slot, const float (&from)[N]) const
    {
        write_groups<OPS_F32>(memory + p.slot[slot].offset, from, N * WARP);
    }
};

/* Element by element, for what is strided, misaligned or ragged. */
template <class Element, int N>
DEVICE_FN void move(char *to, int64_t to_stride, const char *from, int64_t from_stride, int count)
{
    Element held[N];
    from += lane_index() * from_stride;
    to += lane_index() * to_stride;
    count -= lane_index();
    UNROLL
    for (int i = 0; i < N; i++, from += WARP * from_stride)
        held[i] = i * WARP < count ? *(const Element *)from : 0;
    UNROLL
    for (int i = 0; i < N; i++, to += WARP * to_stride) {
        if (i * WARP < count)
            *(Element *)to = held[i];
    }
}

template <class Element> DEVICE_FN bool in_chunks(const char *start, int64_t stride, int count)
{
    return stride == sizeof(Element) && ((uintptr_t)start | count * sizeof(Element)) % CHUNK == 0;
}

template <class Element, int N>
DEVICE_FN void copy_in(char *slot, const char *from, int64_t stride, int count)
{
    if (!in_chunks<Element>(from, stride, count))
        return move<Element, N>(slot, sizeof(Element), from, stride, count);
    const int first = lane_index() * CHUNK, left = count * sizeof(Element) - first;
    UNROLL
    for (int at = 0; at < N * WARP * sizeof(Element); at += WARP * CHUNK) {
        if (at < left)
            copy_chunk(slot + first + at, from + first + at);
    }
}

template <class Element, int N>
DEVICE_FN void copy_out(char *to, const view &out, const float (&x)[N], int count, char *spare)
{
    if (in_chunks<Element>(to, out.stride[COLUMN], count))
        return write_groups(to, sizeof(Element) == 4 ? OPS_F32 : out.dtype, x, count);
    __syncwarp();
    write_groups(spare, sizeof(Element) == 4 ? OPS_F32 : out.dtype, x, count);
    __syncwarp();
    move<Element, N>(to, out.stride[COLUMN], spare, sizeof(Element), count);
}

template <int SEGMENT, Repertoire HAS> DEVICE_FN void stream(const map_arguments &p)
{
    constexpr int N = SEGMENT / WARP;
    extern __shared__ __align__(CHUNK) char shared[];
    const SharedSlots slots = {p, shared + warp_index() * p.warp_bytes};
    const uint32_t segment = blockIdx.x * STREAM_WARPS + warp_index();
    uint32_t row = segment;
    const int64_t first = (int64_t)take_remainder(row, p.segments) * SEGMENT;
    const int count = within(first, p.columns, SEGMENT);

    release_next_kernel();
    await_earlier_kernels();
    if (segment >= p.count)
        return;
#pragma unroll 1
    for (int i = 0; i < p.script.inputs; i++) {
        const int64_t stride = p.in[i].stride[COLUMN];
        const char *from = locate<ROW>(p.in[i], p.axes, row) + first * stride;
        if (p.in[i].dtype == OPS_F32)
            copy_in<uint32_t, N>(slots.memory + p.slot[i].offset, from, stride, count);
        else if (p.in[i].dtype != 0)
            copy_in<uint16_t, N>(slots.memory + p.slot[i].offset, from, stride, count);
    }
    char *const to = locate<ROW>(p.out, p.axes, row) + first * p.out.stride[COLUMN];
    close_copy_group();
    await_copies(0);
    __syncwarp();

    float x[N];
    evaluate<HAS>(p.script, slots, x);
    if (p.out.dtype == OPS_F32)
        copy_out<uint32_t>(to, p.out, x, count, slots.memory);
    else
        copy_out<uint16_t>(to, p.out, x, count, slots.memory);
}

KERNEL(STREAM_THREADS, 8) stream_short(const __grid_constant__ map_arguments p)
{
    stream<SHORT_SEGMENT, QUICK>(p);
}

KERNEL(STREAM_THREADS, 6) stream_long(const __grid_constant__ map_arguments p)
{
    stream<LONG_SEGMENT, QUICK>(p);
}

KERNEL(STREAM_THREADS, 8) stream_exact(const __grid_constant__ map_arguments p)
{
    stream<SHORT_SEGMENT, EXACT>(p);
}
