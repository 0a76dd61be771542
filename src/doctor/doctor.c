/* Runs the checks, and keeps their findings. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "doctor/checks.h"

void mg_doctor_report(struct mg_examination *examination, const char *check, char *problem, char *remedy)
{
    for (size_t i = 0; i < examination->finding_count; i++) {
        if (strcmp(examination->findings[i].problem, problem) == 0) {
            free(problem);
            free(remedy);
            return;
        }
    }
    examination->findings = mg_alloc_grow(examination->findings, &examination->finding_capacity,
                                          examination->finding_count + 1, sizeof *examination->findings);
    examination->findings[examination->finding_count++] = (struct mg_diagnosis){check, problem, remedy};
}

char *mg_doctor_capture(char *const *command)
{
    MG_AUTO_FREE char *line = mg_text_quote_all(command);
    mg_text_append(&line, " 2>&1 </dev/null");
    FILE *output = popen(line, "re");
    if (!output)
        return NULL;
    char *text = mg_path_read_descriptor(fileno(output), NULL);
    pclose(output);
    return text;
}

char *mg_doctor_install_command(const struct mg_examination *examination)
{
    return mg_text_quote_all(
        MG_WORDS("morgana", "sdk", "install", examination->venv ? "--venv" : NULL, examination->venv));
}

void mg_doctor_examine(struct mg_examination *examination)
{
    mg_doctor_check_libraries(examination);
    mg_doctor_check_variables(examination);
    mg_doctor_check_numpy(examination);
    mg_doctor_check_host(examination);
}

void mg_doctor_free(struct mg_examination *examination)
{
    for (size_t i = 0; i < examination->installation_count; i++)
        free(examination->installations[i].path);
    for (size_t i = 0; i < examination->finding_count; i++) {
        free(examination->findings[i].problem);
        free(examination->findings[i].remedy);
    }
    mg_sdk_needs_free(&examination->needs);
    free(examination->installations);
    free(examination->findings);
}
