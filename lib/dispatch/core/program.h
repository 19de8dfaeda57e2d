/* Contract: a parsed expression, as straight-line code over numbered slots. Device code includes this too. */
#ifndef OPS_DISPATCH_CORE_PROGRAM_H
#define OPS_DISPATCH_CORE_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

enum opcode {
    /* One argument */
    OP_COPY,
    OP_NEGATE,
    OP_ABS,
    OP_SQUARE,
    OP_SQRT,
    OP_RSQRT,
    OP_FLOOR,
    OP_CEIL,
    OP_ROUND,
    OP_RELU,
    OP_HARDSIGMOID,
    OP_HARDSWISH,
    OP_EXP,
    OP_LOG,
    OP_ERF,
    OP_TANH,
    OP_SIGMOID,
    OP_SILU,
    OP_GELU,
    OP_GELU_TANH,
    OP_SOFTPLUS,
    OP_SIN, /* OP_SIN to OP_POW come from libm in every type */
    OP_COS,
    OP_TAN,
    OP_ASIN,
    OP_ACOS,
    OP_ATAN,
    OP_SINH,
    OP_COSH,
    OP_ASINH,
    OP_ACOSH,
    OP_ATANH,
    /* Two arguments */
    OP_POW,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_MIN,
    OP_MAX,
    OP_LESS, /* > and >= are these two with their arguments swapped */
    OP_LESS_EQUAL,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LEAKY_RELU,
    OP_ELU,
    OP_SWISH,
    /* Three arguments */
    OP_CLAMP,
    OP_WHERE,
    OP_FMA,

    OP_FIRST_BINARY = OP_POW,
    OP_FIRST_TERNARY = OP_CLAMP
};

#define OPCODE_ARITY(opcode) ((opcode) < OP_FIRST_BINARY ? 1 : (opcode) < OP_FIRST_TERNARY ? 2 : 3)

enum {
    MAX_INPUTS = 8,
    MAX_PARAMETERS = 4,
    MAX_NUMBERS = 80, /* distinct literals: what is left of an ops_expr */
    MAX_INSTRUCTIONS = 64,
    MAX_TEMPORARIES = 7 /* the hungriest argument is evaluated first, so an eighth would take 81 operations */
};

/* Slots are inputs, then temporaries, then constants; the first constants are the parameters. */
enum { FIRST_TEMPORARY = MAX_INPUTS, FIRST_CONSTANT = FIRST_TEMPORARY + MAX_TEMPORARIES };

struct instruction {
    uint8_t opcode;
    uint8_t target;    /* a temporary, which may also be a source */
    uint8_t source[3]; /* those past the opcode's arity repeat source[0] */
};

/* The terms of (x0 - shift) * scale + offset. */
enum { TERM_SHIFT, TERM_SCALE, TERM_OFFSET, AFFINE_TERMS, NO_TERM = MAX_INPUTS };

/* What a program amounts to, where that is something that kernels can do without interpreting it. */
struct form {
    bool is_affine;             /* it is that formula, or a part of it */
    uint8_t term[AFFINE_TERMS]; /* the input that is each term, or NO_TERM */

    bool is_layer;      /* it is merge(activation(x0), x1), as after most of a network's products */
    uint8_t activation; /* OP_RELU, OP_GELU or OP_SILU; OP_COPY for none */
    uint8_t merge;      /* OP_ADD or OP_MULTIPLY; OP_COPY for none */

    bool is_clamp;     /* it is x0 or x0 + x1, between bounds that are literals; relu counts */
    uint8_t low, high; /* their numbers among the constants, or one of the two below */

    bool calls_libm; /* even in f32 */
};

enum { BOUND_OF_ZERO = UINT8_MAX - 1, NO_BOUND };

/* The code is a tree in post-order: each result is read exactly once, and the last is the value. */
struct program {
    uint8_t length;         /* with 0, the value is x0 */
    uint8_t temporaries;    /* how many it uses, from FIRST_TEMPORARY up */
    uint8_t constant_count; /* parameters included */
    uint8_t inputs;         /* bit i: xi is read */
    uint8_t unset;          /* bit i: pi is read and has no value yet; a backend always sees 0 */
    struct form form;
    struct instruction code[MAX_INSTRUCTIONS];
    double constant[MAX_PARAMETERS + MAX_NUMBERS];
};

/* Leaves the code and the constants alone: clearing a kilobyte would show in a tiny call. */
static inline void clear_program(struct program *program)
{
    const struct form none = {
        false, {NO_TERM, NO_TERM, NO_TERM}, true, OP_COPY, OP_COPY, true, NO_BOUND, NO_BOUND, false};
    program->length = program->temporaries = program->constant_count = program->inputs = program->unset = 0;
    program->form = none;
}

#endif
