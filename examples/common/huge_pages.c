/* Cuts large allocations from long chunks, whose addresses are not used again. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "common/huge_pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* What is smaller, such as a graph's steps, comes and goes on the heap. A chunk costs only addresses until it
 * is used, and wastes part of one huge page. */
enum { LARGE = 128 << 10, CHUNK = 256 << 20, HUGE_PAGE = 2 << 20 };

struct chunk {
    struct chunk *earlier;
};

/* Lies just before an allocation. */
struct header {
    void *on_heap; /* NULL in a chunk */
    size_t size;
};

static size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

static char *cut(struct arena *arena, size_t size, size_t alignment)
{
    if (round_up(arena->used, alignment) + size > arena->size) {
        const size_t needed = round_up(alignment + size, HUGE_PAGE), length = needed > CHUNK ? needed : CHUNK;
        struct chunk *const chunk = aligned_alloc(HUGE_PAGE, length);
        if (!chunk)
            return NULL;
        madvise(chunk, length, MADV_HUGEPAGE); /* a system that has none says no, and all else holds */
        chunk->earlier = arena->latest;
        *arena = (struct arena){chunk, sizeof *chunk, length};
    }
    arena->used = round_up(arena->used, alignment) + size;
    return (char *)arena->latest + arena->used - size;
}

void *arena_alloc(void *arena, size_t size, size_t alignment)
{
    const size_t before = round_up(sizeof(struct header), alignment);
    char *const start = size < LARGE ? aligned_alloc(before, round_up(before + size, before))
                                     : cut(arena, before + size, before);
    if (!start)
        return NULL;
    ((struct header *)(start + before))[-1] = (struct header){size < LARGE ? start : NULL, size};
    return start + before;
}

void arena_release(void *arena, void *memory)
{
    (void)arena;
    const struct header header = ((struct header *)memory)[-1];
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)memory % page;
    if (header.on_heap)
        free(header.on_heap);
    else
        madvise((char *)memory + skipped, (header.size - skipped) / page * page, MADV_DONTNEED);
}

void arena_close(struct arena *arena)
{
    while (arena->latest) {
        struct chunk *const chunk = arena->latest;
        arena->latest = chunk->earlier;
        free(chunk);
    }
}
