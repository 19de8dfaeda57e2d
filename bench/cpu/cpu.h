/* What the parts of the CPU benchmark share. */
#ifndef OPS_BENCH_CPU_H
#define OPS_BENCH_CPU_H

#include "kit/race.h"
#include "kit/trial.h"

enum { MOST_THREADS = 256 };

enum {
    BY_K = 1, /* the weights are [K, N], not [N, K] */
    PACKED = 2,
    AVX2 = 4,
    GELU = 8, /* y = gelu(x W' + bias) + residual */
    FAST_MATH = 16,
    REPRODUCIBLE = 32,
    AMX = 64
};

/* One time in a row. In a race, the subject is the row's array of these, and a contender's number its index.
 */
struct column {
    char name[48];
    bool (*prepare)(const struct entry *entry);
    void (*call)(int64_t number);
    unsigned options;
    struct work work;
};

static inline const struct column *column_of(const struct entry *entry)
{
    return (const struct column *)entry->subject + entry->contender->number;
}

/* ---- rows.c ---- */

struct row {
    char label[64];
    struct column *columns; /* temporary */
    int count;
};

/* False past the last. */
bool make_row(struct row *row, int number);

/* ---- operands.c ---- */

/* This process's own. */
extern struct trial trial;
/* A peer has no context. False if this libops lacks the operator or the type. */
bool operands_make(struct work work, const ops_context *ctx);
/* Calls the contender, and gives up if a result is wrong. */
bool operands_check(const struct entry *entry);

/* ---- The contenders ---- */

bool libops_prepare(const struct entry *entry);
void libops_call(int64_t number);
bool openblas_prepare(const struct entry *entry);
void openblas_call(int64_t number);
void openblas_describe(void);
bool onednn_prepare(const struct entry *entry);
void onednn_call(int64_t number);
void onednn_describe(void);

/* The floors: reading the weights, multiply-adds on registers alone, and a copy of a map's traffic. */
bool read_prepare(const struct entry *entry);
bool peak_prepare(const struct entry *entry);
bool memcpy_prepare(const struct entry *entry);
void memcpy_call(int64_t number);

#endif
