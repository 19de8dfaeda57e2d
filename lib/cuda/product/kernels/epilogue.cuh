/* Takes a product's sums to its output: scale, add the addend, run the script, round once, store. */
#pragma once

#include "cuda/device/codes.cuh"
#include "cuda/device/evaluate.cuh"
#include "cuda/product/arguments.h"

/* One thread's N outputs, which lie in one column, ROW_STEP rows apart. The addend and the first extra input
 * (a residual, as a rule) are loaded ahead, so that it seldom waits for memory. */
template <class real, int N, int ROW_STEP, class Arguments = product_arguments> class Outputs
{
    const Arguments &p;
    const uint32_t batch;
    const int64_t column;
    int64_t row;
    int rows; /* from this thread's first to the end of its tile */
    char *out = address(p.out), *addend_at = address(p.in[0]), *extra_at = address(p.in[1]);
    epilogue recipe = p.epilogue;
    real alpha = sizeof(real) == 4 ? p.scale.f32[0] : (real)p.scale.f64[0];
    real beta = sizeof(real) == 4 ? p.scale.f32[1] : (real)p.scale.f64[1];
    Raw<real> addend[N], extra[N];

    DEVICE_FN char *address(const view &v) const
    {
        return locate<FIRST_BATCH>(v, p.axes, batch) + row * v.stride[ROW] + column * v.stride[COLUMN];
    }

    DEVICE_FN char *address(const plane &v) const
    {
        return v.data + row * v.stride[ROW] + column * v.stride[COLUMN];
    }

    DEVICE_FN void load(const char *from, int64_t stride, int dtype, Raw<real> (&to)[N]) const
    {
        UNROLL
        for (int i = 0; i < N; i++)
            to[i] = 0;
        UNROLL
        for (int i = 0; i < N && dtype != 0; i++, from += ROW_STEP * stride) {
            if (i * ROW_STEP < rows)
                to[i] = load_raw<real>(from, sizeof(real) == 8 ? OPS_F64 : dtype);
        }
    }

    template <class Math> DEVICE_FN void take_shortcut(float (&x)[N]) const
    {
        if (recipe.activation == OP_GELU) {
            UNROLL
            for (float &y : x)
                y = Math::math_gelu(y);
        } else if (recipe.activation == OP_SILU) {
            UNROLL
            for (float &y : x)
                y = Math::math_silu(y);
        } else if (recipe.activation == OP_RELU) {
            UNROLL
            for (float &y : x)
                y = Math::math_relu(y);
        }
        UNROLL
        for (int i = 0; i < N && recipe.merge != OP_COPY; i++) {
            const float x1 = widen(extra[i], recipe.extra_type);
            x[i] = recipe.merge == OP_ADD ? x[i] + x1 : x[i] * x1;
        }
    }

    /* Short of EVERY, the host keeps integers away. */
    template <Repertoire HAS> struct Slots {
        const Outputs &outputs;
        Temporaries<real, N> &temporaries;
        real x0[N];

        DEVICE_FN void fetch(int slot, real (&to)[N]) const
        {
            const Arguments &p = outputs.p;
            if (slot == 1 && outputs.recipe.extra_type != 0) {
                UNROLL
                for (int i = 0; i < N; i++)
                    to[i] = widen(outputs.extra[i], outputs.recipe.extra_type);
            } else if (slot == 0) {
                UNROLL
                for (int i = 0; i < N; i++)
                    to[i] = x0[i];
            } else if (HAS == EVERY && slot < p.script.inputs && is_integer(p.in[slot].dtype)) {
                const char *const from = outputs.address(p.in[slot]);
                const int64_t step = ROW_STEP * p.in[slot].stride[ROW];
                /* Past the end it reads its first row again. */
                load_numbers(
                    p.in[slot].dtype,
                    [&](int i) { return from + (i * ROW_STEP < outputs.rows ? i * step : 0); }, to);
            } else if (slot < p.script.inputs) {
                const auto &in = p.in[slot];
                Raw<real> raw[N];
                outputs.load(outputs.address(in), in.stride[ROW], in.dtype, raw);
                UNROLL
                for (int i = 0; i < N; i++)
                    to[i] = widen(raw[i], in.dtype);
            } else {
                temporaries.fetch(slot - p.script.inputs, to);
            }
        }

        DEVICE_FN void save(int slot, const real (&from)[N]) const
        {
            temporaries.save(slot - outputs.p.script.inputs, from);
        }
    };

  public:
    /* Touches no operand. */
    DEVICE_FN Outputs(const Arguments &p, uint32_t batch, int64_t row, int64_t column, int rows)
        : p(p), batch(batch), column(column), row(row), rows(rows)
    {
    }

    DEVICE_FN void prefetch_addend() const
    {
        if (any() && recipe.addend_type != 0)
            prefetch(addend_at);
    }

    /* Does what can be done while earlier kernels run. */
    DEVICE_FN void prepare()
    {
        prefetch_addend();
        settle(out), settle(addend_at), settle(extra_at);
        recipe = pinned(recipe), alpha = pinned(alpha), beta = pinned(beta);
    }

    DEVICE_FN bool any() const
    {
        return rows > 0;
    }

    DEVICE_FN void load_inputs()
    {
        load(addend_at, p.in[0].stride[ROW], recipe.addend_type, addend);
        load(extra_at, p.in[1].stride[ROW], recipe.extra_type, extra);
    }

    /* In place of loading in[1], which the recipe then says is absent. */
    DEVICE_FN void take_extra(const float (&x1)[N])
    {
        recipe.extra_type = OPS_F32;
        memcpy(extra, x1, sizeof extra);
    }

    /* Only if any(). It leaves x as it was before it was rounded. */
    template <Repertoire HAS> DEVICE_FN void complete(real (&x)[N]) const
    {
        UNROLL
        for (real &y : x)
            y *= alpha;
        UNROLL
        for (int i = 0; i < N && recipe.addend_type != 0; i++)
            x[i] = fma(beta, widen(addend[i], recipe.addend_type), x[i]);
        if (recipe.scripted) {
            Temporaries<real, N> temporaries;
            Slots<HAS> slots = {*this, temporaries};
            memcpy(slots.x0, x, sizeof x);
            evaluate<HAS>(p.script, slots, x);
        } else if constexpr (sizeof(real) == 4) {
            take_shortcut<Functions<HAS>>(x);
        }
        char *to = out;
        UNROLL
        for (int i = 0; i < N; i++, to += ROW_STEP * p.out.stride[ROW]) {
            if (i * ROW_STEP < rows)
                store(to, sizeof(real) == 8 ? OPS_F64 : recipe.out_type, x[i]);
        }
    }

    /* On to the next N. */
    DEVICE_FN void advance()
    {
        constexpr int STEP = N * ROW_STEP;
        row += STEP;
        rows -= STEP;
        out += STEP * p.out.stride[ROW];
        addend_at += STEP * p.in[0].stride[ROW];
        extra_at += STEP * p.in[1].stride[ROW];
    }
};
