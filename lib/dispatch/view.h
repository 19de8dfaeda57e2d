/* How a view helper tells the next operator that it was given bad arguments. */
#ifndef OPS_DISPATCH_VIEW_H
#define OPS_DISPATCH_VIEW_H

#include "ops.h"

/* Such a view has this rank, its cause in layout, and the offending numbers in shape. */
enum { SPOILED_RANK = -0x5B01 };

/* Reports the cause. */
ops_status opsi_refuse_spoiled(const ops_tensor *view, const char *name);

#endif
