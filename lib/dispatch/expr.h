/* An ops_expr is a program under a checksum. */
#ifndef OPS_DISPATCH_EXPR_H
#define OPS_DISPATCH_EXPR_H

#include "dispatch/program.h"
#include "ops.h"

ops_status opsi_parse(struct program *program, const char *text);
const char *opsi_function_name(int opcode);

/* Refuses an ops_expr that ops_expr_parse did not fill, or that has been overwritten since. */
ops_status opsi_expr_unseal(struct program *program, const ops_expr *expr);

#endif
