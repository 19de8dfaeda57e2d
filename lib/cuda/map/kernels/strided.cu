/* The map that takes anything: any strides, types and functions. Each element finds its own addresses. */
#include "cuda/device/codes.cuh"
#include "cuda/device/evaluate.cuh"
#include "cuda/map/arguments.h"

template <class real> struct StridedSlots {
    static constexpr int N = STRIDED_ELEMENTS;
    const map_arguments &p;
    Temporaries<real, N> &temporaries;
    uint32_t first;

    /* Past the end a thread reads the last element again, and drops the result. */
    DEVICE_FN void locate_all(const view &v, char *(&at)[N]) const
    {
        locate_each<BLOCK_THREADS>(v, p.axes, first, p.count, at);
    }

    DEVICE_FN void fetch(int slot, real (&to)[N]) const
    {
        if (slot >= p.script.inputs)
            return temporaries.fetch(slot - p.script.inputs, to);
        char *at[N];
        locate_all(p.in[slot], at);
        load_numbers(
            p.in[slot].dtype, [&](int i) { return at[i]; }, to);
    }

    DEVICE_FN void save(int slot, const real (&from)[N]) const
    {
        temporaries.save(slot - p.script.inputs, from);
    }
};

/* From one integer type to another, with no real between them to round. */
DEVICE_FN void copy_integers(const map_arguments &p, uint32_t first)
{
    constexpr int N = STRIDED_ELEMENTS;
    char *at[N];
    int64_t x[N];
    locate_each<BLOCK_THREADS>(p.in[0], p.axes, first, p.count, at);
    load_integers(
        p.in[0].dtype, [&](int i) { return at[i]; }, x);
    locate_each<BLOCK_THREADS>(p.out, p.axes, first, p.count, at);
    UNROLL
    for (int i = 0; i < N; i++) {
        if (first + i * BLOCK_THREADS < p.count)
            store_integer(at[i], p.out.dtype, x[i]);
    }
}

template <class real> DEVICE_FN void strided(const map_arguments &p)
{
    constexpr int N = STRIDED_ELEMENTS;
    Temporaries<real, N> temporaries;
    const StridedSlots<real> slots = {p, temporaries, blockIdx.x * N * BLOCK_THREADS + threadIdx.x};
    real x[N] = {};
    char *to[N];

    release_next_kernel();
    await_earlier_kernels();
    if (p.copies_integers)
        return copy_integers(p, slots.first);
    evaluate<EVERY>(p.script, slots, x);
    slots.locate_all(p.out, to);
    UNROLL
    for (int i = 0; i < N; i++) {
        if (slots.first + i * BLOCK_THREADS < p.count)
            store_number(to[i], p.out.dtype, x[i]);
    }
}

KERNEL(BLOCK_THREADS) strided_f32(const __grid_constant__ map_arguments p)
{
    strided<float>(p);
}

KERNEL(BLOCK_THREADS) strided_f64(const __grid_constant__ map_arguments p)
{
    strided<double>(p);
}

/* Launched in turn, it keeps the kernels after it from starting before those before it have ended. */
KERNEL(1) fence()
{
}
