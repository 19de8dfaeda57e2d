/* The limits that make mmap fail. A control group's is not among them: it counts only pages that are used. */
#include "os/for_size.h"

#include "config.h"

#include "os/memory_limit.h"

#ifdef __linux__
#include "os/text_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* From a line such as "VmSize:  2048 kB"; 0 if there is none. */
static int64_t bytes_in(const char *proc, const char *file, const char *label)
{
    char text[4096];
    read_text(text, sizeof text, proc, file);
    const char *const line = strstr(text, label);
    return line ? strtoll(line + strlen(label), NULL, 10) * 1024 : 0;
}

/* The resource is a byte, which converts to the int of some libraries and to the unsigned enum of others. */
static int64_t limit_of(uint8_t resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return NO_MEMORY_LIMIT;
    const uint64_t bytes = limit.rlim_cur;
    return bytes < NO_MEMORY_LIMIT ? (int64_t)bytes : NO_MEMORY_LIMIT;
}

static int64_t left_under(uint8_t resource, const char *proc, const char *label)
{
    const int64_t limit = limit_of(resource);
    return limit == NO_MEMORY_LIMIT ? limit : limit - bytes_in(proc, "/self/status", label);
}

static int64_t left_to_commit(const char *proc)
{
    enum { STRICT = '2' };
    char policy[2];
    read_text(policy, sizeof policy, proc, "/sys/vm/overcommit_memory");
    if (policy[0] != STRICT)
        return NO_MEMORY_LIMIT;
    return bytes_in(proc, "/meminfo", "CommitLimit:") - bytes_in(proc, "/meminfo", "Committed_AS:");
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

int64_t opsi_mappable_bytes(const char *proc)
{
    const int64_t own =
        smaller(left_under(RLIMIT_AS, proc, "VmSize:"), left_under(RLIMIT_DATA, proc, "VmData:"));
    const int64_t left = smaller(own, left_to_commit(proc));
    return left > 0 ? left : 0;
}

int64_t opsi_thread_stack_bytes(void)
{
    enum { WHEN_UNLIMITED = 8 << 20 };
    const int64_t limit = limit_of(RLIMIT_STACK);
    return limit == NO_MEMORY_LIMIT ? WHEN_UNLIMITED : limit;
}
#else
int64_t opsi_mappable_bytes(const char *proc)
{
    (void)proc;
    return NO_MEMORY_LIMIT;
}

int64_t opsi_thread_stack_bytes(void)
{
    return 0;
}
#endif
