/* The map for long rows. A warp copies a segment of every input to shared memory, all loads in flight at
 * once, and runs the script on it there, where a slot can be picked by number at no cost in registers. */
#include "cuda/kernels/evaluate.cuh"
#include "cuda/kernels/storage.cuh"

/* A lane has every 32nd group of four elements, so that it makes wide, coalesced accesses in any type. */
constexpr int N = SEGMENT / WARP, GROUP = 4;
constexpr int SLOT_BYTES = SEGMENT * sizeof(float);

template <int DTYPE> DEVICE_FN void read_groups(const char *segment, float (&to)[N])
{
    UNROLL
    for (int i = 0; i < N; i += GROUP) {
        const auto group = ((const Pack<DTYPE, GROUP> *)segment)[i / GROUP * WARP + lane_index()];
        UNROLL
        for (int j = 0; j < GROUP; j++)
            to[i + j] = group[j];
    }
}

template <int DTYPE> DEVICE_FN void write_groups(char *segment, const float (&from)[N])
{
    UNROLL
    for (int i = 0; i < N; i += GROUP)
        ((Pack<DTYPE, GROUP> *)segment)[i / GROUP * WARP + lane_index()] = Pack<DTYPE, GROUP>::of(from + i);
}

DEVICE_FN void write_groups(char *segment, int dtype, const float (&from)[N])
{
    if (dtype == OPS_F32)
        write_groups<OPS_F32>(segment, from);
    else if (dtype == OPS_BF16)
        write_groups<OPS_BF16>(segment, from);
    else
        write_groups<OPS_F16>(segment, from);
}

struct SharedSlots {
    const map_arguments &p;
    char *memory;

    DEVICE_FN void fetch(int slot, float (&to)[N]) const
    {
        const int dtype = slot < p.script.inputs ? p.in[slot].dtype : OPS_F32;
        if (dtype == OPS_F32)
            read_groups<OPS_F32>(memory + slot * SLOT_BYTES, to);
        else if (dtype == OPS_BF16)
            read_groups<OPS_BF16>(memory + slot * SLOT_BYTES, to);
        else
            read_groups<OPS_F16>(memory + slot * SLOT_BYTES, to);
    }

    DEVICE_FN void save(int slot, const float (&from)[N]) const
    {
        write_groups<OPS_F32>(memory + slot * SLOT_BYTES, from);
    }
};

/* Element by element, for what is strided, misaligned or short. */
template <class Element>
DEVICE_FN void move(char *to, int64_t to_stride, const char *from, int64_t from_stride, int count)
{
    Element held[N];
    from += lane_index() * from_stride;
    to += lane_index() * to_stride;
    UNROLL
    for (int i = 0; i < N; i++, from += WARP * from_stride)
        held[i] = i * WARP + lane_index() < count ? *(const Element *)from : 0;
    UNROLL
    for (int i = 0; i < N; i++, to += WARP * to_stride) {
        if (i * WARP + lane_index() < count)
            *(Element *)to = held[i];
    }
}

template <class Element> DEVICE_FN void copy_in(char *slot, const char *from, int64_t stride, int count)
{
    constexpr int BYTES = SEGMENT * sizeof(Element);
    const int first = lane_index() * CHUNK;
    if (stride != sizeof(Element) || (uintptr_t)from % CHUNK != 0) {
        move<Element>(slot, sizeof(Element), from, stride, count);
    } else if (count == SEGMENT) {
        UNROLL
        for (int at = 0; at < BYTES; at += WARP * CHUNK)
            copy_chunk(slot + first + at, from + first + at, CHUNK);
    } else {
#pragma unroll 1
        for (int at = first, end = count * sizeof(Element); at < end; at += WARP * CHUNK)
            copy_chunk(slot + at, from + at, min(end - at, CHUNK));
    }
}

KERNEL(BLOCK_THREADS, 3) stream(const __grid_constant__ map_arguments p)
{
    extern __shared__ __align__(CHUNK) char shared[];
    const SharedSlots slots = {p, shared + warp_index() * p.slots * SLOT_BYTES};
    const uint32_t segment = blockIdx.x * (blockDim.x / WARP) + warp_index();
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
            copy_in<uint32_t>(slots.memory + i * SLOT_BYTES, from, stride, count);
        else if (p.in[i].dtype != 0)
            copy_in<uint16_t>(slots.memory + i * SLOT_BYTES, from, stride, count);
    }
    close_copy_group();
    await_copies(0);
    __syncwarp();

    float x[N] = {};
    evaluate<false>(p.script, slots, x);

    const int64_t stride = p.out.stride[COLUMN];
    const int size = p.out.dtype == OPS_F32 ? 4 : 2;
    char *to = locate<ROW>(p.out, p.axes, row) + first * stride;
    if (count == SEGMENT && stride == size && (uintptr_t)to % CHUNK == 0)
        return write_groups(to, p.out.dtype, x);
    __syncwarp();
    write_groups(slots.memory, p.out.dtype, x);
    __syncwarp();
    if (size == 4)
        move<uint32_t>(to, stride, slots.memory, 4, count);
    else
        move<uint16_t>(to, stride, slots.memory, 2, count);
}
