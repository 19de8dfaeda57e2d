/* The norm of one row, made by a block on its way to multiplying by it. Each lane works out the elements that
 * it would have loaded: COUNT groups of N, from `first` on and `step` apart. */
#pragma once

#include "cuda/product/arguments.h"
#include "cuda/rows/kernels/access.cuh"
#include "cuda/rows/kernels/team.cuh"

template <int N, int COUNT> class Norm
{
    const norm_arguments &p;
    const int first, step, end;
    Group<N> gamma[COUNT], raw[COUNT];

    /* Calls visit(group, its first column). */
    template <class Visit> DEVICE_FN void each(Visit visit) const
    {
        UNROLL
        for (int i = 0; i < COUNT; i++) {
            const int at = first + i * step;
            if (at < end)
                visit(i, at);
        }
    }

    DEVICE_FN void load_group(Group<N> (&to)[COUNT], const norm_arguments::row &row) const
    {
        each([&](int i, int at) { to[i].load(row.data, at, row.dtype); });
    }

    /* Each STAGE has shared words of its own. */
    template <int STAGE, class Term> DEVICE_FN float mean_of(Term term) const
    {
        __shared__ float shared[WARP];
        float sum = 0;
        each([&](int i, int) {
            UNROLL
            for (int j = 0; j < N; j += 2)
                sum += term(i, j) + term(i, j + 1);
        });
        const int warps = blockDim.x / WARP;
        return join_warps(fold(sum, Sum<float>{}), 0, warps, shared, Sum<float>{}) * p.inverse_k;
    }

    /* From the first element on, so that the variance survives a large mean. */
    DEVICE_FN void centre(float (&x)[COUNT][N]) const
    {
        const float origin = load<float>(p.x.data, p.x.dtype);
        const float mean = mean_of<0>([&](int i, int j) { return x[i][j] -= origin; });
        UNROLL
        for (int i = 0; i < COUNT * N; i++)
            x[i / N][i % N] -= mean;
    }

  public:
    DEVICE_FN Norm(const norm_arguments &p, int first, int step, int k)
        : p(p), first(first), step(step), end(k)
    {
    }

    DEVICE_FN void load_gamma()
    {
        if (p.gamma.data)
            load_group(gamma, p.gamma);
    }

    DEVICE_FN void load_row()
    {
        load_group(raw, p.x);
    }

    /* The whole block calls this, and it calls put(group, its first column, its values). */
    template <class Put> DEVICE_FN void make(Put put)
    {
        float x[COUNT][N];
        each([&](int i, int) { raw[i].widen(p.x.dtype, x[i]); });
        if (p.centres)
            centre(x);
        const float scale = rsqrtf(mean_of<1>([&](int i, int j) { return x[i][j] * x[i][j]; }) + p.epsilon);
        each([&](int i, int at) {
            float terms[N];
            gamma[i].widen(p.gamma.dtype, terms);
            UNROLL
            for (int j = 0; j < N; j++)
                x[i][j] = p.gamma.data ? x[i][j] * scale * terms[j] : x[i][j] * scale;
            if (p.beta.data) {
                raw[i].load(p.beta.data, at, p.beta.dtype);
                raw[i].widen(p.beta.dtype, terms);
                UNROLL
                for (int j = 0; j < N; j++)
                    x[i][j] += terms[j];
            }
            put(i, at, x[i]);
        });
    }
};
