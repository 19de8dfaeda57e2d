/* The families of operators. */
#ifndef OPS_KIT_FAMILIES_H
#define OPS_KIT_FAMILIES_H

#include "kit/work.h"

/* Goes through the operators of all families, built or not. NULL starts, and ends. */
const struct op *next_op(const struct op *previous);
/* Gives up if there is none. */
const struct op *op_named(const char *name);

/* Runs each family's checks as tests. With no target to run on, it returns false after the first. */
bool run_family_checks(void);

#endif
