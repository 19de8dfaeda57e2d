/* Moves four neighbouring channels of a pixel between memory and registers. */
#pragma once

#include "cuda/conv/arguments.h"
#include "cuda/device/codes.cuh"

/* As loaded, so that a thread can start many loads before it waits for one. */
template <class real> struct RawQuad {
    Raw<real> word[QUAD];
};

/* How an operand holds its channels. A kernel that gives constants for the first two is spared the tests. */
template <class real, bool MAY_BE_I8 = false> struct Channels {
    int dtype;
    bool in_quads;
    int64_t step;

    DEVICE_FN bool is_one_access() const
    {
        return sizeof(real) == 4 && in_quads;
    }

    /* Calls visit with these, as constants, so that one test serves many quads. */
    template <class Visit> DEVICE_FN void specialise(Visit visit) const
    {
        if (!in_quads)
            visit(Channels{dtype, false, step});
        else if (dtype == OPS_F16)
            visit(Channels{OPS_F16, true});
        else if (dtype == OPS_BF16)
            visit(Channels{OPS_BF16, true});
        else
            visit(Channels{OPS_F32, true});
    }

    /* Those from count on are zeros. */
    DEVICE_FN RawQuad<real> load(const char *from, int count) const
    {
        RawQuad<real> raw = {};
        if (!is_one_access()) {
            UNROLL
            for (int i = 0; i < QUAD; i++, from += step) {
                if (i < count)
                    raw.word[i] = MAY_BE_I8 ? load_any<real>(from, dtype) : load_raw<real>(from, dtype);
            }
        } else if (count > 0 && dtype == OPS_F32) {
            const uint4 whole = *(const uint4 *)from;
            memcpy(raw.word, &whole, sizeof whole);
        } else if (count > 0) {
            const uint2 whole = *(const uint2 *)from;
            memcpy(raw.word, &whole, sizeof whole);
        }
        return raw;
    }

    DEVICE_FN real value(const RawQuad<real> &raw, int i) const
    {
        const Raw<real> half = i % 2 ? raw.word[i / 2] >> 16 : raw.word[i / 2];
        return widen(is_one_access() && dtype != OPS_F32 ? half : raw.word[i], dtype);
    }

    DEVICE_FN void store(char *to, int count, const real (&x)[QUAD]) const
    {
        if (!is_one_access()) {
            UNROLL
            for (int i = 0; i < QUAD; i++, to += step) {
                if (i < count)
                    ::store(to, dtype, x[i]);
            }
        } else if constexpr (sizeof(real) == 4) {
            if (dtype == OPS_F16)
                *(Pack<OPS_F16, QUAD> *)to = Pack<OPS_F16, QUAD>::of(x);
            else if (dtype == OPS_BF16)
                *(Pack<OPS_BF16, QUAD> *)to = Pack<OPS_BF16, QUAD>::of(x);
            else
                *(Pack<OPS_F32, QUAD> *)to = Pack<OPS_F32, QUAD>::of(x);
        }
    }
};

/* The two kinds of depthwise or pooling kernel in the catalog. */
template <int DTYPE> struct QuadsAccess {
    using real = float;
    static constexpr bool TAKES_ANY = false;

    template <bool MAY_BE_I8 = false> DEVICE_FN static Channels<real> to(const view &)
    {
        return {DTYPE, true, 0};
    }
};

template <int DTYPE> struct AnyAccess {
    using real = Real<DTYPE>;
    static constexpr bool TAKES_ANY = true;

    template <bool MAY_BE_I8 = false> DEVICE_FN static Channels<real, MAY_BE_I8> to(const view &operand)
    {
        return {operand.dtype, false, operand.stride[COLUMN]};
    }
};
