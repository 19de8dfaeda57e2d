/* Pools, in the order of OPS_REPRODUCIBLE. A thread takes a quad; or, where outputs are few and windows
 * large, a team of lanes does, and each takes some of the window's rows. */
#include "cuda/conv/kernels/quad.cuh"
#include "cuda/conv/kernels/window.cuh"
#include "cuda/device/catalog.h"
#include "cuda/device/functions.cuh"
#include "dispatch/core/order.h"

/* How many taps of a window that starts there come before a place. */
DEVICE_FN int64_t taps_before(const window_axis &axis, int64_t start, int64_t place)
{
    const int64_t distance = place - start;
    return distance <= 0 ? 0
                         : min(axis.dilation == 1 ? distance : (distance - 1) / axis.dilation + 1, axis.size);
}

/* The taps of a window that are inside the image, along one axis, and how many a mean counts. */
struct Span {
    int64_t first;
    uint32_t length;
    double counted;

    DEVICE_FN Span(const window_axis &axis, int64_t start, bool counts_padding)
        : first(taps_before(axis, start, 0)), length(taps_before(axis, start, axis.input) - first),
          counted(counts_padding ? taps_before(axis, start, axis.input + axis.after) : length)
    {
    }
};

template <class Access> class Pool
{
    using real = typename Access::real;
    using Math = std::conditional_t<sizeof(real) == 4, Quick, Piecewise<real>>;

    const conv_arguments &p;
    const uint32_t teams = WARP >> p.team_shift; /* in a warp */
    const uint32_t team = lane_index() & (teams - 1), member = lane_index() >> (5 - p.team_shift);
    const Place place = place_of(p, (blockIdx.x * (BLOCK_THREADS / WARP) + warp_index()) * teams + team);
    const Span rows = {p.down, place.window.y, p.counts_padding};
    const Span taps = {p.across, place.window.x, p.counts_padding};
    const char *corner =
        (const char *)(place.window.start + rows.first * p.in_x.row_step + taps.first * p.in_x.tap_step);

    template <int HOW> struct Total {
        static constexpr real IDENTITY = HOW == OPS_REDUCE_MAX   ? -INFINITY
                                         : HOW == OPS_REDUCE_MIN ? INFINITY
                                                                 : 0;
        real x[QUAD] = {IDENTITY, IDENTITY, IDENTITY, IDENTITY};

        template <class ValueOf> DEVICE_FN void take(ValueOf value_of)
        {
            UNROLL
            for (int c = 0; c < QUAD; c++)
                x[c] = HOW == OPS_REDUCE_MAX   ? Math::math_max(x[c], value_of(c))
                       : HOW == OPS_REDUCE_MIN ? Math::math_min(x[c], value_of(c))
                                               : x[c] + value_of(c);
        }
    };

    /* Takes each row's run on by so many taps. */
    template <int TAPS, int ROWS, int HOW>
    DEVICE_FN void extend(Total<HOW> (&run)[ROWS], uint32_t row, uint32_t tap) const
    {
        const auto channels = Access::to(p.x);
        const auto is_there = [&](int i) {
            return row + i / TAPS < rows.length && tap + i % TAPS < taps.length;
        };
        RawQuad<real> raw[ROWS * TAPS];
        UNROLL
        for (int i = 0; i < ROWS * TAPS; i++)
            raw[i] = channels.load(corner + Tap{row + i / TAPS, tap + i % TAPS, 0}.offset(p.in_x),
                                   is_there(i) ? place.channels : 0);
        UNROLL
        for (int i = 0; i < ROWS * TAPS; i++) {
            if (is_there(i))
                run[i / TAPS].take([&](int c) { return channels.value(raw[i], c); });
        }
    }

    template <int HOW> DEVICE_FN void pool_small_window(Total<HOW> &total) const
    {
        Total<HOW> run[SMALL_POOL];
        extend<SMALL_POOL>(run, 0, 0);
        UNROLL
        for (const Total<HOW> &row : run)
            total.take([&](int c) { return row.x[c]; });
    }

    /* The whole warp goes through the same rounds. A team of several has rows of one run each. */
    template <int HOW> DEVICE_FN void pool_any_window(Total<HOW> &total) const
    {
        constexpr int IN_FLIGHT = Access::TAKES_ANY ? 4 : 8;
        const uint32_t most_rows = min(p.down.size, p.down.input),
                       most_taps = min(p.across.size, p.across.input);
#pragma unroll 1
        for (uint32_t row = 0; row < most_rows; row += 1 << p.team_shift) {
#pragma unroll 1
            for (uint32_t start = 0; start < most_taps; start += POOL_RUN) {
                Total<HOW> run[1];
#pragma unroll 1
                for (uint32_t tap = start; tap < min(most_taps, start + POOL_RUN); tap += IN_FLIGHT)
                    extend<IN_FLIGHT>(run, row + member, tap);
#pragma unroll 2
                for (uint32_t lane = team; lane < WARP; lane += teams)
                    total.take([&](int c) { return __shfl_sync(~0U, run[0].x[c], lane); });
            }
        }
    }

    template <int HOW> DEVICE_FN void pool(real (&x)[QUAD]) const
    {
        Total<HOW> total;
        p.down.size <= SMALL_POOL &&p.across.size <= SMALL_POOL ? pool_small_window(total)
                                                                : pool_any_window(total);
        memcpy(x, total.x, sizeof x);
    }

  public:
    DEVICE_FN explicit Pool(const conv_arguments &p) : p(p)
    {
    }

    DEVICE_FN void compute()
    {
        const Channels<real> of_out = {p.out.dtype, (bool)p.ending.out_in_quads, p.out.stride[NEXT_CHANNEL]};
        char *out = address_in(p, p.out, place.batch, place.pixel, place.channel);
        settle(out), settle(corner);
        await_earlier_kernels();
        real x[QUAD];
        p.pool == OPS_REDUCE_MAX   ? pool<OPS_REDUCE_MAX>(x)
        : p.pool == OPS_REDUCE_MIN ? pool<OPS_REDUCE_MIN>(x)
                                   : pool<OPS_REDUCE_SUM>(x);
        UNROLL
        for (real &y : x)
            y = (p.pool == OPS_REDUCE_MEAN ? y / (real)(rows.counted * taps.counted) : y) + (real)0;
        if (member == 0 && place.channels > 0)
            of_out.store(out, place.channels, x);
    }
};

#define DEFINE(module, name, access, type, ...)                                                         \
    KERNEL(BLOCK_THREADS, SIZE<OPS_##type> == 2 ? 4 : 2) name(const __grid_constant__ conv_arguments p) \
    {                                                                                                   \
        release_next_kernel();                                                                          \
        Pool<access##Access<OPS_##type>>(p).compute();                                                  \
    }

POOL_KERNELS(DEFINE)
