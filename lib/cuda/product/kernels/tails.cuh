/* The rope and the scatter of one output of a product. */
#pragma once

#include "cuda/product/arguments.h"
#include "cuda/rows/kernels/access.cuh"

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
