/* What the oracle's solvers share: operands by the index of an element, and a sum that loses nothing. */
#ifndef OPS_REFERENCE_SOLVERS_H
#define OPS_REFERENCE_SOLVERS_H

#include "cpu/runtime/host.h"
#include "reference/oracle.h"

#include <math.h>

/* A thread's least share, in multiply-adds. */
enum { LEAST_SHARE = 4096 };

/* Unsigned, since an empty operand may have any strides. */
static inline int64_t offset_of(const struct operand *operand, const int64_t index[OPS_MAX_RANK])
{
    uint64_t offset = 0;
    for (int axis = 0; axis < OPS_MAX_RANK; axis++)
        offset += (uint64_t)index[axis] * (uint64_t)operand->stride[axis];
    return (int64_t)offset;
}

/* Sets the axes from `first` up to `end` to the place that has this number. */
static inline void count_out(int64_t index[OPS_MAX_RANK], const int64_t *shape, int first, int end,
                             int64_t number)
{
    for (int axis = first; axis < end; number /= shape[axis++])
        index[axis] = number % shape[axis];
}

static inline char *element_at(const struct operand *operand, int64_t offset)
{
    return operand->data + bytes_of(operand->dtype, offset);
}

static inline double read_at(const struct operand *operand, int64_t offset)
{
    const int32_t dtype = operand->dtype;
    if (!has_blocks(dtype))
        return opsi_oracle_read(dtype, element_at(operand, offset));
    const int i = (int)(offset & (type_of(dtype)->block_length - 1));
    return opsi_oracle_read_block(dtype, (const unsigned char *)element_at(operand, offset - i), i);
}

static inline void write_at(const struct operand *operand, int64_t offset, double value)
{
    opsi_oracle_write(operand->dtype, element_at(operand, offset), value);
}

/* Outside f64, an integer is defined to become an f32 first. */
static inline double read_real(const struct operand *operand, int64_t offset, bool is_f64)
{
    if (is_integer(operand->dtype) && !is_f64)
        return (float)opsi_oracle_read_integer(operand->dtype, element_at(operand, offset));
    return read_at(operand, offset);
}

static inline void read_inputs(double input[MAX_INPUTS], const struct map *map,
                               const int64_t index[OPS_MAX_RANK])
{
    for (int i = 0; i < MAX_INPUTS; i++)
        input[i] = i < map->count && map->in[i].data
                       ? read_real(&map->in[i], offset_of(&map->in[i], index), map->is_f64)
                       : 0;
}

/* An integer is defined to be stored from the type that the call computes in. */
static inline void write_result(const struct map *map, const int64_t index[OPS_MAX_RANK],
                                const double input[MAX_INPUTS])
{
    const double value = opsi_oracle_evaluate(&map->program, input, map->is_f64);
    write_at(&map->out, offset_of(&map->out, index),
             is_integer(map->out.dtype) && !map->is_f64 ? (float)value : value);
}

static inline void copy_element(const struct operand *to, int64_t to_offset, const struct operand *from,
                                int64_t from_offset, bool is_f64)
{
    if (is_integer(to->dtype) && is_integer(from->dtype))
        opsi_oracle_write_integer(to->dtype, element_at(to, to_offset),
                                  opsi_oracle_read_integer(from->dtype, element_at(from, from_offset)));
    else
        write_at(to, to_offset, read_real(from, from_offset, is_f64));
}

/* What each addition rounds away is summed beside. */
struct sum {
    double rounded, lost;
};

static inline void add_to(struct sum *sum, double term)
{
    const double next = sum->rounded + term;
    sum->lost +=
        fabs(sum->rounded) >= fabs(term) ? (sum->rounded - next) + term : (term - next) + sum->rounded;
    sum->rounded = next;
}

/* Products of the narrower types are exact in double. In f64, what they round away counts too. */
static inline void add_product(struct sum *sum, double x, double y, bool is_f64)
{
    if (is_f64) {
        add_to(sum, x * y);
        sum->lost += fma(x, y, -(x * y));
    } else {
        sum->rounded += x * y;
    }
}

static inline double total_of(struct sum sum)
{
    return isfinite(sum.rounded) ? sum.rounded + sum.lost : sum.rounded;
}

/* Calls `solve` for each number below the count, on as many threads as the work is worth. */
struct each {
    void (*solve)(const void *problem, int64_t number);
    const void *problem;
    int64_t count;
    int shares;
};

static inline void solve_share(void *argument, size_t share)
{
    const struct each *const each = argument;
    const int64_t end = share_start(each->count, (int64_t)share + 1, each->shares);
    for (int64_t number = share_start(each->count, (int64_t)share, each->shares); number < end; number++)
        each->solve(each->problem, number);
}

static inline void solve_each(const struct team *team, struct each each, double work_of_one)
{
    each.shares = team_share_count(team, (double)each.count * work_of_one, LEAST_SHARE);
    team_run(team, each.shares, solve_share, &each);
}

void opsi_reference_rows(const struct team *team, const struct rows *rows);
void opsi_reference_attention(const struct team *team, const struct attention *attention);
void opsi_reference_conv(const struct team *team, const struct conv *conv);

/* Entries for struct backend. */
int64_t opsi_reference_filters_size(const ops_handle *handle, const struct conv *conv);
ops_status opsi_reference_pack_filters(const ops_context *ctx, void *packed, const struct conv *conv);

#endif
