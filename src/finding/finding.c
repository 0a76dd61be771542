/* Builds findings, and puts them into words. */
#include "finding/finding.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

const struct mg_finding_kind_info *mg_finding_kind_info(enum mg_finding_kind kind)
{
    static const struct mg_finding_kind_info kinds[] = {
#define KIND(identifier, ...) {__VA_ARGS__},
#include "finding/kinds.def"
    };
    return &kinds[kind];
}

void mg_finding_say(struct mg_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->message, sizeof finding->message, format, arguments);
    va_end(arguments);
}

void mg_finding_note(struct mg_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->note, sizeof finding->note, format, arguments);
    va_end(arguments);
}

void mg_finding_advise(struct mg_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->advice, sizeof finding->advice, format, arguments);
    va_end(arguments);
}

const char *mg_finding_advice(const struct mg_finding *finding)
{
    return finding->advice[0] ? finding->advice : mg_finding_kind_info(finding->kind)->advice;
}

void mg_finding_add_site(struct mg_finding *finding, struct mg_site site)
{
    assert(finding->site_count < MG_FINDING_MAX_SITES);
    finding->sites[finding->site_count++] = site;
}

void mg_finding_note_range(struct mg_finding *finding, uint64_t address, uint64_t start, uint64_t size,
                           const char *what, bool is_freed)
{
    const char *relation = "into";
    uint64_t bytes = address - start;
    if (address < start) {
        relation = "before";
        bytes = start - address;
    } else if (bytes >= size) {
        relation = "past the end of";
        bytes -= size;
    }
    mg_finding_note(finding, "%" PRIu64 " bytes %s a %s%" PRIu64 "-byte %s at 0x%" PRIx64, bytes, relation,
                    is_freed ? "freed " : "", size, what, start);
}

static bool spans_gpus(const struct mg_finding *finding)
{
    const struct mg_site *sites = finding->sites;
    return finding->site_count > 1 && !sites[0].on_host && !sites[1].on_host && sites[0].gpu >= 0 &&
           sites[1].gpu >= 0 && (sites[0].rank != sites[1].rank || sites[0].gpu != sites[1].gpu);
}

static void append_sites(char **text, const struct mg_finding *finding, char *const *sources, bool on_host)
{
    for (uint32_t i = 0; i < finding->site_count; i++) {
        const struct mg_site *site = &finding->sites[i];
        if (site->on_host != on_host)
            continue;
        mg_site_append_text(text, "  ", site, sources[i]);
        if (!on_host && spans_gpus(finding) && site->rank >= 0)
            mg_text_append(text, "\n      on rank %d, GPU %d", site->rank, site->gpu);
        else if (!on_host && spans_gpus(finding))
            mg_text_append(text, "\n      on GPU %d", site->gpu);
        /* Once is enough for two sites of one launch. */
        if (i + 1 == finding->site_count ||
            memcmp(&site[0].launch, &site[1].launch, sizeof site->launch) != 0)
            mg_site_append_launch(text, "      ", &site->launch);
    }
}

char *mg_finding_text(const struct mg_finding *finding, int32_t rank, char *const *sources)
{
    char *text = NULL;
    if (rank >= 0)
        mg_text_append(&text, "rank %d%s", rank, finding->gpu >= 0 ? ", " : ": ");
    if (finding->gpu >= 0)
        mg_text_append(&text, "GPU %d: ", finding->gpu);
    mg_text_append(&text, "%s", finding->message);
    append_sites(&text, finding, sources, false);
    if (finding->note[0])
        mg_text_append(&text, "\n  %s", finding->note);
    append_sites(&text, finding, sources, true);
    const char *advice = mg_finding_advice(finding);
    if (advice)
        mg_text_append(&text, "\n  %s", advice);
    return text;
}
