/* Products with quantised weights, on tensor cores, with no operand rounded unless the call allows it.
 *
 * Codes are exact in 16 bits, and so are activations, if f32 ones are cut into three terms. A block's 32
 * products are summed as they are, and then scaled in f32. The warps take turns along k, each with a ring of
 * slabs in shared memory, where two-byte alignment does no harm.
 *
 *   A, B  the factors' types
 *   HALF  the 16-bit type that the tensor cores get
 *   ROWS  of a tile: 8 or 16 */
#include "cuda/device/catalog.h"
#include "cuda/product/kernels/code_pairs.cuh"
#include "cuda/product/kernels/totals.cuh"

/* The formats that these kernels are tuned for have 32 codes of so many BITS, which START after any f16
 * scale. OPS_I8 passes for one that has no scale. */
constexpr int BLOCK_WEIGHTS = 32;
template <int B> struct Codes;
template <> struct Codes<OPS_I8> {
    static constexpr int START = 0, BITS = 8;
};
template <> struct Codes<OPS_Q8_0> {
    static constexpr int START = Q8_0_CODES, BITS = 8;
};
template <> struct Codes<OPS_Q4_0> {
    static constexpr int START = Q4_0_CODES, BITS = 4;
};

template <int HALF, int B> using PairsOf = CodePairs<HALF, B != OPS_I8>;

/* SLAB_BLOCKS blocks from each of SLAB_COLUMNS columns, as they lie in memory. */
template <int B> class Slab
{
    static constexpr int CODE_BYTES = BLOCK_WEIGHTS * Codes<B>::BITS / 8;
    static constexpr int BLOCK = Codes<B>::START + CODE_BYTES, COLUMN_BYTES = SLAB_BLOCKS * BLOCK;
    /* An odd number of chunks spreads the columns over the banks. */
    static constexpr int PITCH = COLUMN_BYTES | CHUNK;
    const char *corner;
    const int stride, columns, k_bytes, grain;

    template <class Piece, int UNROLLED> DEVICE_FN void copy(char *slab, int first) const
    {
        constexpr int PIECES = COLUMN_BYTES / sizeof(Piece), ALL = SLAB_COLUMNS * PIECES;
#pragma unroll UNROLLED
        for (int turn = 0; turn < ALL; turn += WARP) {
            const unsigned i = turn + lane_index();
            const int column = i / PIECES, at = i % PIECES * sizeof(Piece);
            Piece *const to = (Piece *)(slab + column * PITCH + at);
            if (column < columns && first + at < k_bytes)
                copy_piece(to, (const Piece *)(corner + (column * stride + first + at)));
            else if (column < columns)
                *to = Piece{};
        }
    }

  public:
    static constexpr int BYTES = SLAB_COLUMNS * PITCH;

    DEVICE_FN Slab(const product_arguments &p, int column)
        : corner(p.b.view.data + column * p.b.view.stride[NEXT_LINE]), stride(p.b.view.stride[NEXT_LINE]),
          columns(within(column, p.n, SLAB_COLUMNS)), k_bytes(p.k * BLOCK / BLOCK_WEIGHTS), grain(p.grain)
    {
        settle(corner);
    }

    /* Past the end of k there are zeros. Columns that b lacks hold anything: their sums are dropped. */
    DEVICE_FN void load(char *slab, int k) const
    {
        const int first = k / BLOCK_WEIGHTS * BLOCK;
        if (first < k_bytes && grain == CHUNK)
            copy<uint4, WARP>(slab, first);
        else if (first < k_bytes && grain >= 4)
            copy<uint32_t, 2>(slab, first);
        else if (first < k_bytes)
            copy<uint16_t, 4>(slab, first);
        close_copy_group();
    }

    DEVICE_FN static float scale(const char *slab, int column, int block)
    {
        return Codes<B>::START == 0 ? 1
                                    : __half2float(*(const __half *)(slab + column * PITCH + block * BLOCK));
    }

    /* This lane's eight codes of a block, as numbers of a 16-bit type. */
    template <int HALF> DEVICE_FN static uint4 codes(const char *slab, int column, int block)
    {
        const int first = lane_index() % 4 * 8, start = block * BLOCK + Codes<B>::START;
        const uint32_t *words = (const uint32_t *)(slab + column * PITCH + first % CODE_BYTES) + start / 4;
        uint32_t pair[4];
        UNROLL
        for (int i = 0; i < 4; i++) {
            if constexpr (Codes<B>::BITS == 4) {
                /* One shift both aligns the bytes and picks this lane's nibbles. */
                const uint32_t next = start % 4 != 0 ? words[i / 2 + 1] : 0;
                const uint32_t bytes = __funnelshift_r(words[i / 2], next, start % 4 * 8 + first / 16 * 4);
                pair[i] = PairsOf<HALF, B>::of(bytes & 0x0F0F0F0F, i % 2, 8);
            } else {
                const int at = start % 4 / 2 + i;
                pair[i] = PairsOf<HALF, B>::of_signed(words[at / 2], at % 2);
            }
        }
        return {pair[0], pair[1], pair[2], pair[3]};
    }
};

/* Eight activations as the sum of COUNT sets of 16-bit numbers, the smallest first. */
template <int A, bool ROUNDS> struct Terms {
    static constexpr int COUNT = A == OPS_F32 && !ROUNDS ? 3 : 1;
    uint32_t pair[COUNT][4];

    DEVICE_FN explicit Terms(const Pack<A, 8> &x)
    {
        if constexpr (A == OPS_F32 && ROUNDS) {
            float values[8];
            memcpy(values, x.word, sizeof values);
            memcpy(pair, Pack<OPS_BF16, 8>::of(values).word, sizeof pair);
        } else if constexpr (A == OPS_F32) {
            uint32_t rest[8];
            memcpy(rest, x.word, sizeof rest);
            UNROLL
            for (int term = COUNT - 1; term >= 0; term--) {
                UNROLL
                for (int i = 0; i < 4; i++)
                    pair[term][i] = __byte_perm(rest[2 * i], rest[2 * i + 1], 0x7632);
                UNROLL
                for (uint32_t &bits : rest) {
                    const float whole = __uint_as_float(bits), taken = __uint_as_float(bits & 0xFFFF0000U);
                    /* An infinity less itself would be NaN. */
                    bits = __float_as_uint(term == COUNT - 1 && whole == taken ? 0 : whole - taken);
                }
            }
        } else {
            memcpy(pair, x.word, sizeof pair);
        }
    }
};

template <int A, int B, int ROWS> class QuantisedWarp
{
    static constexpr int HALF = A == OPS_F16 ? OPS_F16 : OPS_BF16, GROUPS = ROWS / 8;
    const char *start;
    const int64_t pitch;
    const int rows_left, k_end;
    Pack<A, 8> x[GROUPS][SLAB_BLOCKS];
    float sum[GROUPS][4] = {};

  public:
    DEVICE_FN QuantisedWarp(const product_arguments &p, int row)
        : start(p.a.view.data + (row + lane_index() / 4) * p.a.view.stride[NEXT_LINE] +
                lane_index() % 4 * sizeof(Pack<A, 8>)),
          pitch(p.a.view.stride[NEXT_LINE]), rows_left(p.m - row - lane_index() / 4),
          k_end(p.k - lane_index() % 4 * 8)
    {
        settle(start);
    }

    /* Through L1, where the multiprocessor's other blocks find them. */
    DEVICE_FN void load_activations(int k)
    {
        UNROLL
        for (int i = 0; i < GROUPS; i++) {
            const auto *from = (const Pack<A, 8> *)(start + i * 8 * pitch + k * SIZE<A>);
            const int left = i * 8 < rows_left ? k_end - k : 0;
            UNROLL
            for (int block = 0; block < SLAB_BLOCKS; block++) {
                x[i][block] = {};
                if (block * BLOCK_WEIGHTS < left)
                    x[i][block] = from[block * 4];
            }
        }
    }

    template <bool ROUNDS> DEVICE_FN void accumulate(const char *slab)
    {
        const int column = lane_index() / 4;
        UNROLL
        for (int block = 0; block < SLAB_BLOCKS; block++) {
            const uint4 top = Slab<B>::template codes<HALF>(slab, column, block);
            const uint4 bottom = Slab<B>::template codes<HALF>(slab, column + 8, block);
            const float scale[] = {Slab<B>::scale(slab, column, block),
                                   Slab<B>::scale(slab, column + 8, block)};
            UNROLL
            for (int i = 0; i < GROUPS; i++) {
                const Terms<A, ROUNDS> terms(x[i][block]);
                float unscaled[4] = {};
                UNROLL
                for (const uint32_t(&pair)[4] : terms.pair) {
                    multiply_matrices<HALF>(unscaled, {top.x, bottom.x, top.y, bottom.y}, pair[0], pair[1]);
                    multiply_matrices<HALF>(unscaled, {top.z, bottom.z, top.w, bottom.w}, pair[2], pair[3]);
                }
                UNROLL
                for (int e = 0; e < 4; e++)
                    sum[i][e] = fmaf(scale[e / 2], unscaled[e], sum[i][e]);
            }
        }
    }

    template <class Put> DEVICE_FN void hand_over(Put put) const
    {
        UNROLL
        for (int i = 0; i < GROUPS * 4; i++)
            put(output_of_sum(i), sum[i / 4][i % 4] * PairsOf<HALF, B>::UNIT);
    }
};

template <int A, int B, int ROWS> DEVICE_FN void quantised_gemv(const product_arguments &p)
{
    constexpr int DEPTH = SLAB_BLOCKS * BLOCK_WEIGHTS, BYTES = Slab<B>::BYTES;
    extern __shared__ __align__(CHUNK) char shared[];
    uint32_t tile = blockIdx.x;
    const int first_row = take_remainder(tile, p.tiling.row_tiles) * ROWS, first_column = tile * SLAB_COLUMNS;
    const int first_k = warp_index() * DEPTH, round = blockDim.x / WARP * DEPTH;
    char *const ring = shared + warp_index() * p.tiling.stages * BYTES;

    release_next_kernel();
    const Slab<B> weights(p, first_column);
    QuantisedWarp<A, B, ROWS> warp(p, first_row);
    Totals<ROWS, SLAB_COLUMNS, MAX_QUANTISED_WARPS, product_arguments> totals(
        p, first_row, first_column + threadIdx.x % SLAB_COLUMNS);
    totals.prepare();
    if (!p.early)
        await_earlier_kernels();
#pragma unroll 1
    for (int stage = 0; stage < p.tiling.stages; stage++)
        weights.load(ring + stage * BYTES, first_k + stage * round);

    await_earlier_kernels();
    totals.results.load_inputs();
#pragma unroll 1
    for (int k = first_k, stage = 0; k < (int)p.k;
         k += round, stage = stage + 1 == p.tiling.stages ? 0 : stage + 1) {
        warp.load_activations(k);
        await_copies(p.tiling.stages - 1);
        __syncwarp();
        if (A == OPS_F32 && p.may_round)
            warp.template accumulate<true>(ring + stage * BYTES);
        else
            warp.template accumulate<false>(ring + stage * BYTES);
        __syncwarp();
        weights.load(ring + stage * BYTES, k + p.tiling.stages * round);
    }
    warp.hand_over([&](int output, float sum) { totals.put(output, sum); });
    totals.complete();
}

#define DEFINE(module, name, engine, a, b, rows, columns, depth)                              \
    static_assert(columns == SLAB_COLUMNS && depth == SLAB_BLOCKS * BLOCK_WEIGHTS, "a slab"); \
    KERNEL(BLOCK_THREADS, rows *SIZE<OPS_##a> == 16 ? 3 : 2)                                  \
    name(const __grid_constant__ product_arguments p)                                         \
    {                                                                                         \
        if constexpr (IS_BUILT(OPS_##b))                                                      \
            quantised_gemv<OPS_##a, OPS_##b, rows>(p);                                        \
    }

QUANTISED_KERNELS(DEFINE)
