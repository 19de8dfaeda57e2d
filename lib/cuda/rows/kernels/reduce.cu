/* Reductions of any expression, always in the order of OPS_REPRODUCIBLE. Where outputs are few, each is cut
 * into parts, and a second kernel joins their totals. */
#include "cuda/device/codes.cuh"
#include "cuda/device/evaluate.cuh"
#include "cuda/rows/kernels/access.cuh"
#include "cuda/rows/kernels/team.cuh"

constexpr int N = LOADS_IN_FLIGHT, REDUCE_WARPS = REDUCE_THREADS / WARP;

template <class real> struct Reduction {
    int kind;

    DEVICE_FN real identity() const
    {
        return kind == REDUCE_MAX ? -INFINITY : kind == REDUCE_MIN ? INFINITY : 0;
    }

    DEVICE_FN real operator()(real a, real b) const
    {
        if (kind <= REDUCE_MEAN)
            return a + b;
        return isnan(a) || (kind == REDUCE_MAX ? a > b : a < b) ? a : b;
    }
};

template <class real> DEVICE_FN void store_result(const reduce_arguments &p, int64_t output, real total)
{
    store(locate(p.out, p.axis, p.reduced_axes, output), p.out.dtype,
          p.reduction == REDUCE_MEAN ? total / (real)p.terms : total + 0);
}

/* N terms of one output, step apart. Past the end a thread reads the last term again, and drops it. */
template <class real> struct TermSlots {
    const reduce_arguments &p;
    Temporaries<real, N> &temporaries;
    int64_t output, first;
    int step;

    DEVICE_FN void fetch(int slot, real (&to)[N]) const
    {
        if (slot >= p.script.inputs)
            return temporaries.fetch(slot - p.script.inputs, to);
        const view &in = p.in[slot];
        const char *const start = locate(in, p.axis, p.reduced_axes, output);
        const char *at[N];
        UNROLL
        for (int i = 0; i < N; i++) {
            const int64_t term = min(first + i * step, p.terms - 1);
            at[i] = start + (p.reduced_axes == 1 ? term * in.stride[COLUMN] : offset_of(in, p.axis, term));
        }
        load_numbers(
            in.dtype, [&](int i) { return at[i]; }, to);
    }

    DEVICE_FN void save(int slot, const real (&from)[N]) const
    {
        temporaries.save(slot - p.script.inputs, from);
    }

    static __device__ __noinline__ int64_t offset_of(const view &in, const wide_axis *axes, int64_t term)
    {
        return locate(in, axes, COLUMN, term) - in.data;
    }
};

/* Across outputs, element i of warp w is lane w + i REDUCE_WARPS of the run. The whole block calls this. */
template <class real> DEVICE_FN real fold_across(real (&lanes)[N], Reduction<real> join)
{
    static_assert(REDUCE_WARPS == 4, "the last line joins four");
    __shared__ real shared[REDUCE_WARPS][WARP];
    UNROLL
    for (int half = N / 2; half > 0; half /= 2) {
        UNROLL
        for (int i = 0; i < half; i++)
            lanes[i] = join(lanes[i], lanes[i + half]);
    }
    const int lane = lane_index();
    __syncthreads();
    shared[warp_index()][lane] = lanes[0];
    __syncthreads();
    return join(join(shared[0][lane], shared[2][lane]), join(shared[1][lane], shared[3][lane]));
}

template <class real> DEVICE_FN real total_of_run(const reduce_arguments &p, int64_t output, int64_t run)
{
    const Reduction<real> join = {p.reduction};
    const int length = within(run * SUM_RUN, p.terms, SUM_RUN);
    const int own = p.across ? warp_index() : lane_index(), step = p.across ? REDUCE_WARPS : WARP;
    Temporaries<real, N> temporaries;
    real lanes[N];
    UNROLL
    for (real &lane : lanes)
        lane = join.identity();
#pragma unroll 1
    for (int at = own; at < length; at += N * step) {
        real x[N] = {};
        evaluate<EVERY>(p.script, TermSlots<real>{p, temporaries, output, run * SUM_RUN + at, step}, x);
        UNROLL
        for (int i = 0; i < N; i++) {
            const real term = at + i * step < length ? x[i] : join.identity();
            if (p.across)
                lanes[i] = join(lanes[i], term);
            else
                lanes[0] = join(lanes[0], term);
        }
    }
    return p.across ? fold_across(lanes, join) : fold(lanes[0], join);
}

/* A job is one part of one output, or across outputs of WARP of them. */
template <class real> DEVICE_FN void reduce(const reduce_arguments &p)
{
    const int width = p.across ? WARP : 1;
    const int64_t teams = REDUCE_THREADS / p.team_size, runs = (p.terms + SUM_RUN - 1) / SUM_RUN;
    const int64_t jobs = (p.across ? (p.outputs + WARP - 1) / WARP : p.outputs) * p.parts.size;
    release_next_kernel();
    await_earlier_kernels();
    for (int64_t job = blockIdx.x * teams + threadIdx.x / p.team_size; job < jobs; job += gridDim.x * teams) {
        int64_t band = job;
        const int64_t part = take_remainder(band, p.parts), first = part * p.part_runs;
        const int64_t wanted = band * width + (lane_index() & (width - 1)),
                      output = min(wanted, p.outputs - 1);
        const real total = join_in_pairs<real>(
            min(p.part_runs, runs - first), p.across ? 1 : p.team_size / WARP, Reduction<real>{p.reduction},
            [&](int64_t run) { return total_of_run<real>(p, output, first + run); });
        if (wanted != output || (threadIdx.x & (p.team_size - 1)) >= width)
            continue;
        if (p.totals)
            ((real *)p.totals)[output * p.parts.size + part] = total;
        else
            store_result(p, output, total);
    }
}

/* A block for each output. */
template <class real> DEVICE_FN void reduce_parts(const reduce_arguments &p)
{
    const Reduction<real> join = {p.reduction};
    const int64_t parts = p.parts.size;
    const real *const totals = (const real *)p.totals + blockIdx.x * parts;
    release_next_kernel();
    await_earlier_kernels();
    const real total =
        join_in_pairs<real>((parts + WARP - 1) / WARP, blockDim.x / WARP, join, [&](int64_t turn) {
            const int64_t part = turn * WARP + lane_index();
            return join_lanes(part < parts ? totals[part] : join.identity(), WARP, join);
        });
    if (threadIdx.x == 0)
        store_result(p, blockIdx.x, total);
}

KERNEL(REDUCE_THREADS, 5) reduce_f32(const __grid_constant__ reduce_arguments p)
{
    reduce<float>(p);
}

KERNEL(REDUCE_THREADS) reduce_f64(const __grid_constant__ reduce_arguments p)
{
    reduce<double>(p);
}

KERNEL(MOST_THREADS) reduce_parts_f32(const __grid_constant__ reduce_arguments p)
{
    reduce_parts<float>(p);
}

KERNEL(MOST_THREADS) reduce_parts_f64(const __grid_constant__ reduce_arguments p)
{
    reduce_parts<double>(p);
}
