/* Passes values between the blocks of a cluster. A block counts the bytes that arrive, so a message needs no
 * fence, where a barrier of the cluster would wait for one on all of the GPU's memory.
 *
 * Every block calls open_mailboxes, then await_cluster before it sends, and await before it ends. */
#pragma once

#include "cuda/device/machine.cuh"

/* It lies in shared memory, and serves once. */
class Mailbox
{
    uint64_t barrier;

    DEVICE_FN static uint32_t address_in(int block, const void *shared)
    {
        uint32_t address = shared_address(shared);
#if __CUDA_ARCH__ >= 900
        asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
#endif
        return address;
    }

  public:
    DEVICE_FN void open()
    {
#if __CUDA_ARCH__ >= 900
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(this)) : "memory");
#endif
    }

    DEVICE_FN void expect(uint32_t bytes)
    {
#if __CUDA_ARCH__ >= 900
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     "fence.mbarrier_init.release.cluster;" ::"r"(shared_address(this)),
                     "r"(bytes)
                     : "memory");
#endif
    }

    /* To the same place in the shared memory of the block with this blockIdx.y. */
    DEVICE_FN void send(int block, float *place, float value)
    {
#if __CUDA_ARCH__ >= 900
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(
                         address_in(block, place)),
                     "f"(value), "r"(address_in(block, this))
                     : "memory");
#endif
    }

    DEVICE_FN void send(int block, uint64_t *place, uint64_t value)
    {
#if __CUDA_ARCH__ >= 900
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.u64 [%0], %1, [%2];" ::"r"(
                         address_in(block, place)),
                     "l"(value), "r"(address_in(block, this))
                     : "memory");
#endif
    }

    DEVICE_FN void send(int block, uint4 *place, uint4 chunk)
    {
#if __CUDA_ARCH__ >= 900
        asm volatile(
            "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::
                "r"(address_in(block, place)),
            "r"(chunk.x), "r"(chunk.y), "r"(chunk.z), "r"(chunk.w), "r"(address_in(block, this))
            : "memory");
#endif
    }

    DEVICE_FN void await()
    {
#if __CUDA_ARCH__ >= 900
        for (uint32_t is_full = 0; !is_full;)
            asm volatile("{ .reg .pred full;"
                         "mbarrier.try_wait.parity.shared.b64 full, [%1], 0;"
                         "selp.u32 %0, 1, 0, full; }"
                         : "=r"(is_full)
                         : "r"(shared_address(this))
                         : "memory");
#endif
    }
};

/* Each is to get so many bytes. */
template <int N> DEVICE_FN void open_mailboxes(Mailbox (&mailboxes)[N], uint32_t bytes)
{
    if (threadIdx.x == 0) {
        for (Mailbox &mailbox : mailboxes)
            mailbox.open();
    }
    __syncwarp(); /* opening is one instruction of the whole warp, which racecheck lays to every lane */
    if (threadIdx.x == 0) {
        for (Mailbox &mailbox : mailboxes)
            mailbox.expect(bytes);
    }
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
}
