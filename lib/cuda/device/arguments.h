/* The parts that every family's kernel arguments are made of. Both C and device code include this. */
#ifndef OPS_CUDA_DEVICE_ARGUMENTS_H
#define OPS_CUDA_DEVICE_ARGUMENTS_H

#include "dispatch/core/axis.h"
#include "dispatch/core/program.h"
#include "dispatch/core/types.h"

enum {
    WARP = 32,
    BLOCK_THREADS = 256,
    MOST_IN_CLUSTER = 8,
    CHUNK = 16,    /* bytes in the widest access that a thread can make */
    MAX_STAGES = 3 /* groups of copies to shared memory that a thread has in flight */
};

/* Divides a number under 2^31 with a multiply and a shift. */
struct divisor {
    uint32_t value, multiplier, shift;
};

struct view {
    char *data;
    int32_t dtype;
    int64_t stride[OPS_MAX_RANK]; /* in bytes */
};

/* Turns an index over the axes from some first one up to rank - 1 into coordinates. */
struct axes {
    int32_t rank;
    struct divisor size[OPS_MAX_RANK];
};

/* A program, rewritten for a machine that keeps its last result in registers. Slots number the inputs, then
 * the temporaries; the second pass of a product adds one of each to what a program can have. */
enum {
    SCRIPT_INPUTS = MAX_INPUTS + 1,
    SCRIPT_TEMPORARIES = MAX_TEMPORARIES + 1,
    SCRIPT_CONSTANTS = MAX_PARAMETERS + MAX_NUMBERS + 1,
    CONSTANT_SLOT = SCRIPT_INPUTS + SCRIPT_TEMPORARIES,
    ACCUMULATOR = 127
};

/* An opcode of scripts alone: second - first. */
enum { OP_SUBTRACT_FROM = OP_FMA + 1 };

struct step {
    uint32_t opcode : 6;
    uint32_t first : 7, second : 7, third : 7;
    uint32_t target : 5; /* a temporary that also gets the result, or 0 */
};

struct script {
    int32_t length;
    int32_t inputs;
    struct step step[MAX_INSTRUCTIONS + 1];
    union {
        float f32[SCRIPT_CONSTANTS];
        double f64[SCRIPT_CONSTANTS];
    } constant;
};

#endif
