/* The lengths in which OPS_REPRODUCIBLE cuts the sums of rows, pools and attention. ops_reproducible(7)
 * promises them, so they are not for tuning. Device code includes this too. */
#ifndef OPS_DISPATCH_CORE_ORDER_H
#define OPS_DISPATCH_CORE_ORDER_H

enum { SUM_RUN = 1024, SUM_LANES = 32 };

/* A pool takes each row of a window in runs of this length. */
enum { POOL_RUN = 256 };

/* Both are counted from key 0. */
enum { KEY_PART = 256, KEY_RUN = 32 };

#endif
