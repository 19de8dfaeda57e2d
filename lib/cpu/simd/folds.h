/* From a vector to one real, for instruction sets that define upper_lanes. */

VECTOR_FN real v_first(vec x) { return x[0]; }

VECTOR_FN real v_largest(vec x)
{
    UNROLL
    for (int step = 1; step <= __builtin_ctz(LANES); step++)
        x = v_max(x, upper_lanes(x, LANES >> step));
    return x[0];
}

VECTOR_FN real v_fold(vec x)
{
    UNROLL
    for (int step = 1; step <= __builtin_ctz(LANES); step++)
        x += upper_lanes(x, LANES >> step);
    return x[0];
}
