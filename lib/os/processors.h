/* How many processors this process may use. */
#ifndef OPS_OS_PROCESSORS_H
#define OPS_OS_PROCESSORS_H

/* The machine's processors. */
int opsi_online_count(void);

/* The processors in the calling thread's affinity mask. */
int opsi_affinity_count(void);

/* The smaller of the affinity mask and the CPU quota. */
int opsi_processor_count(void);

/* The quota in whole processors, or INT_MAX. The arguments are /proc/self/cgroup and /sys/fs/cgroup. */
int opsi_processor_quota(const char *membership, const char *hierarchy);

#endif
