/* Copies to and from blocks. The first axis counts blocks, so on the other side it steps 32 elements. */
#include "cuda/kernels/codes.cuh"

/* A thread makes a whole block. */
template <int DTYPE> DEVICE_FN void quantise(const map_arguments &p, uint32_t index)
{
    const view &in = p.in[0];
    const char *from = locate<COLUMN>(in, p.axes, index);
    float x[BLOCK_WEIGHTS];
    UNROLL
    for (int i = 0; i < BLOCK_WEIGHTS; i++, from += in.stride[COLUMN] / BLOCK_WEIGHTS)
        x[i] = in.dtype == OPS_F64 ? (float)*(const double *)from
                                   : widen(load_any<float>(from, in.dtype), in.dtype);

    encode_block(DTYPE, (uint8_t *)locate<COLUMN>(p.out, p.axes, index), x);
}

KERNEL(BLOCK_THREADS) quantise_blocks(const __grid_constant__ map_arguments p)
{
    const uint32_t index = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    release_next_kernel();
    await_earlier_kernels();
    if (index < p.count)
        p.out.dtype == OPS_Q8_0 ? quantise<OPS_Q8_0>(p, index) : quantise<OPS_Q4_0>(p, index);
}

/* A lane takes a quarter of each of several blocks, so that a warp's stores are dense. */
constexpr int PARTS = 4, PART = BLOCK_WEIGHTS / PARTS, AT_ONCE = WARP / PARTS,
              TURNS = DEQUANTISED_BLOCKS / AT_ONCE;

template <int DTYPE>
DEVICE_FN void decode_parts(const char *from, int64_t stride, int left, float (&x)[TURNS][PART])
{
    constexpr uint32_t HALF_RANGE = DTYPE == OPS_Q4_0 ? 8 : 128;
    const int start = lane_index() % PARTS * PART;
    float scale[TURNS];
    uint32_t pair[TURNS][PART / 2];
    UNROLL
    for (int i = 0; i < TURNS; i++) {
        /* Past the end a lane reads its first block again, and drops the result. */
        const char *block = from + (i * AT_ONCE < left ? i * AT_ONCE * stride : 0);
        scale[i] = block_scale<DTYPE>(block);
        UNROLL
        for (int j = 0; j < PART / 2; j++)
            pair[i][j] = __ldcs((const uint16_t *)(block + SCALE_BYTES<DTYPE> + start % CODE_BYTES<DTYPE>)+j);
    }
    UNROLL
    for (int i = 0; i < TURNS * PART; i++) {
        /* A code, raised to be positive, replaces the low bits of 2^23: quicker than a conversion. */
        const uint32_t both = pair[i / PART][i % PART / 2];
        const uint32_t raised = DTYPE == OPS_Q4_0 ? both >> start / 16 * 4 & 0x0F0F : both ^ 0x8080;
        const float code = __uint_as_float(__byte_perm(raised, 0x4B000000, 0x7440 + i % 2));
        x[i / PART][i % PART] = scale[i / PART] * (code - (0x1p23F + HALF_RANGE));
    }
}

template <int DTYPE> DEVICE_FN void store_parts(char *to, int left, const float (&x)[TURNS][PART])
{
    UNROLL
    for (int i = 0; i < TURNS; i++) {
        if (i * AT_ONCE < left)
            ((Pack<DTYPE, PART> *)to)[i * WARP] = Pack<DTYPE, PART>::of(x[i]);
    }
}

static __device__ __noinline__ void store_apart(char *to, int64_t stride, int dtype, Pack<OPS_F32, PART> x)
{
    UNROLL
    for (int i = 0; i < PART; i++)
        store_any(to + i * stride, dtype, (double)x[i]);
}

KERNEL(STREAM_THREADS, 8) dequantise_blocks(const __grid_constant__ map_arguments p)
{
    const view &in = p.in[0];
    const uint32_t segment = blockIdx.x * STREAM_WARPS + warp_index();
    uint32_t row = min(segment, p.count - 1);
    const uint32_t first = take_remainder(row, p.segments) * DEQUANTISED_BLOCKS + lane_index() / PARTS;
    const int left = (int)p.columns - (int)first;
    const int64_t stride = p.out.stride[COLUMN] / BLOCK_WEIGHTS;
    const char *from = locate<ROW>(in, p.axes, row) + first * in.stride[COLUMN];
    char *to =
        locate<ROW>(p.out, p.axes, row) + first * p.out.stride[COLUMN] + lane_index() % PARTS * PART * stride;
    settle(from), settle(to);

    release_next_kernel();
    await_earlier_kernels();
    if (segment >= p.count || left <= 0)
        return;
    float x[TURNS][PART];
    if (in.dtype == OPS_I8)
        decode_parts<OPS_I8>(from, in.stride[COLUMN], left, x);
    else if (in.dtype == OPS_Q8_0)
        decode_parts<OPS_Q8_0>(from, in.stride[COLUMN], left, x);
    else
        decode_parts<OPS_Q4_0>(from, in.stride[COLUMN], left, x);

    const bool aligned = (uintptr_t)to % CHUNK == 0;
    if (aligned && stride == 2 && p.out.dtype == OPS_BF16)
        return store_parts<OPS_BF16>(to, left, x);
    if (aligned && stride == 2 && p.out.dtype == OPS_F16)
        return store_parts<OPS_F16>(to, left, x);
    if (aligned && stride == 4 && p.out.dtype == OPS_F32)
        return store_parts<OPS_F32>(to, left, x);
    UNROLL
    for (int i = 0; i < TURNS; i++) {
        if (i * AT_ONCE < left)
            store_apart(to + i * AT_ONCE * p.out.stride[COLUMN], stride, p.out.dtype,
                        Pack<OPS_F32, PART>::of(x[i]));
    }
}
