/* A short course through attention. */
#include "kit/families/attention_case.h"

/* Decoding, a few queries and a prompt, each on enough keys to be cut into parts. */
static struct attention_case stage(ops_dtype dtype, int number)
{
    static const int64_t queries[] = {1, 5, 70};
    struct attention_case c = plain_attention(dtype, number ? 2 : 8, number ? 1 : 2, queries[number],
                                              random_in(260, 300), random_in(0, 1) ? 64 : 128);
    c.flags = OPS_CAUSAL;
    c.sparse_values = random_in(0, 1);
    c.lengths = (struct places){1, {c.sizes.keys - 3}};
    return c;
}

enum { STAGES = 3 };

static void attention(void)
{
    for (int i = 0; i < STAGES * type_count(is_float); i++) {
        const struct attention_case c = stage(type_at(is_float, i / STAGES), i % STAGES);
        check_attention(&c);
    }
}

static void attention_with_options_on_any_view(void)
{
    for (int i = 0; i < 12; i++) {
        struct attention_case c =
            plain_attention(OPS_F32, 3, 1, random_in(1, 20), random_in(1, 70), random_in(1, 40));
        c.sizes.batch = 2;
        c.q = random_storage(false);
        c.k = random_storage(false);
        c.v = random_storage(false);
        c.out = random_storage(false);
        draw_attention_masks(&c);
        draw_attention_scores(&c);
        check_attention(&c);
    }
}

static void reproducible_results(void)
{
    for (int i = 0; i < STAGES; i++) {
        struct attention_case c = stage(type_at(is_mixable, i), i);
        c.out.dtype = OPS_F32;
        c.flags |= OPS_REPRODUCIBLE;
        const struct job job = attention_job(&c);
        check_portable_bits(&job);
    }
}

static const struct named_check checks[] = {
    NAMED_CHECK(attention), NAMED_CHECK(attention_with_options_on_any_view), {0}};

const struct family_kit attention_family = {attention_ops, checks, reproducible_results};
