/* Keeps fork apart from calls into a library that cannot bear it. */
#ifndef OPS_OS_FORK_H
#define OPS_OS_FORK_H

#include "ops.h"

#include <stdbool.h>

/* Comes after that library is loaded: the fork handler that was set last runs first. */
ops_status opsi_fork_watch(void);

/* Makes any fork wait for opsi_fork_release. Refuses while one is under way, or if there are as many holders
 * already. */
bool opsi_fork_hold(int most_holders);
void opsi_fork_release(void);

/* Whether this process is the child of one that was watching. */
bool opsi_is_forked_child(void);

#endif
