/* The end of a bundle: the rope and the scatter of an output, and the meeting of a pair of outputs. */
#pragma once

#include "cuda/product/kernels/epilogue.cuh"
#include "cuda/rows/kernels/access.cuh"

DEVICE_FN int branch_of_block(const bundle_arguments &p)
{
    int branch = 0;
    UNROLL
    for (int i = 1; i < BUNDLE_BRANCHES; i++)
        branch += blockIdx.x >= p.first_block[i];
    return branch;
}

class Tails
{
    char *turned, *scattered; /* NULL where nothing is to be stored */
    int turned_type, scattered_type;
    float cosine, sine;

    struct Place {
        char *out;
        uint32_t in_head;
        int64_t index;
        bool is_good;
    };

    DEVICE_FN static Place place_in(const tail_arguments &tail, int row, uint32_t column)
    {
        uint32_t head = column;
        const uint32_t in_head = take_remainder(head, tail.head_size);
        const auto head_in = [&](const tail_arguments::by_head &v) {
            return v.data + row * v.stride[ROW] + head * v.stride[HEAD];
        };
        const char *const at = head_in(tail.index);
        const int64_t index = tail.index.dtype == OPS_I32 ? *(const int32_t *)at : *(const int64_t *)at;
        return {head_in(tail.out) + in_head * tail.out.stride[COLUMN], in_head, index,
                (uint64_t)index < (uint64_t)tail.limit};
    }

  public:
    /* Reads the indices and the tables. `is_second` is of its pair. */
    DEVICE_FN static Tails of(const branch_arguments &p, int row, int column, bool is_second)
    {
        Tails tails = {};
        tails.turned_type = p.rope.out.dtype, tails.scattered_type = p.scatter.out.dtype;
        if (p.scatter.out.data) {
            const Place place = place_in(p.scatter, row, column);
            tails.scattered = place.is_good ? place.out + place.index * p.table_step : nullptr;
        }
        if (p.rope.out.data) {
            const Place place = place_in(p.rope, row, column);
            const int pair =
                p.distance.value == 1 ? place.in_head / 2 : place.in_head - is_second * p.distance.value;
            const auto entry = [&](const plane &table) {
                return load<float>(table.data + place.index * table.stride[ROW] + pair * table.stride[COLUMN],
                                   table.dtype);
            };
            tails.turned = place.out;
            tails.cosine = NAN;
            if (place.is_good)
                tails.cosine = entry(p.cosines), tails.sine = is_second ? entry(p.sines) : -entry(p.sines);
        }
        return tails;
    }

    /* `other` is the rest of its pair. Both are as the product stored them. */
    DEVICE_FN void run(float x, float other) const
    {
        if (turned) {
            x = fmaf(x, cosine, other * sine);
            store(turned, turned_type, x);
            x = as_stored(x, turned_type);
        }
        if (scattered)
            store(scattered, scattered_type, x);
    }
};

/* Takes sums to their outputs, and through their tails. The threads of a pair are DISTANCE lanes apart, and
 * all of LANES call this. If the second is fed by the first, it takes a turn after it. */
template <int DISTANCE, uint32_t LANES, int N, class Results>
DEVICE_FN void complete_pairs(Results &results, float (&x)[N], const Tails (&tails)[N], int out_type,
                              bool is_fed)
{
    float stored[N], other[N];
#pragma unroll 1
    for (int turn = 0; turn <= is_fed; turn++) {
        if (turn == 1)
            results.take_extra(other);
        if (turn == (is_fed && (threadIdx.x & DISTANCE)) && results.any())
            results.template complete<QUICK>(x);
        __syncwarp(LANES); /* the second may store over the first */
        UNROLL
        for (int i = 0; i < N; i++)
            other[i] = __shfl_xor_sync(LANES, stored[i] = as_stored(x[i], out_type), DISTANCE);
    }
    UNROLL
    for (int i = 0; i < N; i++)
        tails[i].run(stored[i], other[i]);
}
