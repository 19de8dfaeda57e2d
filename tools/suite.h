/* The layers of opstool bench --suite. Reports from different machines are compared, so a row never changes.
 */
#ifndef OPS_TOOLS_SUITE_H
#define OPS_TOOLS_SUITE_H

#include "kit/work.h"

/* Gives the layer's name, or NULL after the last. */
const char *suite_layer(struct work *work, int number);

#endif
