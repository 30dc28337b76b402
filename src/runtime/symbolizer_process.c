/* libdw allocates, and a crashed process may have a corrupt or locked heap, which a fork would
 * inherit. So the executable is started again, and becomes the symbolizer before its own
 * constructors and `main` can run. Its arguments are two descriptors: the crashed process's memory
 * map, and a file that holds the backtrace and receives the text. */
#include "runtime/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char process_name[] = "outwait-symbolizer";

static void run_if_symbolizer(int argc, char **argv) {
    static ow_backtrace trace;
    if (argc != 3 || strcmp(argv[0], process_name) != 0)
        return;
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL); /* the parent enforces the timeout */
    int maps_fd = (int)strtol(argv[1], NULL, 10), trace_fd = (int)strtol(argv[2], NULL, 10);
    /* A set-user-ID program must not read files that its caller names. */
    if (getauxval(AT_SECURE) || pread(trace_fd, &trace, sizeof trace, 0) != sizeof trace)
        _exit(EXIT_FAILURE);
    ow_str text = ow_symbolize_with_maps(&trace, maps_fd);
    _exit(pwrite(trace_fd, text.data, text.len, sizeof trace) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

OW_BEFORE_MAIN(run_if_symbolizer);

/* Without file actions or attributes, glibc's posix_spawn neither allocates nor locks. */
static void run_symbolizer(int maps_fd, int trace_fd) {
    char digits[2][32] = {};
    ow_buf_add_int(&OW_BUF_FROM_ARRAY(digits[0]), maps_fd);
    ow_buf_add_int(&OW_BUF_FROM_ARRAY(digits[1]), trace_fd);
    char *arguments[] = {process_name, digits[0], digits[1], NULL};
    pid_t child;
    if (posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

ow_str ow_symbolize_in_child(ow_backtrace *trace) {
    int maps_fd = open("/proc/self/maps", O_RDONLY), trace_fd = memfd_create("backtrace", 0);
    if (maps_fd >= 0 && write(trace_fd, trace, sizeof *trace) == sizeof *trace)
        run_symbolizer(maps_fd, trace_fd);
    ssize_t length = pread(trace_fd, trace->text, sizeof trace->text, sizeof *trace);
    close(maps_fd);
    close(trace_fd);
    return (ow_str){trace->text, (size_t)OW_MAX(length, 0)};
}
