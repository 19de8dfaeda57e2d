/* How a problem of rows is computed: by which method, and in how many shares. */
#ifndef OPS_CPU_ROWS_PLAN_H
#define OPS_CPU_ROWS_PLAN_H

#include "cpu/cpu.h"
#include "cpu/rows/kernels/contract.h"

enum rows_method {
    ROWS_KERNEL,  /* a share is a range of rows */
    ROWS_GATHER,  /* the same */
    ROWS_SCATTER, /* a share has some rows of the table, so that no two threads write one */
    ROWS_REDUCE,  /* a share is a range of results */
    ROWS_SPLIT    /* one result after another; a share is a range of its parts */
};

/* The totals of a result's parts wait on the stack. */
enum { MOST_PARTS = 64 };

struct rows_plan {
    const struct kernels *kernels;
    enum rows_method method;
    bool is_general; /* it goes one element at a time */
    int shares;
    int64_t count; /* of rows, or of results */
    union {
        struct {
            row_kernel *kernel;
            bool streaming; /* see struct patch */
        };
        struct {
            reduce_kernel *reduce;
            int grain; /* shares start at multiples of this many results */
        };
        struct {
            int parts;
            int64_t part_terms;
        };
    };
};

/* It may reorder axes, make the values of top k an input, or give a packed table strides. */
struct rows_plan opsi_plan_rows(const struct cpu *cpu, struct rows *rows);

#endif
