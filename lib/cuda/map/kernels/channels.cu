/* Shift, scale and offset per channel: batch_k_* and batch normalisation. A thread owns the same chunk of
 * several rows, so it finds its channels once, however they fall within the chunk. */
#include "cuda/device/catalog.h"
#include "cuda/device/storage.cuh"
#include "cuda/map/arguments.h"

template <class real, int N>
DEVICE_FN void fetch_term(const view &term, const uint32_t (&channel)[N], real absent, real (&to)[N])
{
    Raw<real> raw[N];
    UNROLL
    for (int i = 0; i < N; i++)
        to[i] = absent;
    if (term.data == nullptr)
        return;
    UNROLL
    for (int i = 0; i < N; i++)
        raw[i] = load_raw<real>(term.data + channel[i] * term.stride[0], term.dtype);
    UNROLL
    for (int i = 0; i < N; i++)
        to[i] = widen(raw[i], term.dtype);
}

template <int DTYPE> DEVICE_FN void channels(const channel_arguments &p)
{
    using real = Real<DTYPE>;
    constexpr int N = CHUNK / SIZE<DTYPE>;
    uint32_t band = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    const int64_t chunk = take_remainder(band, p.chunks);
    const int64_t rows = band < p.bands ? p.rows - band : 0; /* from this thread's first to the end */
    uint32_t channel[N];
    UNROLL
    for (int i = 0; i < N; i++) {
        channel[i] = (uint32_t)chunk * N + i;
        take_remainder(channel[i], p.span);
    }

    release_next_kernel();
    await_earlier_kernels();
    uint4 held[CHANNEL_ROWS];
    const char *from = p.in + band * p.in_pitch + chunk * CHUNK;
    UNROLL
    for (int row = 0; row < CHANNEL_ROWS; row++, from += p.bands * p.in_pitch) {
        if ((int64_t)row * p.bands < rows)
            held[row] = stream_chunk(from);
    }

    /* The stand-ins for absent terms change no value, nor the sign of a zero. */
    real shift[N], scale[N], offset[N];
    fetch_term(p.term[TERM_SHIFT], channel, (real)0.0, shift);
    fetch_term(p.term[TERM_SCALE], channel, (real)1.0, scale);
    fetch_term(p.term[TERM_OFFSET], channel, (real)-0.0, offset);

    char *to = p.out + band * p.out_pitch + chunk * CHUNK;
    UNROLL
    for (int row = 0; row < CHANNEL_ROWS; row++, to += p.bands * p.out_pitch) {
        if ((int64_t)row * p.bands >= rows)
            return;
        real y[N];
        UNROLL
        for (int i = 0; i < N; i++)
            y[i] = (Chunk<DTYPE>::of(held[row])[i] - shift[i]) * scale[i] + offset[i];
        *(Chunk<DTYPE> *)to = Chunk<DTYPE>::of(y);
    }
}

#define DEFINE(module, name, type)                                          \
    KERNEL(BLOCK_THREADS) name(const __grid_constant__ channel_arguments p) \
    {                                                                       \
        channels<OPS_##type>(p);                                            \
    }

CHANNELS_KERNELS(DEFINE)
