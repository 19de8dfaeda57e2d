/* How much more memory this process may map. */
#ifndef OPS_OS_MEMORY_LIMIT_H
#define OPS_OS_MEMORY_LIMIT_H

#include <stdint.h>

#define NO_MEMORY_LIMIT INT64_MAX

/* The bytes left under `ulimit -v`, `ulimit -d` and strict overcommit. The argument is /proc. */
int64_t opsi_mappable_bytes(const char *proc);

/* What a new thread maps for its stack. */
int64_t opsi_thread_stack_bytes(void);

#endif
