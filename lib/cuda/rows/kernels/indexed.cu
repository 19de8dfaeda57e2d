/* Rope, gather and scatter: each row has an index, and each thread takes one unit of a row. */
#include "cuda/device/codes.cuh"
#include "cuda/rows/kernels/access.cuh"

/* Bits that make NaN of every element that they are set in, whatever its floating-point type. */
constexpr uint32_t ANY_NAN = 0x7FFF7FFF;

/* On a multiprocessor: rope would rather have more registers, and too few loads in flight. Turing holds four.
 */
#if __CUDA_ARCH__ >= 800
constexpr int LEAST_BLOCKS = 5;
#else
constexpr int LEAST_BLOCKS = 4;
#endif

struct Unit {
    int64_t number; /* within its row */
    char *out;      /* these two are the row's starts */
    const char *x;
    int64_t index;
};

template <class Work> DEVICE_FN void each_unit(const indexed_arguments &p, Work work)
{
    release_next_kernel();
#pragma unroll 1
    for (int64_t at = (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x; at < p.units;
         at += (int64_t)gridDim.x * BLOCK_THREADS) {
        int64_t row = at;
        Unit unit = {take_remainder(row, p.axis[COLUMN]), p.out.data, p.x.data};
        const char *index = p.index.data;
#pragma unroll 1
        for (int axis = ROW; row != 0; axis++) {
            const int64_t place = take_remainder(row, p.axis[axis]);
            unit.out += place * p.out.stride[axis];
            unit.x += place * p.x.stride[axis];
            index += place * p.index.stride[axis];
        }
        await_earlier_kernels();
        unit.index = p.index.dtype == OPS_I32 ? *(const int32_t *)index : *(const int64_t *)index;
        work(unit);
    }
}

DEVICE_FN bool is_good(const indexed_arguments &p, int64_t index)
{
    return (uint64_t)index < (uint64_t)p.limit;
}

/* ---- Rope ---- */

template <class real> DEVICE_FN void turn(real &a, real &b, real cosine, real sine)
{
    const real first = fma(a, cosine, -(b * sine));
    b = fma(b, cosine, a * sine);
    a = first;
}

/* A unit is a pair, or one element past the pairs. */
template <class real> DEVICE_FN void rope_strided(const indexed_arguments &p)
{
    each_unit(p, [&](const Unit &unit) {
        const auto &rope = p.rope;
        const auto element = [&](int64_t at) {
            return load<real>(unit.x + at * p.x.stride[COLUMN], p.x.dtype);
        };
        const auto entry = [&](const view &table) {
            return load<real>(table.data + unit.index * table.stride[ROW] +
                                  unit.number * table.stride[COLUMN],
                              table.dtype);
        };
        const auto put = [&](int64_t at, real y) {
            store(unit.out + at * p.out.stride[COLUMN], p.out.dtype, is_good(p, unit.index) ? y : (real)NAN);
        };
        if (unit.number >= rope.pairs)
            return put(unit.number + rope.pairs, element(unit.number + rope.pairs));
        const int64_t first = rope.interleaved ? 2 * unit.number : unit.number;
        const int64_t second = first + (rope.interleaved ? 1 : rope.pairs);
        real a = element(first), b = element(second);
        if (is_good(p, unit.index))
            turn(a, b, entry(rope.cosines), entry(rope.sines));
        put(first, a);
        put(second, b);
    });
}

/* For the chunks that start at `first` and `pairs` later. Interleaved, each holds N / 2 whole pairs. */
template <int N> struct Angles {
    static constexpr int HALF = N / 2;
    const indexed_arguments &p;
    Group<HALF> raw[2][2];

    DEVICE_FN void load(int64_t position, int first)
    {
        const view &cosines = p.rope.cosines, &sines = p.rope.sines;
        const int low = p.rope.interleaved ? first / 2 : first;
        const int high = low + (p.rope.interleaved ? (int)p.rope.pairs / 2 : HALF);
        UNROLL
        for (int i = 0; i < 2; i++) {
            raw[i][0].load(cosines.data + position * cosines.stride[ROW], i ? high : low, cosines.dtype);
            raw[i][1].load(sines.data + position * sines.stride[ROW], i ? high : low, sines.dtype);
        }
    }

    DEVICE_FN void turn_chunks(float (&a)[N], float (&b)[N]) const
    {
        float cosine[N], sine[N];
        UNROLL
        for (int i = 0; i < 2; i++) {
            raw[i][0].widen(p.rope.cosines.dtype, cosine + i * HALF);
            raw[i][1].widen(p.rope.sines.dtype, sine + i * HALF);
        }
        if (p.rope.interleaved) {
            UNROLL
            for (int i = 0; i < HALF; i++) {
                turn(a[2 * i], a[2 * i + 1], cosine[i], sine[i]);
                turn(b[2 * i], b[2 * i + 1], cosine[HALF + i], sine[HALF + i]);
            }
        } else {
            UNROLL
            for (int i = 0; i < N; i++)
                turn(a[i], b[i], cosine[i], sine[i]);
        }
    }
};

DEVICE_FN uint4 with_bits(uint4 chunk, uint32_t bits)
{
    return {chunk.x | bits, chunk.y | bits, chunk.z | bits, chunk.w | bits};
}

/* A unit is a chunk from each half of the pairs, or one chunk past them, in so many heads of one position.
 * A step along ROW passes them all. */
template <int DTYPE, int HEADS = 1> DEVICE_FN void rope_chunks(const indexed_arguments &p)
{
    constexpr int N = CHUNK / SIZE<DTYPE>;
    each_unit(p, [&](const Unit &unit) {
        const int first = (int)unit.number * N, second = first + (int)p.rope.pairs;
        const bool turns = first < (int)p.rope.pairs;
        uint4 raw_a[HEADS], raw_b[HEADS];
        UNROLL
        for (int head = 0; head < HEADS; head++) {
            const char *const x = unit.x + head * (p.x.stride[ROW] / HEADS);
            raw_a[head] = turns ? stream_chunk(x + (int64_t)first * SIZE<DTYPE>) : uint4{};
            raw_b[head] = stream_chunk(x + (int64_t)second * SIZE<DTYPE>);
        }
        /* With a branch here, the loads would wait for the position. */
        const uint32_t nan = is_good(p, unit.index) ? 0 : ANY_NAN;
        Angles<N> angles = {p};
        if (turns && nan == 0)
            angles.load(unit.index, first);
        UNROLL
        for (int head = 0; head < HEADS; head++) {
            char *const out = unit.out + head * (p.out.stride[ROW] / HEADS);
            float a[N], b[N];
            UNROLL
            for (int i = 0; i < N; i++)
                a[i] = Chunk<DTYPE>::of(with_bits(raw_a[head], nan))[i],
                b[i] = Chunk<DTYPE>::of(with_bits(raw_b[head], nan))[i];
            if (turns) {
                angles.turn_chunks(a, b);
                store_group(out, first, p.out.dtype, a);
            }
            store_group(out, second, p.out.dtype, b);
        }
    });
}

#define DEFINE_TWINS(name, DTYPE)                                                             \
    KERNEL(BLOCK_THREADS, LEAST_BLOCKS - 1) name(const __grid_constant__ indexed_arguments p) \
    {                                                                                         \
        rope_chunks<DTYPE, 2>(p);                                                             \
    }
DEFINE_TWINS(rope_twins_f32, OPS_F32)
DEFINE_TWINS(rope_twins_f16, OPS_F16)
DEFINE_TWINS(rope_twins_bf16, OPS_BF16)

#define DEFINE(name, body)                                                                \
    KERNEL(BLOCK_THREADS, LEAST_BLOCKS) name(const __grid_constant__ indexed_arguments p) \
    {                                                                                     \
        body(p);                                                                          \
    }

DEFINE(rope_chunks_f32, rope_chunks<OPS_F32>)
DEFINE(rope_chunks_f16, rope_chunks<OPS_F16>)
DEFINE(rope_chunks_bf16, rope_chunks<OPS_BF16>)
DEFINE(rope_strided_f32, rope_strided<float>)
DEFINE(rope_strided_f64, rope_strided<double>)

/* ---- Gather and scatter ---- */

/* Calls copy(out's row, x's row, the unit's number), or at a gather's bad index spoil(out's row, the number).
 */
template <class Copy, class Spoil>
DEVICE_FN void each_copy(const indexed_arguments &p, Copy copy, Spoil spoil)
{
    each_unit(p, [&](const Unit &unit) {
        if (is_good(p, unit.index))
            copy(unit.out + unit.index * p.copy.out_step, unit.x + unit.index * p.copy.x_step, unit.number);
        else if (!p.copy.scatters)
            spoil(unit.out, unit.number);
    });
}

/* Both sides have one type. */
DEVICE_FN void copy_chunks(const indexed_arguments &p)
{
    const uint32_t nan = is_integer(p.out.dtype) ? 0 : ANY_NAN;
    each_copy(
        p, [](char *out, const char *x, int64_t at) { ((uint4 *)out)[at] = ((const uint4 *)x)[at]; },
        [&](char *out, int64_t at) {
            ((uint4 *)out)[at] = {nan, nan, nan, nan};
        });
}

/* Between two of f32, f16 and bf16. */
DEVICE_FN void convert_chunks(const indexed_arguments &p)
{
    constexpr int N = CONVERTED_ELEMENTS;
    const auto copy = [&](char *out, const char *x, int64_t at) {
        Group<N> group;
        float y[N];
        group.load(x, at * N, p.x.dtype);
        group.widen(p.x.dtype, y);
        store_group(out, at * N, p.out.dtype, y);
    };
    each_copy(p, copy, [&](char *out, int64_t at) {
        store_group<N>(out, at * N, p.out.dtype, {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN});
    });
}

template <class real> DEVICE_FN void copy_elements(const indexed_arguments &p)
{
    const auto put = [&](char *out, int64_t at, real y) {
        store_number(out + at * p.out.stride[COLUMN], p.out.dtype, y);
    };
    const auto copy = [&](char *out, const char *x, int64_t at) {
        const auto address = [&](int) { return x + at * p.x.stride[COLUMN]; };
        if (is_integer(p.x.dtype) && is_integer(p.out.dtype)) {
            int64_t whole[1] = {};
            load_integers(p.x.dtype, address, whole);
            store_integer(out + at * p.out.stride[COLUMN], p.out.dtype, whole[0]);
        } else {
            real number[1] = {};
            load_numbers(p.x.dtype, address, number);
            put(out, at, number[0]);
        }
    };
    each_copy(p, copy, [&](char *out, int64_t at) { put(out, at, NAN); });
}

/* A unit is a quad. */
DEVICE_FN void gather_quads(const indexed_arguments &p)
{
    const auto put = [&](char *out, int64_t at, const float(&y)[4]) {
        UNROLL
        for (int i = 0; i < 4; i++) {
            char *const to = out + (4 * at + i) * p.out.stride[COLUMN];
            if (p.out.dtype == OPS_F64)
                *(double *)to = y[i];
            else
                store_number(to, p.out.dtype, y[i]);
        }
    };
    const auto copy = [&](char *out, const char *x, int64_t at) {
        float y[4] = {};
        with_block_type(p.x.dtype, [&](auto format) {
            using Format = decltype(format);
            const uint64_t column = 4 * at;
            const uint8_t *const block = (const uint8_t *)x + column / Format::LENGTH * Format::BYTES;
            weights_of(decode_quad(Format::DTYPE, block, column % Format::LENGTH), y);
        });
        put(out, at, y);
    };
    each_copy(p, copy, [&](char *out, int64_t at) { put(out, at, {NAN, NAN, NAN, NAN}); });
}

DEFINE(indexed_chunks, copy_chunks)
DEFINE(indexed_converting, convert_chunks)
DEFINE(indexed_strided_f32, copy_elements<float>)
DEFINE(indexed_strided_f64, copy_elements<double>)
DEFINE(indexed_blocks, gather_quads)
