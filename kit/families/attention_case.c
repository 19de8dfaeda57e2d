/* Turns a recipe for attention into a job. */
#include "kit/families/attention_case.h"

#include <math.h>

struct attention_case plain_attention(ops_dtype dtype, int64_t heads, int64_t kv_heads, int64_t queries,
                                      int64_t keys, int64_t size)
{
    const struct storage dense = {dtype, DENSE};
    return (struct attention_case){{1, heads, kv_heads, queries, keys, size, size},
                                   .q = dense,
                                   .k = dense,
                                   .v = dense,
                                   .out = dense,
                                   .q_exponent = 2};
}

static struct places random_places(int64_t batch, int64_t low, int64_t high)
{
    struct places places = {random_in(0, 3) ? (int)batch : 1, {0}};
    for (int i = 0; i < places.count; i++)
        places.value[i] = random_in(0, 7) ? random_in(low, high) : random_in(0, 1) ? low : high;
    return places;
}

void draw_attention_masks(struct attention_case *c)
{
    const struct attention_sizes s = c->sizes;
    c->flags |= random_in(0, 2) ? OPS_CAUSAL : 0;
    if (random_in(0, 2) == 0)
        c->window = random_in(1, random_in(0, 1) ? 40 : s.keys + 2);
    if (random_in(0, 1))
        c->lengths = random_places(s.batch, random_in(0, 2) ? s.keys / 2 : 0, s.keys);
    if (random_in(0, 2) == 0)
        c->starts = random_places(s.batch, -s.queries - 2, s.keys + 2);
}

void draw_attention_scores(struct attention_case *c)
{
    static const int exponents[] = {0, 2, 2, 3, 4, 7};
    static const double scales[] = {0, 0, 0, 0, 0.1, -0.07, 1}, caps[] = {0, 0, 0, 0, 0.7, 5, 50};
    const bool is_f64 = c->q.dtype == OPS_F64;
    c->q_exponent = RANDOM_OF(exponents);
    c->scale = RANDOM_OF(scales);
    c->soft_cap = RANDOM_OF(caps);
    if (random_in(0, 2) == 0) {
        c->bias = random_storage(is_f64);
        c->bias_shared = (unsigned)random_in(0, 7) << 1 | (random_in(0, 7) == 0);
        c->bias_masks = random_in(0, 1);
    }
    if (random_in(0, 3) == 0)
        c->sinks = random_storage(is_f64);
}

static struct array *heads_array(const struct attention_case *c, struct storage storage, struct shape shape,
                                 enum fill fill)
{
    const struct shape unbatched = SHAPE(shape.size[1], shape.size[2], shape.size[3]);
    return array_new(storage.dtype, c->no_batch_axis ? unbatched : shape, storage.arrangement, fill);
}

/* A row is masked wholly, from its start, up to its end or here and there. */
static void mask_rows(struct array *bias)
{
    const int64_t length = array_size(bias, 0);
    for (double *row = bias->values; row < bias->values + bias->count; row += length) {
        const int64_t kind = random_in(0, 7), edge = random_in(0, length);
        for (int64_t i = 0; i < length; i++)
            if (kind == 0 || (kind <= 3 ? i < edge : kind == 4 ? i >= edge : random_in(0, 2) == 0))
                row[i] = -INFINITY;
    }
    array_assign(bias, bias->values);
}

static struct array *bias_array(const struct attention_case *c)
{
    const int64_t whole[] = {c->sizes.keys, c->sizes.queries, c->sizes.heads, c->sizes.batch};
    struct shape shape = {0};
    for (int axis = COUNT(whole) - 1; axis >= 0; axis--) {
        const bool shared = c->bias_shared >> axis & 1;
        if (!shared || shape.rank > 0 || axis == 0)
            shape.size[shape.rank++] = shared ? 1 : whole[axis];
    }
    struct array *const bias = array_new(c->bias.dtype, shape, c->bias.arrangement, REALS);
    array_scale(bias, 2);
    if (c->bias_masks)
        mask_rows(bias);
    return bias;
}

static struct array *sinks_array(const struct attention_case *c)
{
    struct array *const sinks =
        array_new(c->sinks.dtype, SHAPE(random_in(0, 5) ? c->sizes.heads : 1), c->sinks.arrangement, REALS);
    for (int64_t i = 0; i < sinks->count; i++)
        sinks->values[i] = random_in(0, 9) ? 8 * sinks->values[i] : random_in(0, 1) ? -INFINITY : 120;
    array_assign(sinks, sinks->values);
    return sinks;
}

static struct array *places_array(const struct places *places)
{
    if (places->count == 0)
        return NULL;
    bool fits = true;
    for (int i = 0; i < places->count; i++)
        fits &= places->value[i] >= INT32_MIN && places->value[i] <= INT32_MAX;
    const ops_dtype dtype = fits && random_in(0, 1) ? OPS_I32 : OPS_I64;
    struct array *const array =
        array_of_integers(dtype, SHAPE(places->count), random_arrangement(), places->value);
    array->view.flags |= places->value[0] % 2 ? OPS_CONSTANT : 0; /* which a GPU reads at another time */
    return array;
}

/* Outside the length, before every window, or after the last causal query. */
static bool may_hold_anything(const struct job *job, int64_t sequence, int64_t key)
{
    const struct band band = attention_band(job, sequence);
    const int64_t last_query = array_size(job->out, 1) - 1;
    return key < first_seen(band, 0) ||
           key >= (job->work.flags & OPS_CAUSAL ? end_of_seen(band, last_query) : band.length);
}

static void fill_cache(const struct attention_case *c, const struct job *job, int input)
{
    enum { SPARSENESS = 64 };
    const struct attention_sizes s = c->sizes;
    const int64_t size = input == KEYS ? s.size : s.value_size;
    struct array *const cache = job->in[input];
    for (int64_t row = 0; row * size < cache->count; row++) {
        const int64_t own = row / s.keys / s.kv_heads;
        bool unused = true;
        for (int64_t sequence = 0; sequence < s.batch; sequence++)
            unused &= (sequence != own && !c->shared_cache) || may_hold_anything(job, sequence, row % s.keys);
        for (int64_t i = 0; i < size; i++) {
            const bool zero = input == VALUES && c->sparse_values && (row + i) % SPARSENESS != 0;
            cache->values[row * size + i] = unused ? NAN : zero ? 0 : random_real();
        }
    }
    array_assign(cache, cache->values);
}

static const char *name_or_none(struct storage storage)
{
    return storage.dtype ? dtype_name(storage.dtype) : "none";
}

static void describe(const struct attention_case *c)
{
    const struct attention_sizes s = c->sizes;
    describe_case("batch %lld, heads %lld on %lld, %lld queries, %lld keys, sizes %lld and %lld; q k v out "
                  "%s %s %s %s, "
                  "arranged %d %d %d %d; flags %u, window %lld, %d lengths (%lld...), %d starts (%lld...), "
                  "scale %g, cap %g, "
                  "bias %s (shared %u, masks %d), sinks %s, exponent %d, shared cache %d",
                  (long long)s.batch, (long long)s.heads, (long long)s.kv_heads, (long long)s.queries,
                  (long long)s.keys, (long long)s.size, (long long)s.value_size, dtype_name(c->q.dtype),
                  dtype_name(c->k.dtype), dtype_name(c->v.dtype), dtype_name(c->out.dtype), c->q.arrangement,
                  c->k.arrangement, c->v.arrangement, c->out.arrangement, c->flags, (long long)c->window,
                  c->lengths.count, (long long)c->lengths.value[0], c->starts.count,
                  (long long)c->starts.value[0], c->scale, c->soft_cap, name_or_none(c->bias), c->bias_shared,
                  c->bias_masks, name_or_none(c->sinks), c->q_exponent, c->shared_cache);
}

struct job attention_job(const struct attention_case *c)
{
    const struct attention_sizes s = c->sizes;
    const int64_t caches = c->shared_cache ? 1 : s.batch;
    describe(c);
    struct job job = {.work = {attention_ops, .flags = c->flags, .scale = c->scale, .soft_cap = c->soft_cap,
                               .window = c->window},
                      .large = attention_cost(s) > ORACLE_BUDGET};
    job.out = heads_array(c, c->out, SHAPE(s.batch, s.heads, s.queries, s.value_size), NANS);
    job.in[QUERIES] = heads_array(c, c->q, SHAPE(s.batch, s.heads, s.queries, s.size), REALS);
    array_scale(job.in[QUERIES], c->q_exponent);
    job.in[KEYS] = heads_array(c, c->k, SHAPE(caches, s.kv_heads, s.keys, s.size), NANS);
    job.in[VALUES] = heads_array(c, c->v, SHAPE(caches, s.kv_heads, s.keys, s.value_size), NANS);
    job.in[SCORE_BIAS] = c->bias.dtype ? bias_array(c) : NULL;
    job.in[SINKS] = c->sinks.dtype ? sinks_array(c) : NULL;
    job.in[LENGTHS] = places_array(&c->lengths);
    job.in[STARTS] = places_array(&c->starts);
    fill_cache(c, &job, KEYS);
    fill_cache(c, &job, VALUES);
    return job;
}

void check_attention(const struct attention_case *c)
{
    if (!affordable(attention_cost(c->sizes)) || !sampled())
        return;
    const struct job job = attention_job(c);
    check_job(&job, NULL);
}
