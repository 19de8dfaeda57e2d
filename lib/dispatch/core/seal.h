/* An ops_expr is a program under a checksum. */
#ifndef OPS_DISPATCH_CORE_SEAL_H
#define OPS_DISPATCH_CORE_SEAL_H

#include "dispatch/core/program.h"
#include "ops.h"

void opsi_expr_seal(ops_expr *expr, const struct program *program);

/* Refuses an ops_expr that ops_expr_parse did not fill, or that has been overwritten since. */
ops_status opsi_expr_unseal(struct program *program, const ops_expr *expr);

#endif
