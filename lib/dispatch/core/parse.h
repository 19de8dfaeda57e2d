/* From an expression's text to its program. */
#ifndef OPS_DISPATCH_CORE_PARSE_H
#define OPS_DISPATCH_CORE_PARSE_H

#include "dispatch/core/program.h"
#include "ops.h"

ops_status opsi_parse(struct program *program, const char *text);
const char *opsi_function_name(int opcode);

#endif
