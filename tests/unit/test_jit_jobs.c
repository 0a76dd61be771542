/* What the JIT compiles, in which order, and what it keeps from run to run. Each run is a child process. */
#include "unit.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "jit/jobs.h"
#include "wave/backend.h"

/* It skips the prelude, and lists the letter that ends each source. */
#define COMPILER                                           \
    "#!/bin/sh\n"                                          \
    "source=$(tail -n 1)\n"                                \
    "printf %s \"${source##* }\" >>\"${0%/*}/compiled\"\n" \
    "echo \"$source\" | cc \"$@\"\n"

static char home[64];

static int use_empty_cache(void **state MG_UNUSED)
{
    strcpy(home, "/tmp/morgana-test-XXXXXX");
    if (!mkdtemp(home) || chdir(home) != 0 || mg_wave_select_backend("portable"))
        return -1;
    MG_AUTO_FREE char *compiler = mg_text_format("%s/compiler", home);
    return !mg_path_write(compiler, COMPILER, &(struct mg_error){0}) || chmod(compiler, S_IRWXU) ||
           setenv("XDG_CACHE_HOME", home, 1) || setenv("MORGANA_JIT_CC", compiler, 1) ||
           unsetenv("MORGANA_JIT_AFTER_MS");
}

static int remove_cache(void **state MG_UNUSED)
{
    return chdir("/") != 0 || !mg_path_remove(home, &(struct mg_error){0});
}

static char *source_of(char letter)
{
    return mg_text_format("\nvoid region(void) {} // %c", letter);
}

static struct mg_jit_key key_of(char letter)
{
    MG_AUTO_FREE char *source = source_of(letter);
    return mg_jit_key_of(source, "portable");
}

/* On one core, which makes for one compiling thread. */
static void run(void (*program)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        cpu_set_t cores;
        CPU_ZERO(&cores);
        CPU_SET(sched_getcpu(), &cores);
        sched_setaffinity(0, sizeof cores, &cores);
        mg_jit_begin_jobs();
        program();
        exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void assert_compiled(const char *letters)
{
    MG_AUTO_FREE char *listed = mg_path_read("compiled", NULL);
    assert_string_equal(listed ? listed : "", letters);
}

static void interpret_for_half_of_what_it_takes(void)
{
    MG_AUTO_FREE char *source = source_of('a');
    mg_jit_charge_unit(mg_jit_acquire_unit(source), MG_JIT_WORTH_COMPILING_NS / 2);
}

static void short_runs_add_up_and_the_last_finishes_its_compilation(void **state MG_UNUSED)
{
    run(interpret_for_half_of_what_it_takes);
    assert_compiled("");
    run(interpret_for_half_of_what_it_takes);
    assert_compiled("a");
    MG_AUTO_WORDS struct mg_words files = mg_path_list("morgana/jit");
    assert_int_equal(files.count, 1);
    assert_true(mg_text_ends_with(files.items[0], ".v1"));
    run(interpret_for_half_of_what_it_takes);
    assert_compiled("a");
}

static void the_threshold_can_be_set(void **state MG_UNUSED)
{
    setenv("MORGANA_JIT_AFTER_MS", "10", 1);
    run(interpret_for_half_of_what_it_takes);
    assert_compiled("a");
}

/* No compilation gets past the lock that the test holds on the first. */
static void get_hot_and_die(void)
{
    const unsigned heats[] = {1, 3, 2};
    for (size_t i = 0; i < MG_COUNT(heats); i++) {
        MG_AUTO_FREE char *source = source_of((char)('a' + i));
        mg_jit_charge_unit(mg_jit_acquire_unit(source), (uint64_t)heats[i] * MG_JIT_WORTH_COMPILING_NS);
    }
    _exit(0);
}

static void do_nothing(void)
{
}

static void leave_a_backlog(void)
{
    MG_AUTO_FREE char *path = mg_jit_cache_path(key_of('a'), ".lock");
    int lock = mg_path_lock(path, LOCK_EX);
    run(get_hot_and_die);
    close(lock);
    assert_compiled("");
}

static void later_runs_take_up_the_hottest_first(void **state MG_UNUSED)
{
    leave_a_backlog();
    for (int i = 0; i < 4; i++)
        run(do_nothing);
    assert_compiled("bca");
}

static void a_damaged_source_is_not_compiled(void **state MG_UNUSED)
{
    leave_a_backlog();
    MG_AUTO_FREE char *entry = mg_jit_cache_path(key_of('b'), "");
    MG_AUTO_FREE char *command = mg_text_format("printf x | tee -a %s.*.c >/dev/null", entry);
    assert_int_equal(system(command), 0);
    for (int i = 0; i < 3; i++)
        run(do_nothing);
    assert_compiled("ca");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, use_empty_cache, remove_cache)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(short_runs_add_up_and_the_last_finishes_its_compilation),
        TEST(the_threshold_can_be_set),
        TEST(later_runs_take_up_the_hottest_first),
        TEST(a_damaged_source_is_not_compiled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
