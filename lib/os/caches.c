/* Reads the caches that Linux lists. Many boards list none, or leave out their sizes. */
#include "os/for_size.h"

#include "config.h"

#include "os/caches.h"

#include "os/text_file.h"

static long larger(long a, long b)
{
    return a > b ? a : b;
}

/* Linux gives it as "512K". */
static long kib_of(const char *cache)
{
    enum { MOST_KIB = 1 << 20 };
    char text[32], *unit;
    read_text(text, sizeof text, cache, "size");
    const long kib = strtol(text, &unit, 10);
    return *unit == 'K' && kib > 0 && kib <= MOST_KIB ? kib : 0;
}

static void add_caches_of(const char *folder, long processor, struct caches *caches)
{
    for (int index = 0;; index++) {
        char cache[PATH_SIZE], text[256];
        snprintf(cache, sizeof cache, "%s/cpu%ld/cache/index%d/", folder, processor, index);
        read_text(text, sizeof text, cache, "level");
        if (!text[0])
            return;
        const long level = strtol(text, NULL, 10), bytes = level > 1 ? kib_of(cache) << 10 : 0;
        caches->shared = (int32_t)larger(caches->shared, bytes);
        if (level != 2 || bytes == 0)
            continue;
        const long share = bytes / larger(1, read_processors(cache, "shared_cpu_list").count);
        caches->core = (int32_t)larger(caches->core, larger(share, LEAST_CORE_CACHE));
    }
}

/* Each kind of core is numbered in one run, so the first and the last stand for all. */
struct caches opsi_read_caches(const char *folder)
{
    struct caches caches = {0, 0};
    add_caches_of(folder, 0, &caches);
    add_caches_of(folder, read_processors(folder, "/online").last, &caches);
    caches.core = caches.core < MOST_CORE_CACHE ? caches.core : MOST_CORE_CACHE;
    return caches;
}
