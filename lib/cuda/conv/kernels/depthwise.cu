/* Depthwise layers of at most one run of taps, in the order of OPS_REPRODUCIBLE. A thread takes a quad. */
#include "cuda/conv/kernels/ending.cuh"
#include "cuda/device/catalog.h"

template <class Access> class Depthwise
{
    static constexpr int SIDE = 3; /* of nearly every such layer */
    const conv_arguments &p;
    const Place place = place_of(p, blockIdx.x *BLOCK_THREADS + threadIdx.x);
    const char *corner = (const char *)place.window.start;
    const char *filter = p.filters.data + place.channel * p.filters.stride[COLUMN] +
                         place.group * p.filters.stride[CHANNEL_GROUP];
    Ending<float, 1, 1, EXACT, Access::TAKES_ANY> ending = {p, place.batch,   place.pixel, place.channel,
                                                            1, place.channels};
    float sum[QUAD] = {};

    DEVICE_FN RawQuad<float> load_weights(const Tap &tap) const
    {
        return Access::template to<true>(p.filters).load(filter + tap.offset(p.in_filters), place.channels);
    }

    DEVICE_FN RawQuad<float> load_pixel(const Tap &tap, bool is_inside) const
    {
        return Access::to(p.x).load(corner + tap.offset(p.in_x), is_inside ? place.channels : 0);
    }

    DEVICE_FN void add(const RawQuad<float> &x, const RawQuad<float> &weights)
    {
        UNROLL
        for (int c = 0; c < QUAD; c++)
            sum[c] = fmaf(Access::to(p.x).value(x, c), Access::to(p.filters).value(weights, c), sum[c]);
    }

    DEVICE_FN static Tap usual_tap(uint32_t number)
    {
        return {number / SIDE, number % SIDE, 0};
    }

    /* All its loads are in flight at once, and those of constant weights before the wait. */
    DEVICE_FN void sum_usual_window()
    {
        RawQuad<float> weights[SIDE * SIDE], x[SIDE * SIDE];
        uint32_t inside = 0;
        UNROLL
        for (int t = 0; t < SIDE * SIDE; t++)
            inside |= usual_tap(t).is_inside(p, place.window) << t;
        settle(inside);
        if (!p.early)
            await_earlier_kernels();
        UNROLL
        for (int t = 0; t < SIDE * SIDE; t++)
            weights[t] = load_weights(usual_tap(t));
        await_earlier_kernels();
        UNROLL
        for (int t = 0; t < SIDE * SIDE; t++)
            x[t] = load_pixel(usual_tap(t), inside >> t & 1);
        ending.load_inputs();
        UNROLL
        for (int t = 0; t < SIDE * SIDE; t++)
            add(x[t], weights[t]);
    }

    DEVICE_FN void sum_any_window()
    {
        constexpr int IN_FLIGHT = Access::TAKES_ANY ? 4 : 8;
        await_earlier_kernels();
        ending.load_inputs();
#pragma unroll 1
        for (uint32_t k = 0; k < p.k; k += IN_FLIGHT) {
            RawQuad<float> weights[IN_FLIGHT], x[IN_FLIGHT];
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++) {
                const Tap tap = Tap::at(p.in_x, min(k + i, p.k - 1));
                weights[i] = load_weights(tap);
                x[i] = load_pixel(tap, tap.is_inside(p, place.window));
            }
            UNROLL
            for (int i = 0; i < IN_FLIGHT && k + i < p.k; i++)
                add(x[i], weights[i]);
        }
    }

  public:
    DEVICE_FN explicit Depthwise(const conv_arguments &p) : p(p)
    {
    }

    DEVICE_FN void compute()
    {
        ending.prepare();
        settle(corner), settle(filter);
        p.down.size == SIDE &&p.across.size == SIDE ? sum_usual_window() : sum_any_window();
        ending.complete([&](int, float(&x)[QUAD]) {
            UNROLL
            for (int c = 0; c < QUAD; c++)
                x[c] = sum[c] + 0.0F;
        });
    }
};

#define DEFINE(module, name, access, type, ...)                                                         \
    KERNEL(BLOCK_THREADS, SIZE<OPS_##type> == 2 ? 3 : 2) name(const __grid_constant__ conv_arguments p) \
    {                                                                                                   \
        release_next_kernel();                                                                          \
        Depthwise<access##Access<OPS_##type>>(p).compute();                                             \
    }

DEPTHWISE_KERNELS(DEFINE)
