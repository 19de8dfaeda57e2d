/* The description of a case, and what a family of operators must say for its cases to be run and judged. */
#ifndef OPS_KIT_WORK_H
#define OPS_KIT_WORK_H

#include "kit/array.h"

/* One call of an operator, short of its data. */
struct work {
    const struct op *op;
    struct shape shape;                    /* as the family reads it: a product's is m, n, k */
    ops_dtype type, weight_type, out_type; /* for weights and outputs, see settled */
    unsigned flags;
    const char *expression;
    double alpha, beta;
    ops_reduction reduction; /* 0 for a sum, or a pool's maximum */
    double epsilon;          /* of a norm */
    double scale, soft_cap;  /* of attention */
    int64_t window;
    ops_window sliding; /* of a convolution or pool; a work with a shape takes only the stride from it */
    int64_t group_size; /* in channels, for such a work; 0 for all */
    bool channels_first;
    bool lossless;               /* the operands are such that no sum rounds, in any order or mode */
    bool packed, constant, cold; /* the weights; cold ones come from memory, not from a cache */
};

/* Gives the weights and the output the work's type, unless they have their own. */
struct work settled(struct work work);

/* If an operator has weights, they are its second input. */
enum { WEIGHTS = 1, MOST_OPERANDS = 10 };

struct operands {
    ops_tensor out, in[MOST_OPERANDS];
    int count;
    const ops_expr *expr;
};

/* Work with its data. */
struct job {
    struct work work;
    struct array *out, *in[MOST_OPERANDS]; /* an input may be NULL, or the output */
    bool timed;                            /* the data came from the family's timed_input */
    bool large;                            /* the oracle is too slow to do all of it */
};

enum {
    TAKES_WEIGHTS = 1,
    TAKES_EXPRESSION = 2,
    TAKES_MODES = 4,
    TAKES_TABLE = 8,  /* it has the place and the type of weights, but is not multiplied */
    TAKES_CACHE = 16, /* keys and values: two tables */
    TAKES_CAUSAL = 32,
    TAKES_INTERLEAVED = 64,
    TAKES_FILTERS = 128, /* weights, but no matrix */
    TAKES_WINDOW = 256
};

struct op {
    const char *name; /* without ops_ */
    const struct rules *rules;
    ops_status (*call)(const ops_context *ctx, const struct work *work, const struct operands *o);
    int inputs; /* an expression's xN is in[inputs + N] */
    unsigned takes;
    int least_rank, most_rank;
    const char *shapes;       /* the ranks in words */
    const struct op *x0_from; /* what computes the expression's x0, if that is no input */
    unsigned indices;         /* bit i: input i holds indices, which the oracle takes as they are */
};

/* How many inputs, from WEIGHTS on, have the weights' type and may be cold. */
static inline int stored_inputs(const struct op *op)
{
    return op->takes & TAKES_CACHE ? 2 : (op->takes & (TAKES_WEIGHTS | TAKES_TABLE | TAKES_FILTERS)) != 0;
}

/* What like operators have in common. */
struct rules {
    /* For each output, how far it may be from what is wanted before it is stored. NULL, here or as
     * the result, for not at all. */
    const double *(*slack)(const struct job *job, const double *wanted);

    /* Changes the operands that are not dense tensors of the work's shape and type. */
    void (*lay_out)(const struct work *work, struct operands *o);
    /* The shape of a tile; see trial.h. */
    struct shape (*tile)(const struct work *whole);
    struct array *(*timed_input)(const struct work *work, int index, ops_dtype dtype, struct shape shape);
    double (*multiply_adds)(const struct work *work); /* NULL if memory alone sets the floor */
    /* NULL if the oracle gives the whole result in one call. */
    const double *(*wanted)(const struct job *job);
    /* As pack_weights. NULL for ops_pack. */
    ops_status (*pack)(const ops_context *ctx, const struct work *work, ops_tensor *weights, void *memory,
                       size_t *size);
};

struct named_check {
    const char *name;
    void (*run)(void);
};
#define NAMED_CHECK(function) \
    {                         \
#function, function   \
    }

/* Lists end with a row of zeros. */
struct family_kit {
    const struct op *ops;
    /* A short course through every operator, to run on the targets. */
    const struct named_check *checks;
    void (*check_reproducible)(void); /* may be NULL */
};

/* Replaces the weights. With no memory, it only gives the size that they need. */
ops_status pack_weights(const ops_context *ctx, const struct work *work, ops_tensor *weights, void *memory,
                        size_t *size);

int expression_inputs(const char *text);
/* Dense, and with no data yet. The expression is temporary. */
struct operands work_operands(const struct work *work);

/* In double, so that an absurd shape does not overflow. */
double elements_in(ops_tensor tensor);
double bytes_in(ops_tensor dense);
double work_bytes(const struct work *work);
double work_multiply_adds(const struct work *work);

/* The job's arrays as array_exact, or the like, shows them. */
struct operands job_operands(const struct job *job, ops_tensor (*view)(const struct array *array));

/* A tile's size on one axis: at most `most`, and a prime if it is cut, so that no kernel steps by it. */
int64_t tile_size(int64_t whole, int64_t most);

#endif
