/* Process metrics, under the names that Prometheus's client libraries use. A metric that cannot be
 * read, for example without /proc or a free descriptor, is omitted. */
#include "observe/metrics/runtime_metrics.h"

#include "base/memory/heap.h"
#include "base/wall_clock.h"

#include <dirent.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static int64_t started_ms;

[[gnu::constructor]] static void record_start_time(void) {
    started_ms = ow_wall_clock_now_ms();
}

static void read_memory(ow_metric_writer *writer) {
    static const ow_metric_family families[] = {
        {"process_virtual_memory_bytes", NULL, "Address space, which is mostly untouched stacks"},
        {"process_resident_memory_bytes", NULL, "Memory in RAM"}};
    ow_memory_usage memory = ow_heap_get_memory_usage();
    if (!memory.mapped)
        return;
    ow_metric_writer_add(writer, &families[0], NULL, (double)memory.mapped);
    ow_metric_writer_add(writer, &families[1], NULL, (double)memory.resident);
}

static void read_descriptors(ow_metric_writer *writer) {
    static const ow_metric_family max_fds = {"process_max_fds", NULL, "Limit on descriptors"},
                                  open_fds = {"process_open_fds", NULL, "Open descriptors"};
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        ow_metric_writer_add(writer, &max_fds, NULL, (double)limit.rlim_cur);
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return;
    int64_t count = -1; /* excludes the descriptor of `directory` */
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    ow_metric_writer_add(writer, &open_fds, NULL, (double)count);
}

void ow_process_metrics_collect(ow_metric_writer *writer, bool include_all) {
    static const ow_metric_family cpu = {"process_cpu_seconds_total", NULL, "User and system time"},
                                  start = {"process_start_time_seconds", NULL,
                                           "Start time of this worker process"};
    struct timespec time;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time) == 0)
        ow_metric_writer_add(writer, &cpu, NULL, (double)time.tv_sec + (double)time.tv_nsec / 1e9);
    read_memory(writer);
    if (!include_all)
        return;
    ow_metric_writer_add(writer, &start, NULL, (double)started_ms / 1000);
    read_descriptors(writer);
}
