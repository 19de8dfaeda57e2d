/* Joins a value from each thread that holds part of a row, in any order: within a block, or over a cluster.
 */
#pragma once

#include "cuda/device/mailbox.cuh"
#include "cuda/rows/kernels/team.cuh"

/* A formula joins twice at most, and each stage has its own shared words. */
constexpr int STAGES = 2;

DEVICE_FN float over_warp(float value, Sum<float> sum)
{
    return fold(value, sum);
}

DEVICE_FN float over_warp(float value, Peak<float> peak)
{
    return warp_peak(value);
}

struct WithinBlock {
    static constexpr bool IS_SPLIT = false;
    const uint32_t &team_size;
    int first_warp;

    DEVICE_FN explicit WithinBlock(const divisor &size) : team_size(size.value)
    {
        uint32_t team = threadIdx.x;
        first_warp = (threadIdx.x - take_remainder(team, size)) / WARP;
    }

    DEVICE_FN void await_blocks() const
    {
    }

    template <int STAGE, class Join> DEVICE_FN float total(float value, Join join) const
    {
        __shared__ float shared[WARP];
        const int size = team_size;
        if (size < WARP)
            return join_lanes(value, size, join);
        value = over_warp(value, join);
        if (size == WARP)
            return value;
        /* Folding all the lanes is quicker than asking at each step whether that is needed. */
        if (lane_index() == 0)
            shared[warp_index()] = value;
        __syncthreads();
        return over_warp(lane_index() < size / WARP ? shared[first_warp + lane_index()] : join.identity(),
                         join);
    }
};

/* Each warp sends its total to every block. A lone block is no cluster, and uses its own barrier. */
class WithinCluster
{
    const WithinBlock block;
    const int blocks = gridDim.y, warps = blocks * blockDim.x / WARP;

    struct Shared {
        Mailbox mailboxes[STAGES];
        float totals[STAGES][MOST_IN_CLUSTER * MOST_THREADS / WARP];
    };

    DEVICE_FN static Shared &shared()
    {
        __shared__ Shared all;
        return all;
    }

  public:
    static constexpr bool IS_SPLIT = true;

    DEVICE_FN explicit WithinCluster(const divisor &size) : block(size)
    {
        if (blocks > 1)
            open_mailboxes(shared().mailboxes, warps * sizeof(float));
    }

    /* Once, before the first total. */
    DEVICE_FN void await_blocks() const
    {
        if (blocks > 1)
            await_cluster();
    }

    template <int STAGE, class Join> DEVICE_FN float total(float value, Join join) const
    {
        if (blocks == 1)
            return block.total<STAGE>(value, join);
        Mailbox &mailbox = shared().mailboxes[STAGE];
        float *const totals = shared().totals[STAGE];
        value = over_warp(value, join);
        if (lane_index() < blocks)
            mailbox.send(lane_index(), &totals[warp_index() * blocks + blockIdx.y], value);
        mailbox.await();
        value = lane_index() < warps ? totals[lane_index()] : join.identity();
#pragma unroll 1
        for (int warp = WARP + lane_index(); warp < warps; warp += WARP)
            value = join(value, totals[warp]);
        return over_warp(value, join);
    }
};
