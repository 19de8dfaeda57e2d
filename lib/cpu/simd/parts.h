/* Loads and stores of the first count <= LANES lanes, for instruction sets with no masks that are safe and
 * quick. No byte beyond those lanes is touched, and the other lanes load as 0. */

/* Inlined, a copy of unknown length is a ladder of branches at each of the many tails. */
__attribute__((noinline)) static void copy_part(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
}

VECTOR_FN vec v_load_part(const void *from, int count)
{
    real lanes[LANES] = {0};
    copy_part(lanes, from, (size_t)count * sizeof(real));
    return v_load(lanes);
}

VECTOR_FN void v_store_part(void *to, vec x, int count) { copy_part(to, &x, (size_t)count * sizeof(real)); }

#if REAL_BITS == 32
VECTOR_FN vhalves h_load_part(const void *from, int count)
{
    uint16_t lanes[LANES] = {0};
    copy_part(lanes, from, (size_t)count * sizeof(uint16_t));
    return h_load(lanes);
}

VECTOR_FN void h_store_part(void *to, vhalves x, int count)
{
    copy_part(to, &x, (size_t)count * sizeof(uint16_t));
}
#endif
