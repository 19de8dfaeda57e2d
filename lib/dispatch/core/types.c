/* The one copy of the table of types that is read at run time. */
#include "dispatch/core/types.h"

const struct type opsi_type_table[DTYPE_LIMIT] = TYPE_ROWS;
