/* The memory and the cores that a process has, from copies of the files that Linux shows. */
#include <stdlib.h>

#include "base/cgroup.h"
#include "base/path.h"
#include "launch/memory_room.h"
#include "unit.h"

#define MIB(count) ((uint64_t)(count) << 20)
#define NO_SWAP "MemTotal: 16777216 kB\nMemFree: 4 kB\nMemAvailable: 8388608 kB\nSwapTotal: 0 kB\n"
#define SWAP "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\nSwapTotal: 2097152 kB\nSwapFree: 1048576 kB\n"

static int make_root(void **root)
{
    *root = mkdtemp(mg_text_format("%s/morgana-room-XXXXXX", getenv("TMPDIR") ?: "/tmp"));
    return !*root;
}

static int remove_root(void **root)
{
    bool removed = mg_path_remove(*root, &(struct mg_error){0});
    free(*root);
    return !removed;
}

static void put(void **root, const char *name, const char *text)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/%s", (char *)*root, name);
    MG_AUTO_FREE char *directory = mg_path_parent(path);
    assert_true(mg_path_make_directories(directory, 0700, &(struct mg_error){0}));
    assert_true(mg_path_write(path, text, &(struct mg_error){0}));
}

static void expect(void **root, unsigned limit_mib, unsigned free_mib, bool is_cgroup)
{
    struct mg_memory_room room = mg_memory_room_measure(*root);
    assert_int_equal(room.limit, MIB(limit_mib));
    assert_int_equal(room.free, MIB(free_mib));
    assert_int_equal(room.is_cgroup, is_cgroup);
}

static void the_host_has_its_available_memory_and_swap(void **root)
{
    put(root, "proc/meminfo", SWAP);
    put(root, "proc/self/cgroup", "0::/user\n");
    put(root, "sys/fs/cgroup/user/memory.max", "max\n");
    expect(root, 18432, 9216, false);
}

static void an_ancestor_limits_a_cgroup_and_files_do_not_count(void **root)
{
    put(root, "proc/meminfo", NO_SWAP);
    put(root, "proc/self/cgroup", "0::/job/step\n");
    put(root, "sys/fs/cgroup/job/step/memory.max", "4294967296\n");
    put(root, "sys/fs/cgroup/job/step/memory.current", "1073741824\n");
    put(root, "sys/fs/cgroup/job/memory.max", "2147483648\n");
    put(root, "sys/fs/cgroup/job/memory.current", "2147483648\n");
    put(root, "sys/fs/cgroup/job/memory.stat", "file 999\ninactive_file 2097152\nactive_file 1048576\n");
    expect(root, 2048, 3, true);

    put(root, "proc/meminfo", SWAP);
    expect(root, 3072, 1027, true);
    put(root, "sys/fs/cgroup/job/memory.swap.max", "10485760\n");
    put(root, "sys/fs/cgroup/job/memory.swap.current", "4194304\n");
    expect(root, 2058, 9, true);
}

static void a_container_of_version_1_has_its_limit_at_the_top(void **root)
{
    put(root, "proc/meminfo", SWAP);
    put(root, "proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/1f\n0::/\n");
    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    expect(root, 18432, 9216, false);

    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
    put(root, "sys/fs/cgroup/memory/memory.usage_in_bytes", "536870912\n");
    put(root, "sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "1073741824\n");
    put(root, "sys/fs/cgroup/memory/memory.memsw.usage_in_bytes", "536870912\n");
    put(root, "sys/fs/cgroup/memory/memory.stat", "active_file 5\ntotal_active_file 1048576\n");
    expect(root, 1024, 513, true);
}

static void the_least_quota_counts_and_is_rounded_up(void **root)
{
    assert_int_equal(mg_cgroup_cores(*root), UINT64_MAX);
    put(root, "proc/self/cgroup", "3:cpuset:/other\n2:cpuacct,cpu:/job\n0::/job/step\n");
    put(root, "sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    put(root, "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
    put(root, "sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "50000\n");
    assert_int_equal(mg_cgroup_cores(*root), UINT64_MAX);
    put(root, "sys/fs/cgroup/cpu.max", "250000 100000\n");
    assert_int_equal(mg_cgroup_cores(*root), 3);
    put(root, "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000\n");
    assert_int_equal(mg_cgroup_cores(*root), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_host_has_its_available_memory_and_swap, make_root, remove_root),
        cmocka_unit_test_setup_teardown(an_ancestor_limits_a_cgroup_and_files_do_not_count, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(a_container_of_version_1_has_its_limit_at_the_top, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(the_least_quota_counts_and_is_rounded_up, make_root, remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
