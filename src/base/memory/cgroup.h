/* The memory available to the process: its control group's limit, and the machine's total. */
#pragma once

#include <stdint.h>

/* The lowest memory limit of the group and its ancestors, in version 1 or 2, or UINT64_MAX.
 * `membership` is a file like /proc/self/cgroup, and `root` is where the groups are mounted.
 * Blocks. */
uint64_t ow_cgroup_get_memory_limit(const char *membership, const char *root);

/* MemTotal in bytes, from a file like /proc/meminfo, or else the kernel's figure. The file comes
 * first because LXC reports a container's limit there. Blocks. */
uint64_t ow_read_total_memory(const char *meminfo_path);
