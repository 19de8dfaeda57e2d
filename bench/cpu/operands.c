/* A contender's operands, and the check of its result. */
#include "cpu.h"

#include <stdio.h>

struct trial trial;

bool operands_make(struct work work, const ops_context *ctx)
{
    open_oracle(1);
    if (trial_plan(&trial, work) != OPS_OK) {
        fprintf(stderr, "bench: not timed: %s\n", ops_last_error());
        return false;
    }
    trial_place(&trial, host_site(ctx ? ctx : &oracle));
    return true;
}

bool operands_check(const struct entry *entry)
{
    if (trial_faults(&trial, entry->contender->call) > 0)
        give_up("a result is wrong");
    return true;
}
