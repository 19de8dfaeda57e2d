/* Where a task's rows are, and which keys they see. */
#pragma once

#include "cuda/attention/arguments.h"
#include "cuda/attention/kernels/softmax.cuh"
#include "cuda/device/storage.cuh"
#include "dispatch/core/band.h"

struct Task {
    const attention_arguments &call;
    int64_t sequence, kv_head, first_query;
    uint32_t first_member; /* of the group, that the first row is */
    int rows;

    /* These may wait for earlier kernels. */
    band seen;
    int64_t first_key, end_key; /* of all that any row sees */
    bool spoiled;               /* by a bad length */

    /* Later queries see more keys, so they go first. */
    DEVICE_FN Task(const attention_arguments &call, int64_t number) : call(call)
    {
        const int64_t tiles = number / call.kv_heads;
        kv_head = number - tiles * call.kv_heads;
        sequence = tiles / call.tiles;
        const int64_t first_row = (call.tiles - 1 - (tiles - sequence * call.tiles)) * call.tile_rows;
        first_query = first_row / call.group.value;
        first_member = (uint32_t)(first_row - first_query * call.group.value);
        rows = within(first_row, call.rows, call.tile_rows);
    }

    struct Row {
        int64_t query, head;
        bool exists;
    };

    /* A row past the end stands for the last. */
    DEVICE_FN Row row(int in_tile) const
    {
        uint32_t later = first_member + min(in_tile, rows - 1);
        const uint32_t member = take_remainder(later, call.group);
        return {first_query + later, kv_head * call.group.value + member, in_tile < rows};
    }

    DEVICE_FN char *start_of(const heads &tensor, Row row) const
    {
        return tensor.data + sequence * tensor.stride[SEQUENCE] + row.head * tensor.stride[HEAD] +
               row.query * tensor.stride[ROW];
    }

    /* Of k or v. */
    DEVICE_FN const char *key_zero(const heads &tensor) const
    {
        return start_of(tensor, {0, kv_head, true});
    }

    DEVICE_FN float *slot(int in_tile, int64_t number) const
    {
        return call.partials + (((int64_t)blockIdx.x * call.tile_rows + in_tile) * call.slots + number) *
                                   (call.value_size + 2);
    }

    /* A launch's arguments start out of cache, and before the wait a miss is free. */
    DEVICE_FN void fetch_arguments() const
    {
        constexpr int LINE = 64;
        uint32_t all = 0;
        UNROLL
        for (int word = 0; word < sizeof call / 4; word += LINE / 4)
            all ^= ((const uint32_t *)&call)[word];
        pinned(all ^ ((const uint32_t *)&call)[sizeof call / 4 - 1]);
    }

    DEVICE_FN int64_t place_or(const entries &places, int64_t otherwise) const
    {
        if (!places.data)
            return otherwise;
        const char *const at = places.data + sequence * places.stride;
        return places.dtype == OPS_I32 ? *(const int32_t *)at : *(const int64_t *)at;
    }

    DEVICE_FN void set_band(int64_t given, int64_t start)
    {
        spoiled = given < 0 || given > call.keys;
        const int64_t length = spoiled ? 0 : given;
        seen = band_of(call.queries, length, call.starts.data ? start : length - call.queries, call.causal,
                       call.window);
        first_key = first_seen(seen, first_query);
        end_key = end_of_seen(seen, row(rows - 1).query);
    }

    DEVICE_FN void read_band()
    {
        set_band(place_or(call.lengths, call.keys), place_or(call.starts, 0));
    }

    /* The whole block calls this before the wait. The band is then known if call.early_band. */
    DEVICE_FN void prepare_band()
    {
        fetch_arguments();
        if (call.early_band)
            read_band();
    }

    DEVICE_FN void await_prepared_band()
    {
        await_earlier_kernels();
        if (!call.early_band)
            read_band();
    }

    DEVICE_FN void await_band()
    {
        prepare_band();
        await_prepared_band();
    }

    DEVICE_FN int64_t first_part() const
    {
        return first_key / KEY_PART;
    }

    DEVICE_FN int64_t end_part() const
    {
        return first_key < end_key ? (end_key - 1) / KEY_PART + 1 : first_part();
    }

    /* `biases` is the start of a row's. */
    template <class real> DEVICE_FN static real bias_at(const heads &bias, const char *biases, int64_t key)
    {
        return widen(load_raw<real>(biases + key * bias.stride[COLUMN], bias.dtype), bias.dtype);
    }

    template <class real> DEVICE_FN real sink(Row row) const
    {
        const entries &sinks = call.sinks;
        return sinks.data
                   ? widen(load_raw<real>(sinks.data + row.head * sinks.stride, sinks.dtype), sinks.dtype)
                   : -INFINITY;
    }

    /* For the kernels on tensor cores. Returns what the row's totals are scaled by on their way to `out`. If
     * that is a slot, one of the row's lanes leaves the softmax there. */
    DEVICE_FN float end_row(Softmax<float> softmax, Row row, char *out, bool is_that_lane) const
    {
        if (call.partials) {
            if (is_that_lane)
                *(float2 *)((float *)out + call.value_size) = {softmax.highest, softmax.weight};
            return 1;
        }
        const float beside_sink =
            call.sinks.data ? softmax.take(Softmax<float>::of_sink(sink<float>(row))).of_total : 1;
        return beside_sink * softmax.reciprocal(spoiled);
    }
};
