/* The floor's loops for one width of vector. The includer defines VECTOR_BYTES, TARGET and NAMED(name). */
typedef float NAMED(vector) __attribute__((vector_size(VECTOR_BYTES)));
static _Thread_local volatile NAMED(vector) NAMED(sink);

/* One stream does not keep enough misses in flight. */
TARGET static void NAMED(read)(const void *memory, size_t bytes)
{
    const NAMED(vector) *const from = memory;
    const size_t length = bytes / VECTOR_BYTES / STREAMS;
    NAMED(vector) sum[STREAMS] = {{0}};
    for (size_t i = 0; i < length; i++) {
#pragma GCC unroll 16
        for (size_t s = 0; s < STREAMS; s++) {
            __builtin_prefetch((const char *)&from[s * length + i] + PREFETCH_BYTES);
            sum[s] += from[s * length + i];
        }
    }
#pragma GCC unroll 16
    for (int s = 0; s < STREAMS; s++)
        NAMED(sink) = sum[s];
}

TARGET static void NAMED(peak)(uint64_t multiply_adds, float seed)
{
    const NAMED(vector) factor = (NAMED(vector)){0} + 0.5F, term = factor + seed;
    NAMED(vector) sum[CHAINS];
#pragma GCC unroll 16
    for (int c = 0; c < CHAINS; c++)
        sum[c] = term + (float)c;
    for (uint64_t done = 0; done < multiply_adds; done += CHAINS * (VECTOR_BYTES / sizeof(float))) {
#pragma GCC unroll 16
        for (int c = 0; c < CHAINS; c++)
            sum[c] = sum[c] * factor + term;
    }
#pragma GCC unroll 16
    for (int c = 0; c < CHAINS; c++)
        NAMED(sink) = sum[c];
}

#undef VECTOR_BYTES
#undef TARGET
#undef NAMED
