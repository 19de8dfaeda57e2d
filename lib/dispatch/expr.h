/* An ops_expr is a program under a checksum. */
#ifndef OPS_DISPATCH_EXPR_H
#define OPS_DISPATCH_EXPR_H

#include "dispatch/program.h"
#include "ops.h"

#include <stdbool.h>

/* In f32, or in f64 if wide. */
static inline bool comes_from_libm(int opcode, bool wide)
{
    return (opcode >= (wide ? OP_EXP : OP_SIN) && opcode <= OP_POW) ||
           (wide && (opcode == OP_ELU || opcode == OP_SWISH));
}

ops_status opsi_parse(struct program *program, const char *text);
const char *opsi_function_name(int opcode);

/* Refuses an ops_expr that ops_expr_parse did not fill, or that has been overwritten since. */
ops_status opsi_expr_unseal(struct program *program, const ops_expr *expr);

#endif
