/* What opstool bench needs of the CUDA driver, for a context that is on a GPU. A failure ends the process. */
#ifndef OPS_TOOLS_DRIVER_H
#define OPS_TOOLS_DRIVER_H

#include <ops.h>

/* Captures the calls numbered from 0 as this process's one graph. */
void driver_record(const ops_context *ctx, void (*call)(int64_t number), int64_t calls);
/* Runs that graph, and waits for it. */
void driver_replay(const ops_context *ctx);
/* Only while recording. */
void driver_copy(const ops_context *ctx, void *to, const void *from, size_t size);

#endif
