/* The affinity mask and the control group's CPU quota. */
#include "os/for_size.h"

#include "config.h"

#include "os/processors.h"

#include "os/text_file.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Version 2 keeps "quota period" in one file, version 1 in two. No limit is "max" or -1. */
static int folder_quota(const char *folder)
{
    char text[64], *period_text;
    read_text(text, sizeof text, folder, "/cpu.max");
    if (!text[0])
        read_text(text, sizeof text, folder, "/cpu.cfs_quota_us");
    const long long quota = strtoll(text, &period_text, 10);
    long long period = strtoll(period_text, NULL, 10);
    if (quota > 0 && period <= 0) {
        read_text(text, sizeof text, folder, "/cpu.cfs_period_us");
        period = strtoll(text, NULL, 10);
    }
    if (quota <= 0 || period <= 0 || quota / period >= INT_MAX)
        return INT_MAX;
    return quota < period ? 1 : (int)(quota / period); /* rounded down: a throttled thread stalls the rest */
}

/* The tightest quota from a group up to its hierarchy's root. */
static int group_quota(const char *hierarchy, const char *controller, const char *group)
{
    char folder[PATH_SIZE];
    snprintf(folder, sizeof folder, "%s%s%.*s", hierarchy, controller, (int)strcspn(group, "\n"), group);
    int least = INT_MAX;
    for (char *end = strchr(folder, '\0'); end && end >= folder + strlen(hierarchy);
         end = strrchr(folder, '/')) {
        *end = '\0';
        const int quota = folder_quota(folder);
        least = quota < least ? quota : least;
    }
    return least;
}

int opsi_processor_quota(const char *membership, const char *hierarchy)
{
    char groups[4096];
    read_text(groups, sizeof groups, membership, "");
    const char *const version1 =
        strstr(groups, ":cpu,cpuacct:") ? strstr(groups, ":cpu,cpuacct:") : strstr(groups, ":cpu:");
    if (version1)
        return group_quota(hierarchy, "/cpu", strchr(version1 + 1, ':') + 1);
    const char *const version2 = strstr(groups, "0::");
    return group_quota(hierarchy, "", version2 ? version2 + strlen("0::") : "");
}

/* musl's sysconf would count only those in the affinity mask. */
int opsi_online_count(void)
{
    long count = read_processors("/sys/devices/system/cpu/online", "").count;
    count = count < 1 ? sysconf(_SC_NPROCESSORS_ONLN) : count;
    return count < 1 ? 1 : (int)count;
}

int opsi_affinity_count(void)
{
#ifdef HAVE_SCHED_GETAFFINITY
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0)
        return CPU_COUNT(&mask);
#endif
    return opsi_online_count();
}

int opsi_processor_count(void)
{
    const int count = opsi_affinity_count();
    const int quota = opsi_processor_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return count < quota ? count : quota;
}
