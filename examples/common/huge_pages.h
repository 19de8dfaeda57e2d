/* Hooks for ops_config that put large allocations side by side on huge pages. A token reads every weight
 * once, and on small pages it waits for the translation of each; most matrices are too small for a huge page
 * alone. */
#ifndef EXAMPLES_COMMON_HUGE_PAGES_H
#define EXAMPLES_COMMON_HUGE_PAGES_H

#include <stddef.h>

struct arena { /* zero is an empty one; it serves one thread */
    struct chunk *latest;
    size_t used, size; /* of that */
};

void *arena_alloc(void *arena, size_t size, size_t alignment);
void arena_release(void *arena, void *memory);
void arena_close(struct arena *arena);

#endif
