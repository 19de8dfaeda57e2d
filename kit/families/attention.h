/* What cases need to know of attention. */
#ifndef OPS_KIT_FAMILIES_ATTENTION_H
#define OPS_KIT_FAMILIES_ATTENTION_H

#include "dispatch/core/band.h"
#include "kit/work.h"

/* Its inputs. All but the first three may be absent. */
enum { QUERIES, KEYS, VALUES, SCORE_BIAS, SINKS, LENGTHS, STARTS, ATTENTION_INPUTS };

struct attention_sizes {
    int64_t batch, heads, kv_heads, queries, keys, size, value_size;
};

struct attention_sizes attention_sizes_of(const struct job *job);
/* The keys that a sequence's queries see. */
struct band attention_band(const struct job *job, int64_t sequence);
/* The values along an array's last axis. The array broadcasts to [batch, heads, rows, any]. */
const double *head_row(const struct array *array, int64_t sequence, int64_t head, int64_t row);

/* As many multiply-adds as the oracle does in about a hundredth of a second. */
enum { ORACLE_BUDGET = 1000000 };

/* As if every key were seen. */
static inline int64_t attention_cost(struct attention_sizes s)
{
    return s.batch * s.heads * s.queries * s.keys * (s.size + s.value_size);
}

extern const struct op attention_ops[];

#endif
