/* A recipe for attention on awkward operands, which is run on every target and judged. */
#ifndef OPS_KIT_FAMILIES_ATTENTION_CASE_H
#define OPS_KIT_FAMILIES_ATTENTION_CASE_H

#include "kit/check.h"
#include "kit/families/attention.h"

enum { MOST_SEQUENCES = 4 };

/* One for each sequence, or one for all. */
struct places {
    int count; /* 0 leaves them out */
    int64_t value[MOST_SEQUENCES];
};

struct attention_case {
    struct attention_sizes sizes;
    bool no_batch_axis, shared_cache; /* the latter: k and v have a batch of one */
    struct storage q, k, v, out, bias, sinks;
    unsigned bias_shared; /* bit i: the bias has size 1 on axis i from the end */
    bool bias_masks;      /* much of it is -inf, whole rows included */
    int q_exponent;       /* the scores spread by a third of this power of two */
    bool sparse_values;   /* most are zero, so that the bound is tight enough to miss a single key */
    double scale, soft_cap;
    int64_t window;
    struct places lengths, starts;
    unsigned flags;
};

/* Dense, with one sequence and no options. */
struct attention_case plain_attention(ops_dtype dtype, int64_t heads, int64_t kv_heads, int64_t queries,
                                      int64_t keys, int64_t size);
/* Draws the mask, the lengths and the starts. */
void draw_attention_masks(struct attention_case *c);
/* Draws the scale, the cap, the bias and the sinks. */
void draw_attention_scores(struct attention_case *c);

/* Every key and value that may hold anything is NaN. It names the case for a failure to print. */
struct job attention_job(const struct attention_case *c);
void check_attention(const struct attention_case *c);

#endif
