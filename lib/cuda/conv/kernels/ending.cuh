/* Takes a convolution's sums to its output. */
#pragma once

#include "cuda/conv/kernels/quad.cuh"
#include "cuda/conv/kernels/window.cuh"
#include "cuda/product/kernels/epilogue.cuh"

template <class real> struct QuadSums {
    real x[QUAD];
};

/* As a product's outputs. It is a third of a kernel's code, and as a function compresses to one copy. */
template <class real, Repertoire HAS>
static __device__ __noinline__ void complete_by_script(const conv_arguments &p, uint32_t batch,
                                                       uint32_t pixel, uint32_t channel, int channels,
                                                       QuadSums<real> sums)
{
    Outputs<real, QUAD, 1, conv_arguments> results(p, batch, channel, pixel, channels);
    results.load_inputs();
    results.template complete<HAS>(sums.x);
}

/* One thread's quad of channels in up to PIXELS pixels, STEP apart. A plain ending has its inputs loaded
 * ahead. Any other needs a kernel with room for SCRIPTS. */
template <class real, int PIXELS, int STEP, Repertoire HAS, bool SCRIPTS> class Ending
{
    const conv_arguments &p;
    const uint32_t batch, pixel, channel;
    const int pixels, channels; /* from its first to the end of what it may write */
    ending recipe = p.ending;
    char *out = address_in(p, p.out, batch, pixel, channel);
    char *bias_at = address_in(p, p.in[0], batch, pixel, channel);
    char *residual_at = address_in(p, p.in[1], batch, pixel, channel);
    RawQuad<float> bias, residual[PIXELS];

    DEVICE_FN bool is_plain() const
    {
        return sizeof(real) == 4 && (!SCRIPTS || recipe.is_plain);
    }

    DEVICE_FN Channels<float> of_bias() const
    {
        return {(int)recipe.bias_type, (bool)recipe.bias_in_quads, p.in[0].stride[NEXT_CHANNEL]};
    }

    DEVICE_FN Channels<float> of_residual() const
    {
        return {(int)recipe.residual_type, (bool)recipe.residual_in_quads, p.in[1].stride[NEXT_CHANNEL]};
    }

    DEVICE_FN Channels<float> of_out() const
    {
        return {(int)recipe.out_type, (bool)recipe.out_in_quads, p.out.stride[NEXT_CHANNEL]};
    }

    /* Each step is taken for all the pixels at once, which keeps branches few. */
    template <class SumsOf> DEVICE_FN void complete_plainly(SumsOf sums_of) const
    {
        float x[PIXELS * QUAD] = {};
        const auto quad = [&](int i) -> float(&)[QUAD] { return *(float(*)[QUAD]) & x[i * QUAD]; };
        UNROLL
        for (int i = 0; i < PIXELS; i++) {
            if (i * STEP < pixels)
                sums_of(i * STEP, quad(i));
        }
        UNROLL
        for (int i = 0; i < PIXELS * QUAD; i++)
            x[i] += of_bias().value(bias, i % QUAD);
        if (recipe.has_silu) {
            UNROLL
            for (float &y : x)
                y = Functions<HAS>::math_silu(y);
        }
        if (recipe.residual_type != 0)
            of_residual().specialise([&](const Channels<float> &format) {
                UNROLL
                for (int i = 0; i < PIXELS * QUAD; i++)
                    x[i] += format.value(residual[i / QUAD], i % QUAD);
            });
        UNROLL
        for (float &y : x)
            y = Functions<HAS>::math_clamp(y, recipe.low, recipe.high);
        of_out().specialise([&](const Channels<float> &format) {
            UNROLL
            for (int i = 0; i < PIXELS; i++) {
                if (i * STEP < pixels)
                    format.store(out + i * STEP * p.out.stride[NEXT_PIXEL], channels, quad(i));
            }
        });
    }

    template <class SumsOf> DEVICE_FN void complete_each_by_script(SumsOf sums_of) const
    {
#pragma unroll 1
        for (int i = 0; i < pixels; i += STEP) {
            QuadSums<real> sums;
            sums_of(i, sums.x);
            complete_by_script<real, HAS>(p, batch, pixel + i, channel, channels, sums);
        }
    }

  public:
    /* Touches no operand. */
    DEVICE_FN Ending(const conv_arguments &p, uint32_t batch, uint32_t pixel, uint32_t channel, int pixels,
                     int channels)
        : p(p), batch(batch), pixel(pixel), channel(channel), pixels(channels > 0 ? pixels : 0),
          channels(channels)
    {
    }

    /* Does what can be done while earlier kernels run. The whole warp must call this. */
    DEVICE_FN void prepare()
    {
        if (pixels > 0 && recipe.bias_type != 0)
            prefetch(bias_at);
        settle(out), settle(bias_at), settle(residual_at);
        recipe = pinned(recipe);
    }

    DEVICE_FN void load_inputs()
    {
        if (!is_plain())
            return;
        bias = of_bias().load(bias_at, pixels > 0 && recipe.bias_type != 0 ? channels : 0);
        if (recipe.residual_type != 0)
            of_residual().specialise([&](const Channels<float> &format) {
                UNROLL
                for (int i = 0; i < PIXELS; i++)
                    residual[i] = format.load(residual_at + i * STEP * p.in[1].stride[NEXT_PIXEL],
                                              i * STEP < pixels ? channels : 0);
            });
    }

    /* sums_of(i, x) gives those of the i-th pixel from its first. None may be -0. */
    template <class SumsOf> DEVICE_FN void complete(SumsOf sums_of) const
    {
        if constexpr (sizeof(real) == 4) {
            if (is_plain())
                return complete_plainly(sums_of);
        }
        if constexpr (SCRIPTS)
            complete_each_by_script(sums_of);
    }
};
