/* Loads and stores of the first count <= LANES lanes, for instruction sets with no masks that are safe and
 * quick. No byte beyond those lanes is touched, and the other lanes load as 0. */

VECTOR_FN vec v_load_part(const void *from, int count)
{
    real lanes[LANES] = {0};
    memcpy(lanes, from, (size_t)count * sizeof(real));
    return v_load(lanes);
}

VECTOR_FN void v_store_part(void *to, vec x, int count) { memcpy(to, &x, (size_t)count * sizeof(real)); }

#if REAL_BITS == 32
VECTOR_FN vhalves h_load_part(const void *from, int count)
{
    uint16_t lanes[LANES] = {0};
    memcpy(lanes, from, (size_t)count * sizeof(uint16_t));
    return h_load(lanes);
}

VECTOR_FN void h_store_part(void *to, vhalves x, int count)
{
    memcpy(to, &x, (size_t)count * sizeof(uint16_t));
}
#endif
