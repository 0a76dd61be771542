/* Writes the results of a suite as JUnit XML. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "launch/suite.h"
#include "json/json.h"

#define NANOSECONDS 1e9

/* XML cannot hold most control characters, U+FFFE or U+FFFF, even as references. Parsers turn a bare
 * carriage return into a newline. */
static void write_text(FILE *xml, const char *raw)
{
    json_auto_t *valid = mg_json_text(raw ? raw : "");
    for (const char *text = json_string_value(valid); *text; text++) {
        if (strchr("<>&\"\r", *text)) {
            fprintf(xml, "&#%d;", *text);
        } else if (mg_text_starts_with(text, "\xef\xbf\xbe") || mg_text_starts_with(text, "\xef\xbf\xbf")) {
            fputc('?', xml);
            text += 2;
        } else {
            fputc((unsigned char)*text < ' ' && !strchr("\t\n", *text) ? '?' : *text, xml);
        }
    }
}

static void write_attribute(FILE *xml, const char *name, const char *value)
{
    fprintf(xml, " %s=\"", name);
    write_text(xml, value);
    fputc('"', xml);
}

static void write_case(FILE *xml, const char *class_name, const struct mg_suite_step *step)
{
    fputs("    <testcase", xml);
    write_attribute(xml, "classname", class_name);
    write_attribute(xml, "name", step->name);
    fprintf(xml, " time=\"%.3f\">", (double)step->nanoseconds / NANOSECONDS);
    if (step->verdict != MG_VERDICT_PASSED) {
        bool skipped = step->verdict == MG_VERDICT_SKIPPED;
        fputs(skipped ? "<skipped" : "<failure", xml);
        if (!skipped)
            write_attribute(xml, "type", mg_suite_verdict_name(step->verdict));
        write_attribute(xml, "message", step->reason);
        fputs("/>", xml);
    }
    const char *const elements[] = {"system-out", "system-err"};
    for (size_t i = 0; i < MG_COUNT(elements); i++) {
        if (!step->output[i])
            continue;
        fprintf(xml, "<%s>", elements[i]);
        write_text(xml, step->output[i]);
        fprintf(xml, "</%s>", elements[i]);
    }
    fputs("</testcase>\n", xml);
}

static void write_phase(FILE *xml, const char *name, const struct mg_suite_phase *phase)
{
    size_t skipped = mg_suite_count(phase, MG_VERDICT_SKIPPED);
    uint64_t nanoseconds = 0;
    for (size_t i = 0; i < phase->count; i++)
        nanoseconds += phase->steps[i].nanoseconds;
    fputs("  <testsuite", xml);
    write_attribute(xml, "name", name);
    fprintf(xml, " tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\" time=\"%.3f\">\n",
            phase->count, phase->count - skipped - mg_suite_count(phase, MG_VERDICT_PASSED), skipped,
            (double)nanoseconds / NANOSECONDS);
    for (size_t i = 0; i < phase->count; i++)
        write_case(xml, name, &phase->steps[i]);
    fputs("  </testsuite>\n", xml);
}

bool mg_suite_write_junit(const struct mg_suite *suite, const char *path, struct mg_error *error)
{
    FILE *xml = mg_path_begin_output(path, error);
    if (!xml)
        return false;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", xml);
    /* A failed build must show, since tests that are only skipped read as success. */
    MG_AUTO_FREE char *build_name = mg_text_format("%s.build", suite->name);
    if (mg_suite_count(&suite->build, MG_VERDICT_PASSED) < suite->build.count)
        write_phase(xml, build_name, &suite->build);
    write_phase(xml, suite->name, &suite->test);
    fputs("</testsuites>\n", xml);
    return mg_path_end_output(xml, path, error);
}
