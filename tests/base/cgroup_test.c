/* Memory limits, read from a directory that is laid out like the cgroup file system. */
#include "base/check.h"
#include "base/memory/cgroup.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void the_lowest_limit_of_a_group_and_its_ancestors_applies(void **) {
    char directory[] = "/tmp/outwait-cgroup-XXXXXX";
    assert_true(mkdtemp(directory) && chdir(directory) == 0);
    assert_true(mkdir("slice", 0700) == 0 && mkdir("slice/unit", 0700) == 0);
    assert_int_equal(ow_cgroup_get_memory_limit("self", "."), UINT64_MAX);

    write_file("self", "4:memory:/other\n0::/slice/unit\n");
    write_file("slice/unit/memory.max", "max\n");
    assert_int_equal(ow_cgroup_get_memory_limit("self", "."), UINT64_MAX);
    write_file("slice/memory.max", "8589934592\n");
    assert_int_equal(ow_cgroup_get_memory_limit("self", "."), 8589934592);
    write_file("slice/unit/memory.max", "4096\n");
    assert_int_equal(ow_cgroup_get_memory_limit("self", "."), 4096);

    write_file("self", "0::/\n"); /* as in a container */
    write_file("memory.max", "8192\n");
    assert_int_equal(ow_cgroup_get_memory_limit("self", "."), 8192);

    const char *const paths[] = {"self",       "memory.max",       "slice/unit/memory.max",
                                 "slice/unit", "slice/memory.max", "slice",
                                 directory};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        assert_int_equal(remove(paths[i]), 0);
}

static void version_1_limits_come_from_the_memory_controller(void **) {
    char directory[] = "/tmp/outwait-cgroup-XXXXXX";
    assert_true(mkdtemp(directory) && chdir(directory) == 0);
    assert_true(mkdir("memory", 0700) == 0 && mkdir("memory/unit", 0700) == 0);
    write_file("memory/memory.limit_in_bytes", "8192\n");
    write_file("memory/unit/memory.limit_in_bytes", "4096\n");

    write_file("self", "5:cpu:/other\n4:memory:/unit\n0::/other\n");
    assert_int_equal(ow_cgroup_get_memory_limit("self", "."), 4096);
    write_file("self", "4:cpu,memory:/unit\n");
    assert_int_equal(ow_cgroup_get_memory_limit("self", "."), 4096);
    write_file("self",
               "5:name=memory:/unit\n4:memory:/docker/id\n"); /* mounted as the root group */
    assert_int_equal(ow_cgroup_get_memory_limit("self", "."), 8192);
    assert_int_equal(ow_cgroup_get_memory_limit("missing", "."), 8192);

    const char *const paths[] = {"self",        "memory/unit/memory.limit_in_bytes",
                                 "memory/unit", "memory/memory.limit_in_bytes",
                                 "memory",      directory};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        assert_int_equal(remove(paths[i]), 0);
}

static void total_memory_comes_from_meminfo_or_else_the_kernel(void **) {
    char path[] = "/tmp/outwait-meminfo-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    write_file(path, "MemTotal:        2048 kB\nMemFree:         1024 kB\n");
    assert_int_equal(ow_read_total_memory(path), 2048 * 1024);
    assert_int_equal(remove(path), 0);
    assert_int_equal(ow_read_total_memory(path), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_limit_of_a_group_and_its_ancestors_applies),
        cmocka_unit_test(version_1_limits_come_from_the_memory_controller),
        cmocka_unit_test(total_memory_comes_from_meminfo_or_else_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
