/* One row of a against a dense b of a few columns. b is read as one array, and a is spread to match it.
 *
 * Parameters: a vocabulary for f32, with vectors; and elements/shuffle.h. */

VECTOR_FN float dot_of_arrays(const float *a, const float *b, ptrdiff_t k)
{
    vec sum = v_set(0);
    ptrdiff_t at = 0;
    for (; at + LANES <= k; at += LANES)
        sum = v_fma(v_load(a + at), v_load(b + at), sum);
    if (at < k)
        sum = v_fma(v_load_part(a + at, (int)(k - at)), v_load_part(b + at, (int)(k - at)), sum);
    return v_fold(sum);
}

/* LANES rows of b are n vectors, and the i-th of those always has the same columns in its lanes. */
static void thin(float *sums, const float *a, const float *b, ptrdiff_t k, int n)
{
    enum { THIN_RUN = 16 * LANES }; /* short, so that the processor overlaps the chains */
    v_store(sums, v_set(0));
    if (n == 1) {
        *sums = dot_of_arrays(a, b, k);
        return;
    }
    const ptrdiff_t whole = k - k % LANES;
    vec total[MOST_THIN_COLUMNS];
    for (int i = 0; i < n; i++)
        total[i] = v_set(0);
    for (ptrdiff_t run = 0; run < whole; run += THIN_RUN)
        for (int i = 0; i < n; i++) {
            const vints row = divided(lane_numbers() + i * LANES, n);
            vec sum = v_set(0);
            for (ptrdiff_t at = run; at < least(whole, run + THIN_RUN); at += LANES)
                sum = v_fma(v_permute(v_load(a + at), row), v_load(b + at * n + (ptrdiff_t)i * LANES), sum);
            total[i] += sum;
        }
    for (int j = 0; j < n; j++) {
        for (int place = j; place < n * LANES; place += n)
            sums[j] += ((const float *)total)[place];
        for (ptrdiff_t at = whole; at < k; at++)
            sums[j] += a[at] * b[at * n + j];
    }
}
