/* Cases of gather and scatter. */
#ifndef OPS_KIT_FAMILIES_INDEXING_H
#define OPS_KIT_FAMILIES_INDEXING_H

#include "kit/check.h"
#include "kit/work.h"

enum { GATHER, SCATTER }; /* rows of indexing_ops */
extern const struct op indexing_ops[];

/* The source is a gather's table or a scatter's rows. */
enum { INDICES, SOURCE = WEIGHTS };

struct indexing_case {
    int op;
    struct shape indices, table;
    struct storage from, to;
    bool packed; /* a gather's table */
};

/* A scatter's indices are distinct, or negative. It names the case for a failure to print. */
struct job indexing_job(const struct indexing_case *c);
void check_indexing(const struct indexing_case *c);

#endif
