/* Where a task's rows are, and which keys they see. */
#pragma once

#include "cuda/attention/arguments.h"
#include "cuda/device/storage.cuh"
#include "dispatch/core/band.h"

struct Task {
    const attention_arguments &call;
    int64_t sequence, kv_head, first_row;

    /* These wait for earlier kernels. */
    band seen;
    int64_t first_key, end_key; /* of all that any row sees */
    bool spoiled;               /* by a bad length */

    /* Later queries see more keys, so they go first. */
    DEVICE_FN Task(const attention_arguments &call, int64_t number) : call(call)
    {
        const int64_t tiles = number / call.kv_heads;
        kv_head = number - tiles * call.kv_heads;
        sequence = tiles / call.tiles;
        first_row = (call.tiles - 1 - (tiles - sequence * call.tiles)) * call.tile_rows;
    }

    struct Row {
        int64_t query, head;
        bool exists;
    };

    /* A row past the end stands for the last. */
    DEVICE_FN Row row(int in_tile) const
    {
        const int64_t number = min(first_row + in_tile, call.rows - 1), query = number / call.group;
        return {query, kv_head * call.group + (number - query * call.group), first_row + in_tile < call.rows};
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

    DEVICE_FN int64_t place_or(const entries &places, int64_t otherwise) const
    {
        if (!places.data)
            return otherwise;
        const char *const at = places.data + sequence * places.stride;
        return places.dtype == OPS_I32 ? *(const int32_t *)at : *(const int64_t *)at;
    }

    DEVICE_FN void await_band()
    {
        const int64_t first_query = row(0).query, last_query = row(call.tile_rows - 1).query;
        await_earlier_kernels();
        const int64_t given = place_or(call.lengths, call.keys), start = place_or(call.starts, 0);
        spoiled = given < 0 || given > call.keys;
        const int64_t length = spoiled ? 0 : given;
        seen = band_of(call.queries, length, call.starts.data ? start : length - call.queries, call.causal,
                       call.window);
        first_key = first_seen(seen, first_query);
        end_key = end_of_seen(seen, last_query);
    }

    DEVICE_FN int64_t first_part() const
    {
        return first_key / KEY_PART;
    }

    DEVICE_FN int64_t end_part() const
    {
        return first_key < end_key ? (end_key - 1) / KEY_PART + 1 : first_part();
    }

    template <class real> DEVICE_FN real sink(Row row) const
    {
        const entries &sinks = call.sinks;
        return sinks.data
                   ? widen(load_raw<real>(sinks.data + row.head * sinks.stride, sinks.dtype), sinks.dtype)
                   : -INFINITY;
    }
};
