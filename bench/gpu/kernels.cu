/* The GPU benchmark's own kernels: random inputs, a plain read, and checks in double. */
#include "gpu.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int BLOCKS = 4096, THREADS = 256, SAMPLES = 1 << 16, READS = 8 /* per thread */;

#define FOR_EACH(i, count) \
    for (int64_t i = blockIdx.x * THREADS + threadIdx.x; i < (int64_t)(count); i += BLOCKS * THREADS)

static __device__ unsigned faults;

static __device__ uint64_t scramble(uint64_t x)
{
    for (int round = 0; round < 3; round++)
        x = (x ^ x >> 29) * 0x9E3779B97F4A7C15ULL + 1;
    return x >> 16;
}

static __device__ double element(const void *data, ops_dtype dtype, int64_t i)
{
    if (dtype == OPS_I8)
        return ((const int8_t *)data)[i];
    if (dtype >= OPS_Q8_0) {
        const int8_t *block = (const int8_t *)data + i / 32 * (dtype == OPS_Q8_0 ? 34 : 18);
        const int code =
            dtype == OPS_Q8_0 ? block[2 + i % 32] : (block[2 + i % 16] >> i % 32 / 16 * 4 & 15) - 8;
        return (double)(float)*(const __half *)block * code;
    }
    if (dtype == OPS_F32)
        return ((const float *)data)[i];
    return dtype == OPS_F16 ? (float)((const __half *)data)[i] : (float)((const __nv_bfloat16 *)data)[i];
}

/* The store's rounding, and f32 arithmetic on terms of the given total size; TF32 is well outside this. */
static __device__ void judge(double got, double want, ops_dtype dtype, double terms)
{
    const double rounding = dtype == OPS_BF16 ? 0x1p-8 : dtype == OPS_F16 ? 0x1p-11 : 0x1p-24;
    if (!(fabs(got - want) <= rounding * fabs(want) + 0x1p-19 * terms + 0x1p-24))
        atomicAdd(&faults, 1);
}

/* Element i writes the i-th 16 bits of its block, if there are so many. */
static __device__ void fill_block(void *data, ops_dtype dtype, int64_t i, float x)
{
    const int halves = dtype == OPS_Q8_0 ? 17 : 9;
    uint16_t *to = (uint16_t *)data + i / 32 * halves + i % 32;
    if (i % 32 == 0)
        *to = __half_as_ushort(__float2half(x / (dtype == OPS_Q8_0 ? 128 : 8)));
    else if (i % 32 < halves)
        *to = (uint16_t)scramble((uintptr_t)to);
}

static __global__ void fill(void *data, ops_dtype dtype, size_t count, float scale)
{
    FOR_EACH(i, count)
    {
        const float x = scale * ((float)(scramble((uintptr_t)data + i) % (1 << 24)) * 0x1p-23F - 1);
        if (dtype == OPS_I8)
            ((int8_t *)data)[i] = (int8_t)floorf(x / scale * 128);
        else if (dtype >= OPS_Q8_0)
            fill_block(data, dtype, i, x);
        else if (dtype == OPS_F32)
            ((float *)data)[i] = x;
        else if (dtype == OPS_F16)
            ((__half *)data)[i] = __float2half(x);
        else
            ((__nv_bfloat16 *)data)[i] = __float2bfloat16(x);
    }
}

static __global__ void read(const uint4 *data, size_t count)
{
    const size_t first = (size_t)blockIdx.x * THREADS * READS + threadIdx.x;
    unsigned mixed = 0;
#pragma unroll
    for (int i = 0; i < READS; i++) {
        const uint4 x = data[min(first + i * THREADS, count - 1)];
        mixed ^= x.x ^ x.y ^ x.z ^ x.w;
    }
    if (mixed == 0x600DF00D) /* keeps the loads alive */
        faults = 0;
}

static __global__ void check_layer(layer l)
{
    const int64_t outputs = l.m * l.n;
    FOR_EACH(i, outputs)
    {
        if (isnan(element(l.y, l.dtype, i)))
            atomicAdd(&faults, 1);
    }
    FOR_EACH(sample, min(outputs, (int64_t)SAMPLES))
    {
        const int64_t i =
            outputs - 1 - (outputs <= SAMPLES || sample == 0 ? sample : scramble(sample) % outputs);
        const int64_t row = i / l.n, column = i % l.n;
        double sum = element(l.bias, l.dtype, column), terms = fabs(sum), squares = 0;
        for (int64_t k = 0; k < l.k; k++) {
            const double term =
                element(l.x, l.dtype, row * l.k + k) *
                element(l.weights, l.weight_type, l.k_major ? k * l.n + column : column * l.k + k);
            sum += term;
            terms += fabs(term);
            squares += term * term;
        }
        /* Rounding both operands to bf16 leaves independent errors; this is over ten standard deviations. */
        if (l.flags & OPS_FAST_MATH)
            terms += 0x1p14 * sqrt(squares);
        if (l.residual)
            sum = sum * normcdf(sum) + element(l.residual, l.dtype, i);
        judge(element(l.y, l.dtype, i), sum, l.dtype, terms);
    }
}

static __global__ void check_sweep(sweep s)
{
    FOR_EACH(i, s.count)
    {
        const int64_t at = s.formula >= GATED ? i : i / s.span % s.channels;
        const double a = element(s.x[0], s.dtype, i), b = element(s.x[1], s.dtype, at),
                     c = element(s.x[2], s.dtype, at);
        const double want[] = {a * b,
                               a * b + c,
                               (a - c) * b,
                               a / (1 + exp(-a)) * b + c,
                               fmax(tanh(a * b + c) * 0.5 - fabs(b), fmax(c, 0.0)),
                               (a - b) / sqrt(c * c + 1) * 0.75 + b - 1,
                               a * normcdf(a) / (1 + exp(-b)) - c / (exp(b) + fabs(a))};
        judge(element(s.y, s.dtype, i), want[s.formula], s.dtype, fmax(1.0, fabs(want[s.formula])));
    }
}

template <class Subject>
static unsigned count_faults(cudaStream_t stream, void (*check)(Subject), Subject subject)
{
    unsigned count = 0;
    MUST(cudaMemcpyToSymbolAsync(faults, &count, sizeof count, 0, cudaMemcpyHostToDevice, stream));
    check<<<BLOCKS, THREADS, 0, stream>>>(subject);
    MUST(cudaGetLastError());
    MUST(cudaMemcpyFromSymbolAsync(&count, faults, sizeof count, 0, cudaMemcpyDeviceToHost, stream));
    MUST(cudaStreamSynchronize(stream));
    return count;
}

void fill_random(cudaStream_t stream, void *data, ops_dtype dtype, size_t count, float scale)
{
    fill<<<BLOCKS, THREADS, 0, stream>>>(data, dtype, count, scale);
    MUST(cudaStreamSynchronize(stream)); /* from here on, weights are constant */
}

void read_once(cudaStream_t stream, const void *data, size_t bytes)
{
    const size_t count = bytes / sizeof(uint4);
    read<<<(unsigned)(count / THREADS / READS), THREADS, 0, stream>>>((const uint4 *)data, count);
}

unsigned layer_faults(cudaStream_t stream, const layer *layer)
{
    return count_faults(stream, check_layer, *layer);
}

unsigned sweep_faults(cudaStream_t stream, const sweep *sweep)
{
    return count_faults(stream, check_sweep, *sweep);
}
