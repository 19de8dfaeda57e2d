/* Who takes part in opstool bench. */
#ifndef OPS_TOOLS_CONTENDERS_H
#define OPS_TOOLS_CONTENDERS_H

#include "kit/race.h"
#include "kit/trial.h"

/* A contender's `number`. */
enum role { OWN, PACKED, VENDOR, AUTO, MEMORY, ARITHMETIC, ROLES };

/* What a contender's process tells the race's. */
struct note {
    char text[256]; /* what ran, or why nothing could */
    double calls;   /* how many of the user's calls one timed call stands for */
};

/* An entry's `subject`. */
struct heat {
    const struct trial *planned;
    ops_device device;
    struct note *notes; /* by role, in shared memory */
    bool one_way;       /* libops enters only as a model would call it: on packed weights, if it has any */
};

/* Returns how many there are. */
int enter_contenders(const struct heat *heat, struct contender contenders[ROLES]);

#endif
