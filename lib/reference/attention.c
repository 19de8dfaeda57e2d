/* Attention by its definition, one query at a time: a pass for the highest score, and one for the weights. */
#include "os/for_size.h"

#include "reference/solvers.h"

struct query {
    const struct attention *attention;
    int64_t sequence, head, number;
    int64_t length, start;
};

static int64_t row_of(const struct operand *operand, const struct query *query, int64_t head, int64_t row)
{
    const int64_t index[OPS_MAX_RANK] = {[ROW] = row, [HEAD] = head, [SEQUENCE] = query->sequence};
    return offset_of(operand, index);
}

static int64_t shared_head(const struct query *query)
{
    return query->head / (query->attention->heads / query->attention->kv_heads);
}

/* The query's place is start + number, which could overflow. */
static bool sees(const struct query *query, int64_t key)
{
    const int64_t moved = key - query->number;
    const uint64_t distance = moved > query->start ? (uint64_t)moved - (uint64_t)query->start
                                                   : (uint64_t)query->start - (uint64_t)moved;
    return !(query->attention->causal && moved > query->start) &&
           (query->attention->window == 0 || distance < (uint64_t)query->attention->window);
}

static double score_of(const struct query *query, int64_t key)
{
    const struct attention *const attention = query->attention;
    const struct operand *const q = &attention->q, *const k = &attention->k, *const bias = &attention->bias;
    const int64_t q_row = row_of(q, query, query->head, query->number),
                  k_row = row_of(k, query, shared_head(query), key);
    struct sum sum = {0, 0};
    for (int i = 0; i < attention->size; i++)
        add_to(&sum, read_at(q, q_row + i * q->stride[COLUMN]) * read_at(k, k_row + i * k->stride[COLUMN]));
    double score = total_of(sum) * attention->scale;
    if (attention->soft_cap != 0)
        score = attention->soft_cap * tanh(score / attention->soft_cap);
    if (bias->data)
        score += read_at(bias, row_of(bias, query, query->head, query->number) + key * bias->stride[COLUMN]);
    return score;
}

static void attend(const struct query *query, struct sum *values, struct sum *weights)
{
    const struct attention *const attention = query->attention;
    const struct operand *const v = &attention->v, *const sinks = &attention->sinks;
    const double sink = sinks->data ? read_at(sinks, query->head * sinks->stride[COLUMN]) : -INFINITY;
    double highest = sink;
    for (int64_t key = 0; key < query->length; key++)
        if (sees(query, key))
            highest = fmax(highest, score_of(query, key));
    const double shift = highest == -INFINITY ? 0 : highest;
    add_to(weights, exp(sink - shift));
    for (int64_t key = 0; key < query->length; key++) {
        if (!sees(query, key))
            continue;
        const double weight = exp(score_of(query, key) - shift);
        const int64_t row = row_of(v, query, shared_head(query), key);
        add_to(weights, weight);
        for (int i = 0; i < attention->value_size; i++)
            add_to(&values[i], weight * read_at(v, row + i * v->stride[COLUMN]));
    }
}

static int64_t place_or(const struct operand *places, int64_t sequence, int64_t otherwise)
{
    return places->data ? opsi_oracle_read_integer(places->dtype,
                                                   element_at(places, sequence * places->stride[COLUMN]))
                        : otherwise;
}

static void solve_query(const void *problem, int64_t number)
{
    const struct attention *const attention = problem;
    const int64_t heads = number / attention->queries;
    struct query query = {
        attention, heads / attention->heads, heads % attention->heads, number % attention->queries, 0, 0};
    struct sum values[MOST_HEAD_SIZE] = {{0, 0}}, weights = {0, 0};
    query.length = place_or(&attention->lengths, query.sequence, attention->keys);
    if (query.length < 0 || query.length > attention->keys) {
        weights.rounded = NAN;
    } else {
        query.start = place_or(&attention->starts, query.sequence, query.length - attention->queries);
        attend(&query, values, &weights);
    }
    const int64_t row = row_of(&attention->out, &query, query.head, query.number);
    const double total = total_of(weights) == 0 ? 1 : total_of(weights);
    for (int i = 0; i < attention->value_size; i++)
        write_at(&attention->out, row + i * attention->out.stride[COLUMN], total_of(values[i]) / total);
}

void opsi_reference_attention(const struct team *team, const struct attention *attention)
{
    solve_each(team,
               (struct each){solve_query, attention,
                             attention->sequences * attention->heads * attention->queries, 0},
               (double)attention->keys * (attention->size + attention->value_size));
}
