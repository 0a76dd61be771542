/* Takes the rest of rocWMMA from Debian's source package. The stand-ins are in headers/. */
#include "sdk/headers.h"

#include <string.h>

#include "base/log.h"
#include "base/path.h"

#define ROCWMMA_INTERNALS "rocwmma/internal/accessors.hpp"

static const struct {
    const char *stem, *text;
} stand_ins[] = {
#include "headers.inc"
};

/* librocwmma-dev 7.2.4 leaves out all of internal/, without which none of it compiles. apt checks the source
 * package's signature as it does any other's. */
static const char complete_rocwmma[] =
    "work=$(mktemp -d); trap 'rm -r $work' EXIT; cd $work; mkdir -p lists/partial\n"
    "sed -n 's/^deb /deb-src /p' /etc/apt/sources.list $(find /etc/apt/sources.list.d -name '*.list') "
    ">sources\n"
    "set -- -oDir::Etc::SourceList=$work/sources -oDir::Etc::SourceParts=- -oDir::State::Lists=$work/lists "
    "-oDir::Cache=$work\n"
    "apt-get \"$@\" update\n"
    "apt-get \"$@\" source --download-only "
    "$(dpkg-query -Wf '${source:Package}=${source:Version}' " MG_SDK_ROCWMMA_PACKAGE ")\n"
    "tar -xf *.orig.tar.?z --wildcards '*/include/rocwmma/internal/*'\n"
    "cp -r $(find . -path '*/include/rocwmma/internal') /usr/include/rocwmma\n";

static const char *stand_in_for(const char *header)
{
    const char *name = basename(header);
    for (size_t i = 0; i < MG_COUNT(stand_ins); i++)
        if (mg_text_starts_with(name, stand_ins[i].stem) && name[strlen(stand_ins[i].stem)] == '.')
            return stand_ins[i].text;
    mg_log_fatal("morgana was built without a stand-in for %s", header);
}

static char *read_header(const char *root, const char *header)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/usr/include/%s", root, header);
    return mg_path_read(path, NULL);
}

static bool is_rocwmma_incomplete(const char *root)
{
    MG_AUTO_FREE char *text = read_header(root, MG_SDK_ROCWMMA_HEADER);
    MG_AUTO_FREE char *internals = read_header(root, ROCWMMA_INTERNALS);
    return text && strstr(text, "\"internal/accessors.hpp\"") && !internals;
}

bool mg_sdk_lacks_header(const char *root, const char *header)
{
    MG_AUTO_FREE char *text = read_header(root, header);
    return !text || (strcmp(header, MG_SDK_ROCWMMA_HEADER) == 0 && is_rocwmma_incomplete(root));
}

static bool write_stand_in(const struct mg_sdk_draft *draft, const char *header)
{
    MG_AUTO_FREE char *path = mg_text_format("/usr/include/%s", header);
    return mg_sdk_write(draft, path, stand_in_for(header));
}

bool mg_sdk_add_headers(const struct mg_sdk_draft *draft, const struct mg_words *headers)
{
    if (is_rocwmma_incomplete(draft->root)) {
        MG_AUTO_FREE char *output = NULL;
        struct mg_sdk_step step = {.title = "fetching the headers that " MG_SDK_ROCWMMA_PACKAGE " leaves out",
                                   .command = MG_WORDS("sh", "-ec", complete_rocwmma),
                                   .output = &output};
        if (!mg_sdk_run_step(draft, &step)) {
            mg_log("the mirror did not give rocWMMA's source, so " MG_SDK_ROCWMMA_HEADER
                   " is a stand-in, which can be included but not used; the log is %s",
                   draft->log_path);
            if (!write_stand_in(draft, MG_SDK_ROCWMMA_HEADER))
                return false;
        }
    }
    for (size_t i = 0; i < headers->count; i++)
        if (mg_sdk_lacks_header(draft->root, headers->items[i]) && !write_stand_in(draft, headers->items[i]))
            return false;
    return true;
}
