/* Copies to and from blocks of any format. The first axis counts blocks, on both sides. */
#include "cuda/device/codes.cuh"
#include "cuda/map/arguments.h"

/* A thread makes a whole block. */
template <class Format> DEVICE_FN void quantise(const map_arguments &p, uint32_t index)
{
    const view &in = p.in[0];
    const char *from = locate<COLUMN>(in, p.axes, index);
    float x[Format::LENGTH];
    const int64_t stride = in.stride[COLUMN] / Format::LENGTH;
    if (in.dtype == OPS_F64) {
        UNROLL
        for (int i = 0; i < Format::LENGTH; i++)
            x[i] = (float)*(const double *)(from + i * stride);
    } else {
        load_numbers(
            in.dtype, [&](int i) { return from + i * stride; }, x);
    }

    encode_block(Format::DTYPE, (uint8_t *)locate<COLUMN>(p.out, p.axes, index), x);
}

KERNEL(BLOCK_THREADS) quantise_blocks(const __grid_constant__ map_arguments p)
{
    const uint32_t index = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    release_next_kernel();
    await_earlier_kernels();
    if (index >= p.count)
        return;
    with_block_type(p.out.dtype, [&](auto format) {
        if constexpr (decltype(format)::IS_WRITABLE)
            quantise<decltype(format)>(p, index);
    });
}

/* In each turn the lanes take neighbouring parts of the segment, so that a warp's stores are dense. */
constexpr int PART = 8, TURN = WARP * PART, TURNS = DECODED_SEGMENT / TURN;
static_assert(TURN % LONGEST_BLOCK == 0, "a lane has the same part of a block in every turn");

/* `from` is the lane's first block, `step` the bytes to its next, and `start` its part's place in them. */
template <class Decode>
DEVICE_FN void decode_parts(const char *from, int64_t step, int start, int turns, float (&x)[TURNS][PART],
                            Decode decode)
{
    quad quads[TURNS][PART / 4];
    UNROLL
    for (int i = 0; i < TURNS; i++) {
        /* Past the end a lane reads its first block again, and drops the result. */
        const uint8_t *block = (const uint8_t *)from + (i < turns ? i * step : 0);
        UNROLL
        for (int j = 0; j < PART / 4; j++)
            quads[i][j] = decode(block, start + 4 * j);
    }
    UNROLL
    for (int i = 0; i < TURNS; i++) {
        UNROLL
        for (int j = 0; j < PART / 4; j++)
            weights_of(quads[i][j], &x[i][4 * j]);
    }
}

template <int DTYPE> DEVICE_FN void store_parts(char *to, int turns, const float (&x)[TURNS][PART])
{
    UNROLL
    for (int i = 0; i < TURNS; i++) {
        if (i < turns)
            ((Pack<DTYPE, PART> *)to)[i * WARP] = Pack<DTYPE, PART>::of(x[i]);
    }
}

static __device__ __noinline__ void store_apart(char *to, int64_t stride, int dtype, Pack<OPS_F32, PART> x)
{
    UNROLL
    for (int i = 0; i < PART; i++)
        store_number(to + i * stride, dtype, (double)x[i]);
}

/* OPS_I8 passes for blocks that have only codes. */
KERNEL(STREAM_THREADS, 8) dequantise_blocks(const __grid_constant__ map_arguments p)
{
    const view &in = p.in[0];
    const uint32_t segment = blockIdx.x * STREAM_WARPS + warp_index();
    uint32_t row = min(segment, p.count - 1);
    const int shift = p.block_shift, turn_blocks = TURN >> shift;
    const int start = (lane_index() & ((1 << shift) / PART - 1)) * PART;
    const uint32_t first =
        take_remainder(row, p.segments) * TURNS * turn_blocks + (lane_index() * PART >> shift);
    const int left = min((int)p.columns - (int)first, TURNS * turn_blocks); /* blocks */
    const int turns = (left * (1 << shift) + TURN - 1) / TURN;
    const int64_t stride = p.out.stride[COLUMN] >> shift, step = turn_blocks * in.stride[COLUMN];
    const char *from = locate<ROW>(in, p.axes, row) + first * in.stride[COLUMN];
    char *to = locate<ROW>(p.out, p.axes, row) + first * p.out.stride[COLUMN] + start * stride;
    settle(from), settle(to);

    release_next_kernel();
    await_earlier_kernels();
    if (segment >= p.count || left <= 0)
        return;
    float x[TURNS][PART];
    const bool has_blocks = with_block_type(in.dtype, [&](auto format) {
        using Format = decltype(format);
        decode_parts(from, step, lane_index() * PART % Format::LENGTH, turns, x,
                     [](const uint8_t *block, int at) { return decode_quad(Format::DTYPE, block, at); });
    });
    if (!has_blocks)
        decode_parts(from, step, start, turns, x, [](const uint8_t *block, int at) {
            return quad{word_at(block, at), 1, NO_MINIMUM};
        });

    const bool aligned = (uintptr_t)to % CHUNK == 0;
    if (aligned && stride == 2 && p.out.dtype == OPS_BF16)
        return store_parts<OPS_BF16>(to, turns, x);
    if (aligned && stride == 2 && p.out.dtype == OPS_F16)
        return store_parts<OPS_F16>(to, turns, x);
    if (aligned && stride == 4 && p.out.dtype == OPS_F32)
        return store_parts<OPS_F32>(to, turns, x);
    UNROLL
    for (int i = 0; i < TURNS; i++) {
        if (i < turns)
            store_apart(to + i * TURN * stride, stride, p.out.dtype, Pack<OPS_F32, PART>::of(x[i]));
    }
}
