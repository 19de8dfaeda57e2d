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

    uint8_t codes[BLOCK_WEIGHTS];
    uint16_t *const to = (uint16_t *)locate<COLUMN>(p.out, p.axes, index);
    store((char *)to, OPS_F16, block_quantise(DTYPE, codes, x));
    UNROLL
    for (int i = 0; i < CODE_BYTES<DTYPE> / 2; i++)
        to[1 + i] = (uint16_t)(codes[2 * i] | codes[2 * i + 1] << 8);
}

KERNEL(BLOCK_THREADS) quantise_blocks(const __grid_constant__ map_arguments p)
{
    const uint32_t index = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    release_next_kernel();
    await_earlier_kernels();
    if (index < p.count)
        p.out.dtype == OPS_Q8_0 ? quantise<OPS_Q8_0>(p, index) : quantise<OPS_Q4_0>(p, index);
}

constexpr int PARTS = 4, PART = BLOCK_WEIGHTS / PARTS, AT_ONCE = BLOCK_THREADS / PARTS;

static __device__ __noinline__ void store_apart(char *to, int64_t stride, int dtype, Pack<OPS_F32, PART> x)
{
    UNROLL
    for (int i = 0; i < PART; i++)
        store_any(to + i * stride, dtype, (double)x[i]);
}

DEVICE_FN void store_part(char *to, int64_t stride, int dtype, const float (&x)[PART])
{
    const bool aligned = (uintptr_t)to % CHUNK == 0;
    if (aligned && stride == 2 && dtype == OPS_BF16)
        *(Chunk<OPS_BF16> *)to = Chunk<OPS_BF16>::of(x);
    else if (aligned && stride == 2 && dtype == OPS_F16)
        *(Chunk<OPS_F16> *)to = Chunk<OPS_F16>::of(x);
    else if (aligned && stride == 4 && dtype == OPS_F32)
        *(Pack<OPS_F32, PART> *)to = Pack<OPS_F32, PART>::of(x);
    else
        store_apart(to, stride, dtype, Pack<OPS_F32, PART>::of(x));
}

/* A thread takes a quarter of each of several blocks, so that a warp's stores are dense. */
template <int DTYPE> DEVICE_FN void dequantise(const map_arguments &p)
{
    constexpr int N = DEQUANTISED_BLOCKS / AT_ONCE;
    const uint32_t first = blockIdx.x * DEQUANTISED_BLOCKS + threadIdx.x / PARTS;
    const int start = threadIdx.x % PARTS * PART;
    const int64_t stride = p.out.stride[COLUMN] / BLOCK_WEIGHTS;
    char *from[N], *to[N];
    locate_each<AT_ONCE>(p.in[0], p.axes, first, p.count, from);
    locate_each<AT_ONCE>(p.out, p.axes, first, p.count, to);

    release_next_kernel();
    await_earlier_kernels();
    float scale[N];
    uint32_t pair[N][PART / 2];
    UNROLL
    for (int i = 0; i < N; i++) {
        __builtin_assume(__isGlobal(from[i]));
        scale[i] = block_scale<DTYPE>(from[i]);
        UNROLL
        for (int j = 0; j < PART / 2; j++)
            pair[i][j] = ((const uint16_t *)(from[i] + SCALE_BYTES<DTYPE> + start % CODE_BYTES<DTYPE>))[j];
    }
    UNROLL
    for (int i = 0; i < N; i++) {
        float x[PART];
        UNROLL
        for (int j = 0; j < PART; j++) {
            /* A code, raised to be positive, replaces the low bits of 2^23: quicker than a conversion. */
            constexpr uint32_t HALF_RANGE = DTYPE == OPS_Q4_0 ? 8 : 128;
            const uint32_t raised =
                DTYPE == OPS_Q4_0 ? pair[i][j / 2] >> start / 16 * 4 & 0x0F0F : pair[i][j / 2] ^ 0x8080;
            const float code = __uint_as_float(__byte_perm(raised, 0x4B000000, 0x7440 + j % 2));
            x[j] = scale[i] * (code - (0x1p23F + HALF_RANGE));
        }
        if (first + i * AT_ONCE < p.count)
            store_part(to[i] + start * stride, stride, p.out.dtype, x);
    }
}

KERNEL(BLOCK_THREADS) dequantise_blocks(const __grid_constant__ map_arguments p)
{
    if (p.in[0].dtype == OPS_I8)
        dequantise<OPS_I8>(p);
    else if (p.in[0].dtype == OPS_Q8_0)
        dequantise<OPS_Q8_0>(p);
    else
        dequantise<OPS_Q4_0>(p);
}
