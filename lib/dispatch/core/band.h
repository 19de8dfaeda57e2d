/* Which keys the queries of one sequence see. Device code includes this too. */
#ifndef OPS_DISPATCH_CORE_BAND_H
#define OPS_DISPATCH_CORE_BAND_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define BAND_FN static __device__ __forceinline__
#else
#define BAND_FN static inline
#endif

/* In the matrix of queries by keys they lie between two diagonals: query i sees the keys from first + i up to
 * end + i, of those from 0 up to length. */
struct band {
    int64_t first, end, length;
};

BAND_FN int64_t clamped(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

/* The sum saturates, since any start and any window are legal. */
BAND_FN int64_t diagonal(int64_t start, int64_t offset, int64_t queries, int64_t length)
{
    const bool overflows = offset > 0 ? start > INT64_MAX - offset : start < INT64_MIN - offset;
    return clamped(overflows ? start < 0 ? INT64_MIN : INT64_MAX : start + offset, -queries, length);
}

/* `start` is the first query's place, and `window` 0 for none. */
BAND_FN struct band band_of(int64_t queries, int64_t length, int64_t start, bool causal, int64_t window)
{
    const struct band band = {
        window ? diagonal(start, 1 - window, queries, length) : -queries,
        causal || window ? diagonal(start, causal ? 1 : window, queries, length) : length, length};
    return band;
}

/* Neither falls as the query rises, and the first is never past the end. */
BAND_FN int64_t first_seen(struct band band, int64_t query)
{
    return clamped(band.first + query, 0, band.length);
}

BAND_FN int64_t end_of_seen(struct band band, int64_t query)
{
    return clamped(band.end + query, 0, band.length);
}

#endif
