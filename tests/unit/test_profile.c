/* Profiles: the built-in ones, the user's, sizes, and the errors for broken files. */
#include "unit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "profile/load.h"

static struct mg_error error;
static struct mg_profile profile;

static bool parse(const char *text)
{
    return mg_profile_parse(text, strlen(text), "my.json", &profile, &error);
}

static void built_in_profiles_have_amds_figures(void **state)
{
    (void)state;
    static const struct {
        const char *name, *target;
        uint32_t device_id, compute_units, lds_kib;
        uint64_t vram_bytes;
    } devices[] = {
        {"MI350X", "gfx950", 0x75a0, 256, 160, 309220868096},
        {"mi355x", "gfx950", 0x75a3, 256, 160, 309220868096},
        {"Mi300x", "gfx942", 0x74a1, 304, 64, 206141652992},
        {"mi210", "gfx90a", 0x740f, 104, 64, 68702699520},
    };
    for (size_t i = 0; i < MG_COUNT(devices); i++) {
        assert_true(mg_profile_load(devices[i].name, &profile, &error));
        assert_int_equal(strcasecmp(profile.name, devices[i].name), 0);
        assert_string_equal(profile.target, devices[i].target);
        assert_int_equal(profile.device_id, devices[i].device_id);
        assert_int_equal(profile.compute_units, devices[i].compute_units);
        assert_int_equal(profile.lds_bytes, devices[i].lds_kib * 1024);
        assert_int_equal(profile.vram_bytes, devices[i].vram_bytes);
    }
    assert_string_equal(mg_profile_for_target("gfx942"), "mi300x");
    assert_null(mg_profile_for_target("gfx803"));
}

static void a_profile_survives_being_written(void **state)
{
    (void)state;
    assert_true(parse("{\"version\": 1, \"base\": \"mi210\", \"name\": \"a \\\"b\\\"\", \"num_nodes\": 3}"));
    struct mg_profile original = profile;
    json_t *object = mg_profile_to_json(&original);
    MG_AUTO_FREE char *text = json_dumps(object, 0);
    json_decref(object);
    assert_true(parse(text));
    assert_memory_equal(&profile, &original, sizeof profile);
    assert_int_equal(profile.nodes, 3);
    assert_int_equal(profile.gpus_per_node, 0);
}

static void files_are_read_as_people_save_them(void **state)
{
    (void)state;
    assert_true(
        parse("\xef\xbb\xbf{\r\n\"version\": 1,\r\n\"base\": \"MI300X\",\r\n\"vram\": \"16G\"\r\n}\r\n"));
    assert_int_equal(profile.vram_bytes, 17179869184);
    assert_int_equal(profile.compute_units, 304);
}

static void errors_give_the_line_and_the_cause(void **state)
{
    (void)state;
#define START "{\"version\": 1,\n\"base\": \"mi300x\",\n"
    static const char *const broken[][2] = {
        {START "\"vram\" 5}", "my.json:3: ':' expected near '5'"},
        {START "\"name\": \"vram\",\n\"vram\": \"lots\"}",
         "my.json:4: \"vram\" must be a size from 64MiB to 4TiB"},
        {START "\"gpus_per_node\": 65}", "my.json:3: \"gpus_per_node\" must be a whole number from 1 to 64"},
        {START "\"xccs\": -1}", "my.json:3: \"xccs\" must be a whole number from 1 to 8"},
        {START "\"cus\": 8}", "my.json:3: \"cus\" is not a field of a profile"},
        {START "\"compute_units\": 328}",
         "my.json:3: \"compute_units\" is more than the shader engines hold (320)"},
        {START "\"product\": \"a\\nb\"}", "my.json:3: \"product\" must be one line of 1 to 63 characters"},
        {"{\"version\": 2}", "my.json:1: \"version\" must be 1 for this morgana"},
        {"{\"version\": 1,\n\"base\": \"h100\"}", "my.json:2: \"base\" must name a built-in profile"},
        {"{\"version\": 1}", "my.json:1: \"name\" is missing, and no \"base\" supplies it"},
        {"[]", "my.json:1: a profile is a JSON object"},
    };
    for (size_t i = 0; i < MG_COUNT(broken); i++) {
        assert_false(parse(broken[i][0]));
        assert_string_equal(error.text, broken[i][1]);
    }
}

static void sizes(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},
                {"4096", 4096},
                {"12B", 12},
                {"3k", 3072},
                {"16G", 1ULL << 34},
                {"16GiB", 1ULL << 34},
                {"16 gb", 1ULL << 34},
                {"1.5T", 3ULL << 39}};
    static const char *const bad[] = {
        "", "G", "-1", "1.5", "1.G", "16X", "16iB", "16GiBs", "99999999999999999999", "99999999999T"};
    uint64_t bytes;
    for (size_t i = 0; i < MG_COUNT(good); i++) {
        assert_true(mg_profile_parse_size(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < MG_COUNT(bad); i++)
        assert_false(mg_profile_parse_size(bad[i], &bytes));
    assert_false(mg_profile_set_vram(&profile, "16", &error));
}

static void the_users_profiles_are_found_by_name(void **state)
{
    (void)state;
    char home[] = "/tmp/morgana profiles XXXXXX", path[PATH_MAX];
    assert_non_null(mkdtemp(home));
    setenv("XDG_CONFIG_HOME", home, 1);
    MG_AUTO_FREE char *folder = mg_text_format("%s/morgana/profiles", home);
    assert_true(mg_path_make_directories(folder, 0700, &error));
    assert_false(mg_profile_user_path("../escape", path, &error));
    assert_true(mg_profile_user_path("Small", path, &error));
    assert_true(mg_path_write(path, "{\"version\": 1, \"base\": \"mi210\", \"gpus_per_node\": 4}", &error));

    assert_true(mg_profile_load("SMALL", &profile, &error));
    assert_int_equal(profile.gpus_per_node, 4);
    assert_true(mg_profile_load(path, &profile, &error));
    assert_false(mg_profile_load("smal", &profile, &error));
    assert_true(mg_text_starts_with(error.text, "unknown profile 'smal' (choose from gfx1250, mi210, "));
    assert_true(mg_text_ends_with(error.text, ", small)"));
    assert_true(mg_path_remove(home, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_profiles_have_amds_figures),
        cmocka_unit_test(a_profile_survives_being_written),
        cmocka_unit_test(files_are_read_as_people_save_them),
        cmocka_unit_test(errors_give_the_line_and_the_cause),
        cmocka_unit_test(sizes),
        cmocka_unit_test(the_users_profiles_are_found_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
