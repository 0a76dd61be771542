/* Compressed offload bundles whose headers claim more than they hold. */
#include <string.h>
#include <zstd.h>

#include "node/bundle_filter.h"
#include "unit.h"

#define ID "hipv4-amdgcn-amd-amdhsa--gfx950"

static bool has_target(uint64_t entries, uint64_t id_length, struct mg_error *error)
{
    struct {
        char magic[24];
        uint64_t entries, offset, size, id_length;
        char id[sizeof ID];
    } table = {.entries = entries, .id_length = id_length, .id = ID};
    memcpy(table.magic, "__CLANG_OFFLOAD_BUNDLE__", sizeof table.magic);
    uint8_t stream[256];
    struct mg_packed_bundle packed = {
        .unpacked_size = 64 << 20,
        .stream = stream,
        .stream_size = ZSTD_compress(stream, sizeof stream, &table, sizeof table, 1),
    };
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_table_that_runs_on_into_nothing_is_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
