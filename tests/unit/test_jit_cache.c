/* The JIT's way from C to callable code: the prelude, the compiler, the cache and the loader. */
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "base/user_cache.h"
#include "jit/cache.h"
#include "jit/catalog.h"
#include "jit/jit.h"
#include "jit/units.h"
#include "wave/code_cache.h"
#include "wave/executor.h"
#include "wave/tlb.h"

/* It needs a relocation to a constant, and one to a function of morgana's. */
#define SOURCE                                                                             \
    "const unsigned wave_lanes = 64; static const uint32_t halves[] = {0x3c00, 0x4200};\n" \
    "REGION { wave->sgpr[0] = mg_f32_bits(mg_soft_half_to_f32(halves[entry->control])); return entry; }\n"

static char home[64], cache[96];
static volatile sig_atomic_t child_signals;

static int use_empty_cache(void **state MG_UNUSED)
{
    strcpy(home, "/tmp/morgana-test-XXXXXX");
    if (!mkdtemp(home))
        return -1;
    snprintf(cache, sizeof cache, "%s/morgana/jit", home);
    return setenv("XDG_CACHE_HOME", home, 1) | unsetenv("MORGANA_JIT_CC");
}

static int remove_cache(void **state MG_UNUSED)
{
    return !mg_path_remove(home, &(struct mg_error){0});
}

static void assert_runs(struct mg_jit_object *object)
{
    static struct mg_wave wave;
    struct mg_step entry = {.control = 1};
    assert_non_null(object);
    assert_ptr_equal(((mg_handler *)object->function)(&wave, &entry), &entry);
    assert_int_equal(wave.sgpr[0], 0x40400000);
    mg_jit_unload_object(object);
}

static struct mg_jit_object *fill(const char *source, const char *backend, struct mg_error *error)
{
    return mg_jit_cache_fill(mg_jit_key_of(source, backend), source, backend, error);
}

static void assert_compiles(const char *source, const char *backend)
{
    struct mg_error error;
    struct mg_jit_object *object = fill(source, backend, &error);
    if (!object)
        fail_msg("%s: %s", backend, error.text);
    mg_jit_unload_object(object);
}

static void count_child_signal(int number MG_UNUSED)
{
    child_signals++;
}

static void an_entry_is_made_unseen_and_remade_when_cut_short(void **state MG_UNUSED)
{
    struct mg_error error;
    struct mg_jit_key key = mg_jit_key_of(SOURCE, "portable");
    signal(SIGCHLD, count_child_signal);
    assert_null(mg_jit_cache_find(key));
    assert_runs(fill(SOURCE, "portable", &error));
    assert_runs(mg_jit_cache_find(key));
    assert_null(mg_jit_cache_find(mg_jit_key_of(SOURCE, "avx2")));
    assert_null(mg_jit_cache_find(mg_jit_key_of(SOURCE " ", "portable")));
    assert_int_equal(child_signals, 0);

    MG_AUTO_WORDS struct mg_words names = mg_path_list(cache);
    assert_int_equal(names.count, 1);
    MG_AUTO_FREE char *path = mg_text_format("%s/%s", cache, names.items[0]);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(truncate(path, status.st_size - 1), 0);
    assert_null(mg_jit_cache_find(key));
    assert_runs(fill(SOURCE, "portable", &error));
}

/* The code is not run, so this holds on any CPU. */
static void every_back_end_compiles(void **state MG_UNUSED)
{
    for (char *const *backend = MG_WORDS("avx512", "avx2", "portable"); *backend; backend++)
        assert_compiles(SOURCE, *backend);
}

static void a_missing_or_failing_compiler_is_an_error(void **state MG_UNUSED)
{
    struct mg_error error;
    setenv("MORGANA_JIT_CC", "no-such-compiler", 1);
    assert_null(fill(SOURCE, "portable", &error));
    assert_non_null(strstr(error.text, "no C compiler"));
    setenv("MORGANA_JIT_CC", "false", 1);
    assert_null(fill(SOURCE, "portable", &error));
    assert_non_null(strstr(error.text, "false failed"));
    MG_AUTO_WORDS struct mg_words names = mg_path_list(cache);
    assert_int_equal(names.count, 0);
}

static void write_compiler(const char *path, const char *script)
{
    assert_true(mg_path_write(path, script, &(struct mg_error){0}));
    assert_int_equal(chmod(path, 0700), 0);
}

static void another_or_a_changed_compiler_has_its_own_entries(void **state MG_UNUSED)
{
    struct mg_error error;
    MG_AUTO_FREE char *compiler = mg_text_format("%s/compiler", home);
    write_compiler(compiler, "#!/bin/sh\nexec cc \"$@\"\n");
    setenv("MORGANA_JIT_CC", compiler, 1);
    assert_runs(fill(SOURCE, "portable", &error));
    setenv("MORGANA_JIT_CC", "false", 1);
    assert_null(mg_jit_cache_find(mg_jit_key_of(SOURCE, "portable")));
    setenv("MORGANA_JIT_CC", compiler, 1);
    assert_runs(mg_jit_cache_find(mg_jit_key_of(SOURCE, "portable")));
    write_compiler(compiler, "#!/bin/sh\nexec cc -g0 \"$@\"\n");
    assert_null(mg_jit_cache_find(mg_jit_key_of(SOURCE, "portable")));
}

static bool is_mapped(void *page)
{
    return msync(page, MG_PAGE_SIZE, MS_ASYNC) == 0;
}

static void use_other_units(unsigned count)
{
    static unsigned used;
    while (count-- > 0) {
        MG_AUTO_FREE char *source = mg_text_format("/* %u */", used++);
        mg_jit_release_unit(mg_jit_acquire_unit(source));
    }
}

/* Compiles and runs an s_endpgm, and returns a page of the compiled code. */
static void *run_compiled(struct mg_space *space)
{
    static _Alignas(MG_PAGE_SIZE) uint32_t code[MG_PAGE_SIZE / 4] = {0xbf810000};
    static struct mg_wave wave = {.pc = MG_PAGE_SIZE, .lanes = 64};
    assert_null(mg_wave_select_backend("portable"));
    assert_null(mg_jit_select_engine("jit"));
    mg_space_map(space, MG_PAGE_SIZE, sizeof code, code, MG_READ | MG_EXECUTE);
    struct mg_executor *executor = mg_executor_create();
    mg_executor_enter(executor, space);
    mg_wave_reset(&wave);
    assert_int_equal(mg_wave_run(&wave, executor, 100), MG_STOP_END);
    const struct mg_block *block = executor->tlb->code->buckets[MG_PAGE_SIZE / 4];
    assert_non_null(block->compiled);
    uintptr_t address = (uintptr_t)block->compiled->run;
    mg_tlb_leave(executor->tlb);
    mg_executor_destroy(executor);
    return (void *)(address - address % MG_PAGE_SIZE);
}

static void compiled_code_is_freed_some_time_after_its_module(void **state MG_UNUSED)
{
    struct mg_space *space = mg_space_create(MG_GFX950);
    void *page = run_compiled(space);
    use_other_units(2 * MG_JIT_IDLE_UNITS);
    assert_true(is_mapped(page));
    mg_space_unmap(space, MG_PAGE_SIZE, MG_PAGE_SIZE);
    use_other_units(MG_JIT_IDLE_UNITS - 1);
    assert_true(is_mapped(page));
    use_other_units(1);
    assert_false(is_mapped(page));
    mg_space_destroy(space);
}

static void a_cache_that_others_can_write_is_refused(void **state MG_UNUSED)
{
    struct mg_error error;
    assert_true(mg_path_make_directories(cache, 0700, &error));
    assert_int_equal(chmod(cache, 0770), 0);
    assert_null(fill(SOURCE, "portable", &error));
    assert_non_null(strstr(error.text, "not this user's alone"));
}

static void trimming_keeps_the_newest(void **state MG_UNUSED)
{
    struct mg_error error;
    assert_true(mg_path_make_directories(cache, 0700, &error));
    for (int age = 0; age < 3; age++) {
        MG_AUTO_FREE char *path = mg_text_format("%s/%d", cache, age);
        struct timespec when = {time(NULL) - 100L * age, 0};
        assert_true(mg_path_write(path, "0123456789", &error));
        assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){when, when}, 0), 0);
    }
    mg_user_cache_trim("jit", 25);
    MG_AUTO_WORDS struct mg_words names = mg_path_list(cache);
    assert_int_equal(names.count, 2);
    assert_string_equal(names.items[1], "1");
}

/* Else a kernel that used the one at fault would only be slow, and nobody would know why. */
static void the_prelude_serves_every_instruction_that_is_written_in_line(void **state MG_UNUSED)
{
    assert_null(mg_wave_select_backend("portable"));
    size_t count;
    const struct mg_kind *kinds = mg_jit_kinds(&count);
    assert_true(count > 500);
    MG_AUTO_FREE char *source = NULL;
    for (size_t i = 0; i < count; i++)
        if (kinds[i].definition)
            mg_text_append(&source, "%s\n", kinds[i].definition);
    mg_text_append(&source, "%s", SOURCE);
    assert_compiles(source, "portable");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, use_empty_cache, remove_cache)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_entry_is_made_unseen_and_remade_when_cut_short),
        TEST(every_back_end_compiles),
        TEST(a_missing_or_failing_compiler_is_an_error),
        TEST(another_or_a_changed_compiler_has_its_own_entries),
        TEST(compiled_code_is_freed_some_time_after_its_module),
        TEST(a_cache_that_others_can_write_is_refused),
        TEST(trimming_keeps_the_newest),
        TEST(the_prelude_serves_every_instruction_that_is_written_in_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
