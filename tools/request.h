/* opstool bench's command line. Both functions quit, naming the cause, if it makes no sense. */
#ifndef OPS_TOOLS_REQUEST_H
#define OPS_TOOLS_REQUEST_H

#include "kit/work.h"

struct request {
    struct work work; /* all but its shape */
    bool csv, suite;
};

/* The shapes are left, from optind on. The device and the threads go into the environment. */
void read_request(struct request *request, int argc, char **argv);
void read_shape(struct work *work, const char *text);

#endif
