/* A product or a bundle of up to four rows, on quantised weights of any format, under OPS_FAST_MATH.
 *
 * A multiprocessor has one block, which quantises all of a, or makes its norm. The block has many pairs of
 * columns, and cuts them into items: a segment of four units, in each of eight columns. Its warps take those
 * in turn, each through a ring in shared memory that it fills while earlier kernels still run. A lane takes a
 * unit to its registers, so that the ring can be filled again before the arithmetic starts. */
#include "cuda/device/catalog.h"
#include "cuda/product/kernels/norm.cuh"
#include "cuda/product/kernels/tails.cuh"
#include "cuda/product/kernels/unit.cuh"

/* The block's share of the outputs, by place: the two of a pair have neighbouring places. */
struct Columns {
    const branch_arguments &own;
    const int first_pair, pairs;

    DEVICE_FN Columns(const bundle_arguments &p, int branch)
        : own(p.branch[branch]), first_pair((blockIdx.x - p.first_block[branch]) * p.dealing.pairs),
          pairs(within(first_pair, own.feeds_next ? own.product.n : (own.product.n + 1) / 2, p.dealing.pairs))
    {
    }

    DEVICE_FN const branch_arguments &branch(unsigned place) const
    {
        return (&own)[own.feeds_next && place % 2];
    }

    DEVICE_FN int column(unsigned place) const
    {
        const int pair = first_pair + place / 2;
        uint32_t quotient = pair;
        return own.feeds_next
                   ? pair
                   : 2 * pair - take_remainder(quotient, own.distance) + place % 2 * own.distance.value;
    }

    DEVICE_FN bool has(int place) const
    {
        return place < 2 * pairs && column(place) < (int)own.product.n;
    }

    DEVICE_FN Line line(unsigned place) const
    {
        return {branch(place).segments, branch(place).product.b.data,
                column(place) * own.product.b.stride[NEXT_LINE]};
    }
};

template <int ROWS> class Block
{
    static constexpr int PER_LANE = QUANTISED_PER_LANE;
    using RowNorm = Norm<PER_LANE, NORM_UNITS>;
    using Results = Outputs<float, ROWS, 1, gemv_arguments>;
    const bundle_arguments &p;
    const dealing &deal = p.dealing;
    const Columns columns{p, branch_of_block(p)};
    const gemv_arguments &first = p.branch[0].product; /* which has the same a as any */
    const int m = ROWS == 1 ? 1 : first.m, k = first.k, warps = blockDim.x / WARP;
    const int items = (2U * columns.pairs + ITEM_COLUMNS - 1) / ITEM_COLUMNS * deal.segments.value;
    const CopyTarget target{};
    /* The first warps get the fewest, as they have the outputs to prepare. */
    const int first_item = warps - 1 - warp_index();

    /* Rows past the last are the last again. */
    DEVICE_FN QuantisedUnit &activations(int row, int unit) const
    {
        return ((QuantisedUnit *)shared_at(min(row, m - 1) * deal.row_bytes))[unit];
    }

    DEVICE_FN uint32_t slot(int stage, int column) const
    {
        return deal.rings +
               ((stage * warps + warp_index()) * ITEM_COLUMNS + column) * columns.own.segments.slot;
    }

    DEVICE_FN float &partial(int item, int row, int column) const
    {
        return ((float *)shared_at(deal.sums))[(item * ROWS + row) * ITEM_COLUMNS + column];
    }

    template <int UNIT_BYTES> DEVICE_FN void fetch(int item, int stage) const
    {
        constexpr int LANES = WARP / ITEM_COLUMNS;
        uint32_t tile = item;
        const unsigned segment = take_remainder(tile, deal.segments), column = lane_index() / LANES;
        const unsigned place = tile * ITEM_COLUMNS + column;
        if (columns.has(place))
            columns.line(place).template copy<LANES, ITEM_UNITS * UNIT_BYTES>(target.at(slot(stage, column)),
                                                                              segment);
        close_copy_group();
    }

    template <class Unit> DEVICE_FN void multiply_items() const
    {
        const unsigned column = lane_index() % ITEM_COLUMNS, own_unit = lane_index() / ITEM_COLUMNS;
        const bool in_chunks =
            Unit::BYTES % CHUNK == 0 && columns.own.product.b.stride[NEXT_LINE] % CHUNK == 0;
#pragma unroll 1
        for (int item = first_item, stage = 0; item < items; item += warps) {
            uint32_t tile = item;
            const int segment = take_remainder(tile, deal.segments), unit = segment * ITEM_UNITS + own_unit;
            const uint32_t start = slot(stage, column) + own_unit * Unit::BYTES;
            Unit weights;
            await_copies(deal.stages - 1);
            __syncwarp();
            if (in_chunks)
                weights.load_chunks(start);
            else
                weights.load_shifted(start + columns.line(tile * ITEM_COLUMNS + column).lead(segment));
            __syncwarp();
            fetch<Unit::BYTES>(item + deal.stages * warps, stage);

            float sum[ROWS] = {};
            weights.multiply(
                sum, [&](int row) -> auto & { return activations(row, unit); },
                k / GROUP - unit * UNIT_GROUPS);
            UNROLL
            for (int row = 0; row < ROWS; row++) {
                UNROLL
                for (int distance = ITEM_COLUMNS; distance < WARP; distance *= 2)
                    sum[row] += __shfl_xor_sync(~0U, sum[row], distance);
                if (own_unit == 0)
                    partial(item, row, column) = sum[row];
            }
            stage = stage + 1 == deal.stages ? 0 : stage + 1;
        }
    }

    template <int A> DEVICE_FN void quantise_rows() const
    {
        constexpr int LOADS = 8; /* in flight at once */
#pragma unroll 1
        for (int start = warp_index(); start * UNIT < k; start += LOADS / ROWS * warps) {
            Pack<A, PER_LANE> raw[LOADS] = {};
            const auto each = [&](auto visit) {
                UNROLL
                for (int i = 0; i < LOADS; i++) {
                    const int unit = start + i / ROWS * warps;
                    if (i % ROWS < m && unit * UNIT < k)
                        visit(raw[i], i % ROWS, unit);
                }
            };
            each([&](auto &to, int row, int unit) {
                const unsigned at = unit * UNIT + lane_index() * PER_LANE;
                if (at < k)
                    to = ((const Pack<A, PER_LANE> *)(first.a.data +
                                                      row * first.a.stride[NEXT_LINE]))[at / PER_LANE];
            });
            each([&](const auto &from, int row, int unit) {
                float x[PER_LANE];
                UNROLL
                for (int i = 0; i < PER_LANE; i++)
                    x[i] = from[i];
                quantise(activations(row, unit), x);
            });
        }
    }

    DEVICE_FN void quantise_norm(RowNorm &norm) const
    {
        float normed[NORM_UNITS][PER_LANE] = {};
        norm.load_row();
        norm.make([&](int i, int at, const float(&x)[PER_LANE]) {
            if (blockIdx.x == 0)
                store_group(first.a.data, at, first.a.dtype, x);
            UNROLL
            for (int j = 0; j < PER_LANE; j++)
                normed[i][j] = as_stored(x[j], first.a.dtype);
        });
        UNROLL
        for (int i = 0, unit = warp_index(); i < NORM_UNITS; i++, unit += warps) {
            if (unit * UNIT < k)
                quantise(activations(0, unit), normed[i]);
        }
    }

    /* A thread ends the place of its own number. */
    DEVICE_FN int rows_to_end() const
    {
        return columns.has(threadIdx.x) ? m : 0;
    }

    DEVICE_FN void find_tails(Tails (&tails)[ROWS], enum tails when) const
    {
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            if (columns.own.tails == when && i < rows_to_end())
                tails[i] = Tails::of(columns.own, i, columns.column(threadIdx.x), threadIdx.x % 2);
        }
    }

    DEVICE_FN void complete(Results &results, Tails (&tails)[ROWS]) const
    {
        const int segments = deal.segments.value;
        find_tails(tails, LATE_TAILS);
        __syncthreads();
        if (warp_index() * WARP >= 2 * columns.pairs)
            return;
        float x[ROWS] = {};
        for (int segment = 0; segment < segments && results.any(); segment++) {
            UNROLL
            for (int i = 0; i < ROWS; i++)
                x[i] +=
                    partial(threadIdx.x / ITEM_COLUMNS * segments + segment, i, threadIdx.x % ITEM_COLUMNS);
        }
        complete_pairs<1, ~0U>(results, x, tails, columns.own.product.out.dtype, columns.own.feeds_next);
    }

  public:
    DEVICE_FN explicit Block(const bundle_arguments &p) : p(p)
    {
    }

    DEVICE_FN void run() const
    {
        release_next_kernel();
        const bool norms = ROWS == 1 && p.norm.x.data;
        RowNorm norm(p.norm, threadIdx.x * PER_LANE, warps * UNIT, k);
        Results results(columns.branch(threadIdx.x).product, 0, 0, columns.column(threadIdx.x),
                        rows_to_end());
        Tails tails[ROWS] = {};
        if (!p.early)
            await_earlier_kernels();
#pragma unroll 1
        for (int stage = 0; stage < deal.stages; stage++)
            fetch<UNIT_GROUPS * MOST_GROUP_BYTES>(first_item + stage * warps, stage);
        find_tails(tails, EARLY_TAILS);
        if (norms) {
            norm.load_gamma();
            await_earlier_kernels();
            quantise_norm(norm);
        } else {
            await_earlier_kernels();
            if (first.a.dtype == OPS_BF16)
                quantise_rows<OPS_BF16>();
            else if (first.a.dtype == OPS_F16)
                quantise_rows<OPS_F16>();
            else
                quantise_rows<OPS_F32>();
        }
        results.load_inputs();
        __syncthreads();
        with_format(columns.own.product.b.dtype,
                    [&](auto format) { multiply_items<Unit<decltype(format)>>(); });
        complete(results, tails);
    }
};

#define DEFINE(module, name, engine, a, b, rows, columns, depth)                 \
    KERNEL(MAX_GEMV_THREADS, 1) name(const __grid_constant__ bundle_arguments p) \
    {                                                                            \
        Block<rows>(p).run();                                                    \
    }

INTEGER_KERNELS(DEFINE)
