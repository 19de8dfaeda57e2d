/* From an expression's text to its program. */
#ifndef OPS_DISPATCH_CORE_PARSE_H
#define OPS_DISPATCH_CORE_PARSE_H

#include "dispatch/core/program.h"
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

#endif
