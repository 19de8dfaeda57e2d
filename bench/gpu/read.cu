/* A plain read of memory, whose rate is the floor of a product with one row. */
#include <cuda_runtime_api.h>

constexpr int THREADS = 256, READS = 8 /* per thread */;

__device__ unsigned sink;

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
        sink = 0;
}

extern "C" void read_once(cudaStream_t stream, const void *data, size_t bytes)
{
    const size_t count = bytes / sizeof(uint4);
    read<<<(unsigned)(count / THREADS / READS), THREADS, 0, stream>>>((const uint4 *)data, count);
}
