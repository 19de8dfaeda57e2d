/* The instructions that CUDA C++ has no word for, each with its stand-in on older architectures. */
#pragma once

#include "cuda/device/arguments.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define DEVICE_FN __device__ __forceinline__
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define VECTOR_FN static DEVICE_FN /* for lib/math */
#define UNROLL _Pragma("unroll")

DEVICE_FN int lane_index()
{
    return threadIdx.x % WARP;
}

DEVICE_FN int warp_index()
{
    return threadIdx.x / WARP;
}

/* How many of the most items from first on come before end. */
DEVICE_FN int within(int64_t first, int64_t end, int most)
{
    return end - first < most ? (int)(end - first) : most;
}

/* ---- Overlap with the neighbours in a stream ---- */

/* Lets the next kernel start. It sees nothing of this one until it has awaited it. */
DEVICE_FN void release_next_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* Every kernel calls this before it writes, and before it reads anything but constant weights. */
DEVICE_FN void await_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Safe before the wait for any operand, because L2 is where earlier kernels' writes land. */
DEVICE_FN void prefetch(const void *global)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
#endif
}

/* The same for whole chunks, with one instruction from one lane. */
DEVICE_FN void prefetch(const void *global, uint32_t bytes)
{
#if __CUDA_ARCH__ >= 900
    if (lane_index() == 0)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
#endif
}

/* Has an address computed here, which before the wait is free, rather than where it is used. */
template <class T> DEVICE_FN void settle(T *&global)
{
    asm volatile("" : "+l"(global));
    __builtin_assume(__isGlobal(global));
}

DEVICE_FN void settle(uint32_t &offset)
{
    asm volatile("" : "+r"(offset));
}

/* Keeps a value in a register. The assembler would rather read a kernel argument or a thread's index again at
 * each use, where that misses the cache or queues behind the loads. The whole warp must call this. */
template <class T> DEVICE_FN T pinned(T value)
{
    uint32_t word[sizeof value / 4];
    memcpy(word, &value, sizeof value);
    for (uint32_t &part : word)
        part = __shfl_xor_sync(~0U, part, 0);
    memcpy(&value, word, sizeof value);
    return value;
}

/* ---- Clusters, which the host asks for only where they exist ---- */

/* The two halves of a barrier for every thread of the cluster. The first publishes the thread's writes. */
DEVICE_FN void arrive_in_cluster()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
}

DEVICE_FN void await_cluster()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
}

/* The same place in the shared memory of the block with this blockIdx.y. That block must have started, which
 * takes a barrier, and not have ended. */
template <class T> DEVICE_FN T *in_block(int block, T *shared)
{
#if __CUDA_ARCH__ >= 900
    asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
#endif
    return shared;
}

/* ---- Global memory ---- */

/* For bytes that are read once. */
DEVICE_FN uint4 stream_chunk(const char *global)
{
    uint4 chunk;
    asm volatile("ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
                 : "l"(global)
                 : "memory");
    return chunk;
}

DEVICE_FN uint32_t shared_address(const void *shared)
{
    return (uint32_t)__cvta_generic_to_shared(shared);
}

DEVICE_FN char *shared_pointer(uint32_t address)
{
    return (char *)__cvta_shared_to_generic(address);
}

/* The copy may still be in flight on return. A kernel that walks on from there in small steps has L2 fetch
 * the whole aligned SPAN at once: 128 or 256 bytes. */
template <int SPAN = CHUNK> DEVICE_FN void copy_chunk(char *shared, const char *global)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (SPAN == CHUNK)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(global)
                     : "memory");
    else
        asm volatile("cp.async.cg.shared.global.L2::%2B [%0], [%1], 16;" ::"r"(shared_address(shared)),
                     "l"(global), "n"(SPAN)
                     : "memory");
#else
    *(uint4 *)shared = *(const uint4 *)global;
#endif
}

/* Reads nothing unless it is present. */
DEVICE_FN void copy_chunk_or_zeros(uint32_t shared, const char *global, bool is_present)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(global),
                 "r"(is_present ? CHUNK : 0)
                 : "memory");
#else
    *(uint4 *)shared_pointer(shared) = is_present ? *(const uint4 *)global : uint4{};
#endif
}

/* As copy_chunk, for a chunk or less. Two bytes are too few to be copied in the background. */
template <class Piece> DEVICE_FN void copy_piece(Piece *shared, const Piece *global)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(Piece) == CHUNK)
        copy_chunk<128>((char *)shared, (const char *)global);
    else if constexpr (sizeof(Piece) == 4)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(shared)), "l"(global)
                     : "memory");
    else
#endif
        *shared = *global;
}

/* The first bytes of a chunk, and then zeros. cp.async can do that too, but it reads the whole chunk. */
DEVICE_FN void copy_part(char *shared, const char *global, int bytes)
{
    union {
        uint16_t half[CHUNK / 2];
        uint4 whole;
    } chunk;
    UNROLL
    for (int i = 0; i < CHUNK / 2; i++)
        chunk.half[i] = 2 * i < bytes ? ((const uint16_t *)global)[i] : 0;
    *(uint4 *)shared = chunk.whole;
}

DEVICE_FN void close_copy_group()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for all of this thread's groups but the latest few. */
template <int PENDING> DEVICE_FN void await_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

/* The instruction takes only a constant. */
DEVICE_FN void await_copies(int pending)
{
    static_assert(MAX_STAGES == 3, "one line for each number of stages");
    await_copies<2>();
    if (pending < 2)
        await_copies<1>();
    if (pending < 1)
        await_copies<0>();
}

/* ---- Tensor cores ---- */

/* Each word holds two 16-bit numbers. Before 12.2, toolkits have no bf16 arithmetic for Turing, which never
 * asks. */
template <int DTYPE> DEVICE_FN uint32_t subtract_pairs(uint32_t a, uint32_t b)
{
    if constexpr (DTYPE == OPS_F16)
        (__half2 &)a = __hsub2((__half2 &)a, (__half2 &)b);
#if __CUDA_ARCH__ >= 800
    else
        (__nv_bfloat162 &)a = __hsub2((__nv_bfloat162 &)a, (__nv_bfloat162 &)b);
#endif
    return a;
}

template <int DTYPE> DEVICE_FN uint32_t multiply_add_pairs(uint32_t a, uint32_t b, uint32_t c)
{
    if constexpr (DTYPE == OPS_F16)
        (__half2 &)a = __hfma2((__half2 &)a, (__half2 &)b, (__half2 &)c);
#if __CUDA_ARCH__ >= 800
    else
        (__nv_bfloat162 &)a = __hfma2((__nv_bfloat162 &)a, (__nv_bfloat162 &)b, (__nv_bfloat162 &)c);
#endif
    return a;
}

/* Four 8 by 8 matrices of 16-bit values; lanes 8 i to 8 i + 7 point at the rows of the i-th. */
template <bool TRANSPOSED> DEVICE_FN uint4 load_matrices(const char *shared)
{
    uint4 m;
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                     : "r"(shared_address(shared))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                     : "r"(shared_address(shared))
                     : "memory");
    return m;
}

/* To the nearest, where the tensor cores would cut the lower bits off. */
DEVICE_FN uint32_t to_tf32(uint32_t bits)
{
#if __CUDA_ARCH__ >= 800
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
    return bits;
}

#define MMA_16(shape, type)                                                                                \
    asm("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}," \
        "{%8, %9}, {%0, %1, %2, %3};"                                                                      \
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                                           \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high))
#define MMA_8(a_top, a_bottom, b)                                                                          \
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, " \
        "%3};"                                                                                             \
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                                           \
        : "r"(a_top), "r"(a_bottom), "r"(b))

/* A 16 by 8 sum += a (16 by 16) b (16 by 8); in TF32, k is 8. sum[i] is in row lane / 4 + i / 2 * 8, column
 * lane % 4 * 2 + i % 2. */
template <int DTYPE>
DEVICE_FN void multiply_matrices(float (&sum)[4], uint4 a, uint32_t b_low, uint32_t b_high)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (DTYPE == OPS_F16)
        MMA_16("m16n8k16", "f16");
    else if constexpr (DTYPE == OPS_BF16)
        MMA_16("m16n8k16", "bf16");
    else
        MMA_16("m16n8k8", "tf32");
#else
    if constexpr (DTYPE == OPS_F16) {
        MMA_8(a.x, a.y, b_low);
        MMA_8(a.z, a.w, b_high);
    } else {
        __trap(); /* Turing has no unit for bf16 or TF32, so the host gives those to the scalar kernels. */
    }
#endif
}
