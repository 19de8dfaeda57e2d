/* Loads and stores of the first count <= LANES lanes, for instruction sets with no masks that are safe and
 * quick. No byte beyond those lanes is touched, and the other lanes load as 0. */

/* Inlined, each of the many tails would be a ladder of branches. These call nothing, so their callers can
 * keep sums in registers. */
#define PART_FN __attribute__((noinline, unused)) static

VECTOR_FN void copy_lanes(void *to, const void *from, int count, size_t size)
{
    UNROLL
    for (size_t i = 0; i < LANES; i++)
        if (i < (size_t)count)
            memcpy((char *)to + i * size, (const char *)from + i * size, size);
}

PART_FN vec v_load_part(const void *from, int count)
{
    vec x = {0};
    copy_lanes(&x, from, count, sizeof(real));
    return x;
}

PART_FN void v_store_part(void *to, vec x, int count) { copy_lanes(to, &x, count, sizeof(real)); }

#if REAL_BITS == 32
PART_FN vhalves h_load_part(const void *from, int count)
{
    vhalves x = {0};
    copy_lanes(&x, from, count, sizeof(uint16_t));
    return x;
}

PART_FN void h_store_part(void *to, vhalves x, int count) { copy_lanes(to, &x, count, sizeof(uint16_t)); }
#endif
