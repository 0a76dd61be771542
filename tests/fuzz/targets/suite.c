/* Suite files, which are loaded and never run. */
#include <string.h>

#include "fuzz.h"
#include "launch/suite.h"

const unsigned fuzz_rounds = 4000;

static void check_phase(const struct mg_suite_phase *phase)
{
    for (const struct mg_suite_step *step = phase->steps; step != NULL && step < phase->steps + phase->count;
         step++)
        FUZZ_REQUIRE(step->name && mg_words_contain(step->command.items, "/bin/morgana"));
}

bool fuzz_try(const uint8_t *bytes, size_t size)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/suite.json", fuzz_directory());
    fuzz_write_file(path, bytes, size);

    struct mg_error error = {""};
    struct mg_suite suite;
    if (!mg_suite_load(path, "/bin/morgana", &suite, &error)) {
        FUZZ_REQUIRE(strstr(error.text, "suite.json"));
        return false;
    }
    check_phase(&suite.build);
    check_phase(&suite.test);
    mg_suite_free(&suite);
    return true;
}

void fuzz_examples(fuzz_example_sink *add)
{
    static const char *const examples[] = {
        "{\"version\": 1, \"tests\": [{\"name\": \"a\", \"command\": \"true\"}]}",
        "{\"version\": 1, \"name\": \"all\", \"sdk\": true, \"timeout\": 600, \"profile\": \"MI300X\",\n"
        " \"build\": [\"make\", {\"command\": [\"make\", \"more\"], \"workdir\": \".\"}],\n"
        " \"tests\": [{\"name\": \"b\", \"command\": [\"./b\", \"1\"], \"ranks\": 8, \"num_nodes\": \"2\",\n"
        "            \"gpus_per_node\": 4.0, \"vram\": \"16G\", \"launcher\": \"mpirun\",\n"
        "            \"env\": {\"A\": \"b c\"}}]}",
    };
    for (size_t i = 0; i < MG_COUNT(examples); i++)
        add(examples[i], strlen(examples[i]));
}
