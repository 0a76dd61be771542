/* The files in which a node shows its use of memory. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "node/usage.h"
#include "unit.h"

static void an_update_does_not_bring_back_a_removed_file(void **state MG_UNUSED)
{
    char path[] = "/tmp/morgana-test-XXXXXX";
    int directory = open(mkdtemp(path), O_PATH | O_DIRECTORY);
    assert_true(mg_usage_create(directory, 1));
    MG_AUTO_FREE char *file = mg_text_format("%s/" MG_NODE_GTT_USED_FILE, path, 0);
    mg_usage_set_gpu(directory, 0, false, 4096);
    MG_AUTO_FREE char *text = mg_path_read(file, NULL);
    assert_string_equal(text, "4096\n");

    assert_int_equal(unlink(file), 0);
    mg_usage_set_gpu(directory, 0, false, 0);
    assert_false(mg_path_exists(file));
    close(directory);
    assert_true(mg_path_remove(path, &(struct mg_error){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_update_does_not_bring_back_a_removed_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
