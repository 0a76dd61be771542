/* Most needs follow from what the wheels link. A table has what they load or compile with as they run. */
#include "sdk/wheels.h"

#include <ctype.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "isa/elf.h"
#include "sdk/headers.h"
#include "sdk/interpreter.h"
#include "sdk/packages.h"
#include "sdk/stand_ins.h"

#define ROCM_PATTERN "lib@(amdhip64|amd_comgr|amd_smi|hsa|hip|roc|rccl|MIOpen|migraphx)*"

static const struct {
    const char *distribution;
    char *const *packages, *const *libraries, *const *headers;
} run_time_needs[] = {
    {"amd_mori*",
     .packages = MG_WORDS("libgrpc++1.51t64", "libprotobuf32t64", "libpci3", "libibverbs-dev", "libdrm-dev",
                          "librocm-smi-dev"),
     .headers = MG_WORDS("hsakmt/hsakmttypes.h")},
    {"cupy_rocm*", .packages = MG_WORDS("libhipcub-dev", "librocthrust-dev")},
    {"jax_rocm7_pjrt-*", .libraries = MG_WORDS("libhipblaslt.so.1", "libhipfft.so.0", "libhiprand.so.1")},
    {"tilelang-*", .packages = MG_WORDS("librocwmma-dev"), .headers = MG_WORDS(MG_SDK_ROCWMMA_HEADER)},
    {"triton-*", .packages = MG_WORDS("gcc", "libpython3-dev")},
};

struct survey {
    const char *root;
    json_t *installed;
    json_t *offered;  /* Read when it is first needed. */
    json_t *linked;   /* For each soname, the functions that a stand-in for it would need. */
    json_t *provided; /* The sonames that the wheels have themselves. */
    struct mg_sdk_needs needs;
};

bool mg_sdk_is_rocm_library(const char *path)
{
    return fnmatch(ROCM_PATTERN, basename(path), FNM_EXTMATCH) == 0 &&
           !mg_text_starts_with(basename(path), "librocksdb");
}

static void add_once(struct mg_words *words, const char *word)
{
    if (!mg_words_contain(words->items, word))
        mg_words_add(words, "%s", word);
}

/* Returns whether the package is installed or can be. */
static bool want_package(struct survey *survey, const char *name)
{
    if (json_object_get(survey->installed, name))
        return true;
    if (!survey->offered)
        survey->offered = mg_sdk_offered_packages(survey->root);
    if (!json_object_get(survey->offered, name))
        return false;
    add_once(&survey->needs.packages, name);
    return true;
}

/* Debian names a library's package after its soname: libamd_comgr.so.3 is in libamd-comgr3. */
static bool want_package_of(struct survey *survey, const char *soname)
{
    const char *suffix = strstr(soname, ".so.");
    if (!suffix || !mg_sdk_is_rocm_library(soname))
        return false;
    for (char *const *joint = MG_WORDS("", "-"); *joint; joint++) {
        MG_AUTO_FREE char *name =
            mg_text_format("%.*s%s%s", (int)(suffix - soname), soname, *joint, suffix + strlen(".so."));
        for (char *letter = name; *letter; letter++)
            *letter = *letter == '_' ? '-' : (char)tolower((unsigned char)*letter);
        if (want_package(survey, name))
            return true;
    }
    return false;
}

static bool has_library(const char *root, const char *soname)
{
    MG_AUTO_FREE char *path = mg_text_format("%s" MG_SDK_LIBRARIES "/%s", root, soname);
    return mg_path_exists(path);
}

static void want_library(struct survey *survey, const char *soname, json_t *functions)
{
    if (json_object_get(survey->provided, soname) ||
        (has_library(survey->root, soname) && !mg_sdk_stand_in_lacks(survey->root, soname, functions)))
        return;
    MG_AUTO_FREE char *twin = mg_sdk_library_twin(soname);
    bool has_twin = twin && (has_library(survey->root, twin) || want_package_of(survey, twin));
    if (!has_twin && want_package_of(survey, soname)) {
        add_once(&survey->needs.libraries, soname);
    } else if (twin ? has_twin : mg_sdk_can_stand_in(soname)) {
        add_once(&survey->needs.libraries, soname);
        json_object_set(survey->needs.stand_ins, soname, functions);
    }
}

static json_t *note_library(struct survey *survey, const char *soname)
{
    if (!json_object_get(survey->linked, soname))
        json_object_set_new(survey->linked, soname, json_object());
    return json_object_get(survey->linked, soname);
}

static void read_library(struct survey *survey, const char *path)
{
    MG_AUTO_UNMAP_ELF struct mg_elf elf;
    mg_isa_map_elf(&elf, path, &(struct mg_error){0});
    json_object_set_new(survey->provided, basename(path), json_true());
    const char *soname = mg_isa_elf_next_dynamic_string(&elf, DT_SONAME, &(size_t){0});
    if (soname)
        json_object_set_new(survey->provided, soname, json_true());
    for (size_t cursor = 0; (soname = mg_isa_elf_next_dynamic_string(&elf, DT_NEEDED, &cursor));)
        if (!strchr(soname, '/') && (mg_sdk_is_rocm_library(soname) || mg_sdk_can_stand_in(soname)))
            mg_sdk_add_imports(&elf, soname, note_library(survey, soname));
}

static void read_distribution(struct survey *survey, const char *name)
{
    for (size_t i = 0; i < MG_COUNT(run_time_needs); i++) {
        if (fnmatch(run_time_needs[i].distribution, name, FNM_CASEFOLD) != 0)
            continue;
        for (char *const *package = run_time_needs[i].packages; package && *package; package++)
            want_package(survey, *package);
        for (char *const *soname = run_time_needs[i].libraries; soname && *soname; soname++)
            note_library(survey, *soname);
        for (char *const *header = run_time_needs[i].headers; header && *header; header++)
            if (mg_sdk_lacks_header(survey->root, *header))
                add_once(&survey->needs.headers, *header);
    }
}

static int by_name(const FTSENT **one, const FTSENT **other)
{
    return strcmp((*one)->fts_name, (*other)->fts_name);
}

static void read_wheels(struct survey *survey, const char *venv)
{
    FTS *walk = fts_open(MG_WORDS(venv), FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && mg_text_ends_with(entry->fts_name, ".dist-info"))
            read_distribution(survey, entry->fts_name);
        else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SL) && strstr(entry->fts_name, ".so"))
            read_library(survey, entry->fts_path);
    }
    if (walk)
        fts_close(walk);
}

struct mg_sdk_needs mg_sdk_find_needs(const char *venv, const char *root)
{
    if (!venv)
        return (struct mg_sdk_needs){0};
    struct survey survey = {.root = root,
                            .installed = mg_sdk_packages(root),
                            .linked = json_object(),
                            .provided = json_object(),
                            .needs.stand_ins = json_object()};
    read_wheels(&survey, venv);
    const char *soname;
    json_t *functions;
    json_object_foreach (survey.linked, soname, functions)
        want_library(&survey, soname, functions);
    if ((survey.needs.python = mg_sdk_missing_interpreter(venv, root)))
        want_package(&survey, survey.needs.python);
    json_decref(survey.installed);
    json_decref(survey.offered);
    json_decref(survey.linked);
    json_decref(survey.provided);
    return survey.needs;
}

void mg_sdk_needs_free(struct mg_sdk_needs *needs)
{
    mg_words_free(&needs->packages);
    mg_words_free(&needs->libraries);
    mg_words_free(&needs->headers);
    json_decref(needs->stand_ins);
    free(needs->python);
    *needs = (struct mg_sdk_needs){0};
}

bool mg_sdk_needs_function(const struct mg_sdk_needs *needs, const char *name)
{
    for (size_t i = 0; i < needs->libraries.count; i++)
        if (json_object_get(json_object_get(needs->stand_ins, needs->libraries.items[i]), name))
            return true;
    return false;
}

static void describe(char **text, const char *kind, const struct mg_words *names)
{
    enum {
        SHOWN = 12
    };
    for (size_t i = 0; i < mg_min(names->count, SHOWN); i++)
        mg_text_append(text, "%s%s %s", !i && *text ? "; " : "", i ? "" : kind, names->items[i]);
    if (names->count > SHOWN)
        mg_text_append(text, " and %zu more", names->count - SHOWN);
}

char *mg_sdk_describe_needs(const struct mg_sdk_needs *needs)
{
    MG_AUTO_WORDS struct mg_words stand_ins = {0};
    for (size_t i = 0; i < needs->libraries.count; i++)
        if (json_object_get(needs->stand_ins, needs->libraries.items[i]))
            mg_words_add(&stand_ins, "%s", needs->libraries.items[i]);
    char *text = NULL;
    describe(&text, "the packages", &needs->packages);
    describe(&text, "stand-ins for", &stand_ins);
    describe(&text, "the headers", &needs->headers);
    if (needs->python)
        mg_text_append(&text, "%sits interpreter, %s", text ? "; " : "", needs->python);
    return text;
}
