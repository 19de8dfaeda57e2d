/* Contract: a problem's axes run from the innermost out. Those past its rank have size 1. Device code
 * includes this. */
#ifndef OPS_DISPATCH_CORE_AXIS_H
#define OPS_DISPATCH_CORE_AXIS_H

enum { COLUMN, ROW, FIRST_BATCH };

/* Attention's batch axes. */
enum { HEAD = FIRST_BATCH, SEQUENCE };

/* A convolution's axes. COLUMN runs through the channels of one group. */
enum { ACROSS = ROW, DOWN, IMAGE, CHANNEL_GROUP, CONV_AXES };

#endif
