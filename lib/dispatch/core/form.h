/* Expressions are classified here, once. Backends read a program's form, and never match its code. */
#ifndef OPS_DISPATCH_CORE_FORM_H
#define OPS_DISPATCH_CORE_FORM_H

#include "dispatch/core/program.h"

static inline bool comes_from_libm(int opcode, bool is_f64)
{
    return (opcode >= (is_f64 ? OP_EXP : OP_SIN) && opcode <= OP_POW) ||
           (is_f64 && (opcode == OP_ELU || opcode == OP_SWISH));
}

/* The value of a clamp's bound. */
static inline double bound_of(const struct program *program, uint8_t bound, double otherwise)
{
    return bound == NO_BOUND ? otherwise : bound == BOUND_OF_ZERO ? 0 : program->constant[bound];
}

/* Fills in the form of a program that has code. */
void opsi_classify(struct program *program);

/* The other way: makes the program of an affine form, for a map. */
void opsi_affine_program(struct program *program, const uint8_t term[AFFINE_TERMS]);

#endif
