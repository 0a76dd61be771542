/* Fat binaries that are damaged: compressed, in the cache, or in MessagePack. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/path.h"
#include "bundle/cache.h"
#include "bundle/filter.h"
#include "bundle/msgpack.h"
#include "bundle/store.h"
#include "unit.h"

#define ID "hipv4-amdgcn-amd-amdhsa--gfx950"

#define CODE "the bytes of a code object, which are more than one round of the checksum"

/* It lasts until the next call. */
static struct mg_packed_bundle pack(uint64_t entries, uint64_t id_length)
{
    struct table {
        char magic[24];
        uint64_t entries, offset, size, id_length;
        char id[sizeof ID], code[sizeof CODE];
    } table = {{0}, entries, offsetof(struct table, code), sizeof CODE, id_length, ID, CODE};
    memcpy(table.magic, "__CLANG_OFFLOAD_BUNDLE__", sizeof table.magic);
    static uint8_t stream[256];
    return (struct mg_packed_bundle){
        .unpacked_size = 64 << 20,
        .stream = stream,
        .stream_size = ZSTD_compress(stream, sizeof stream, &table, sizeof table, 1),
    };
}

static bool has_target(uint64_t entries, uint64_t id_length, struct mg_error *error)
{
    struct mg_packed_bundle packed = pack(entries, id_length);
    struct mg_bundle_targets targets;
    return mg_bundle_filter(&packed, "gfx950", -1, &targets, error) && targets.runnable;
}

static void a_table_that_runs_on_into_nothing_is_damage(void **state MG_UNUSED)
{
    struct mg_error error;
    assert_true(has_target(1, strlen(ID), &error));
    assert_false(has_target(1, 1 << 20, &error));
    assert_non_null(strstr(error.text, "damaged"));
    assert_false(has_target(5000, strlen(ID), &error));
}

static bool opens(int file)
{
    return file >= 0 && close(file) == 0;
}

/* Leaves the time of modification as it was. It repeats until the clock of the file system has moved on. */
static void overwrite(const char *path, const char *byte, off_t offset)
{
    int file = open(path, O_WRONLY);
    struct stat before, after;
    assert_int_equal(fstat(file, &before), 0);
    do {
        assert_int_equal(pwrite(file, byte, 1, offset), 1);
        assert_int_equal(futimens(file, (struct timespec[]){before.st_atim, before.st_mtim}), 0);
        assert_int_equal(fstat(file, &after), 0);
    } while (memcmp(&before.st_ctim, &after.st_ctim, sizeof after.st_ctim) == 0);
    close(file);
}

static void a_damaged_entry_of_the_cache_is_rebuilt(void **state MG_UNUSED)
{
    char cache[] = "/tmp/morgana-test-XXXXXX";
    setenv("XDG_CACHE_HOME", mkdtemp(cache), 1);
    struct mg_error error;
    struct mg_packed_bundle packed = pack(1, strlen(ID));
    assert_true(opens(mg_bundle_cache_open(&packed, "gfx950", &error)));
    MG_AUTO_FREE char *path = mg_bundle_store_path(&packed, "gfx950", &error);
    size_t size, rebuilt_size;
    MG_AUTO_FREE char *whole = mg_path_read(path, &size);
    assert_non_null(memmem(whole, size, CODE, sizeof CODE));

    /* The magic, the table, padding, the code, its last byte, the checksum, and past the end. */
    const size_t offsets[] = {0, 40, 2000, 4100, size - 9, size - 1, size};
    for (size_t i = 0; i < MG_COUNT(offsets); i++) {
        overwrite(path, &(char){(char)~whole[offsets[i]]}, (off_t)offsets[i]);
        assert_false(opens(mg_bundle_store_find(&packed, "gfx950")));
        assert_true(opens(mg_bundle_cache_open(&packed, "gfx950", &error)));
        MG_AUTO_FREE char *rebuilt = mg_path_read(path, &rebuilt_size);
        assert_int_equal(rebuilt_size, size);
        assert_memory_equal(rebuilt, whole, size);
    }

    MG_AUTO_FREE char *other = mg_bundle_store_path(&packed, "gfx942", &error);
    assert_int_equal(link(path, other), 0);
    assert_false(opens(mg_bundle_store_find(&packed, "gfx942")));
    assert_int_equal(truncate(path, 0), 0);
    assert_false(opens(mg_bundle_store_find(&packed, "gfx950")));
    assert_true(mg_path_remove(cache, &error));
}

static void messagepack_is_skipped_by_its_types_and_never_read_past_its_end(void **state MG_UNUSED)
{
    /* {"a": [nil, -1, 256, 1.5, bin "xy", ext 7 "z", {1: true}], "b": "found"} */
    const char text[] = "\x82\xa1\x61\x97\xc0\xff\xcd\x01\x00\xca\x3f\xc0\x00\x00\xc4\x02xy\xd4\x07z"
                        "\xde\x00\x01\x01\xc3\xa1\x62\xda\x00\x05"
                        "found";
    for (size_t size = 1; size < sizeof text; size++) {
        MG_AUTO_FREE uint8_t *part = memcpy(mg_alloc(size), text, size);
        struct mg_msgpack value = mg_msgpack_find((struct mg_msgpack){part, size}, "b");
        struct mg_msgpack_string string = mg_msgpack_string(&value);
        assert_int_equal(string.length, size == sizeof text - 1 ? strlen("found") : 0);
        assert_memory_equal(string.text, "found", string.length);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_that_runs_on_into_nothing_is_damage),
        cmocka_unit_test(a_damaged_entry_of_the_cache_is_rebuilt),
        cmocka_unit_test(messagepack_is_skipped_by_its_types_and_never_read_past_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
