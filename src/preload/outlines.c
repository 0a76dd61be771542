/* Keeps the outlines that HIP was given, and maps their instructions when ROCr freezes an executable. */
#include "preload/outlines.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "base/untraced.h"
#include "bundle/outline.h"
#include "driver/mappings.h"
#include "isa/bundle.h"
#include "preload/imports.h"
#include "preload/library.h"
#include "preload/next.h"
#include "quirks/sparse_table.h"

#define LONGEST_PATH 400 /* Its URI must fit into a finding. */

/* From hsa_ven_amd_loader.h. */
enum {
    EXTENSION_AMD_LOADER = 0x201,
    INFO_STORAGE_MEMORY_BASE = 5,
    INFO_STORAGE_MEMORY_SIZE = 6,
    INFO_LOAD_DELTA = 8,
};

typedef int object_visitor(uint64_t executable, uint64_t object, void *loader);

struct loader {
    void *query_host_address, *query_segment_descriptors, *query_executable;
    int (*iterate_loaded_code_objects)(uint64_t executable, object_visitor *visit, void *loader);
    int (*get_info)(uint64_t object, int attribute, void *value);
};

int hsa_system_get_major_extension_table(uint16_t extension, uint16_t major, size_t size, void *table);

struct known_outline {
    struct mg_outline outline;
    const struct known_outline *older;
};

static _Atomic(const struct known_outline *) newest;

static void remember(struct mg_outline outline)
{
    struct known_outline *known = mg_alloc(sizeof *known);
    *known = (struct known_outline){outline, newest};
    while (!atomic_compare_exchange_weak(&newest, &known->older, known))
        continue;
}

/* A file's name is the same in all ranks, so the monitor reads its source lines once. */
static char *name_whole(const struct mg_outline *outline, const struct mg_bundle *bundle, const char *path)
{
    if (path && strlen(path) <= LONGEST_PATH && !strpbrk(path, "%#?"))
        return mg_text_format("file://%s#offset=%td&size=%zu", path, outline->whole - bundle->image,
                              outline->whole_size);
    return mg_text_format("memory://%d#offset=%p&size=%zu", getpid(), (const void *)outline->whole,
                          outline->whole_size);
}

/* Copies the bundle's table, and points its rows at the outlines, which move in behind it. */
static uint8_t *join(const struct mg_bundle *bundle, const char *path, const struct mg_outline *outlines)
{
    struct mg_bundle_entry last = mg_isa_bundle_entry(bundle, bundle->entry_count - 1);
    size_t table_size = (size_t)((const uint8_t *)last.id + last.id_length - bundle->image);
    size_t at = mg_round_up(table_size, MG_PAGE_SIZE), size = at;
    for (size_t i = 0; i < bundle->entry_count; i++)
        size += mg_round_up(outlines[i].size, MG_PAGE_SIZE);
    uint8_t *joined = memcpy(mg_alloc_sparse(size), bundle->image, table_size);
    for (size_t i = 0; i < bundle->entry_count; i++) {
        struct mg_outline outline = outlines[i];
        if (!outline.bytes)
            continue;
        struct mg_bundle_entry entry = mg_isa_bundle_entry(bundle, i);
        uint64_t row[] = {at, outline.size, entry.id_length};
        memcpy(joined + ((const uint8_t *)entry.id - bundle->image) - sizeof row, row, sizeof row);
        outline.bytes = memcpy(joined + at, outline.bytes, outline.size);
        outline.uri = name_whole(&outline, bundle, path);
        remember(outline);
        at += mg_round_up(outline.size, MG_PAGE_SIZE);
    }
    return joined;
}

const void *mg_outlines_bundle(struct mg_mapped_file file, const char *path, const void *caller)
{
    struct mg_bundle bundle;
    /* Without a shared ROCr, the hook below would not be called. */
    const void *rocr = mg_library_find_from(caller, "hsa_executable_freeze");
    /* A debugger needs the instructions where the host has them, and their debug information. */
    if (!rocr || mg_untraced_is_wanted ||
        !mg_isa_open_bundle(&bundle, file.bytes, file.size, &(struct mg_error){0}) || !bundle.entry_count)
        return NULL;
    MG_AUTO_FREE struct mg_outline *outlines = mg_alloc(bundle.entry_count * sizeof *outlines);
    bool complete = true;
    for (size_t i = 0; complete && i < bundle.entry_count; i++) {
        struct mg_bundle_entry entry = mg_isa_bundle_entry(&bundle, i);
        complete = !entry.size || ((uintptr_t)entry.bytes % MG_PAGE_SIZE == 0 &&
                                   mg_outline_make(&outlines[i], entry.bytes, entry.size));
    }
    const void *joined = complete ? join(&bundle, path, outlines) : NULL;
    for (size_t i = 0; i < bundle.entry_count; i++)
        free(outlines[i].bytes);
    if (joined)
        mg_imports_replace(rocr, &(struct mg_import){"memset", mg_sparse_table_memset}, 1);
    return joined;
}

/* It goes by the bytes, since some versions of HIP hand ROCr a copy. `base` gets the load address. */
static const struct mg_outline *find_outline(const struct loader *loader, uint64_t object, uint64_t *base)
{
    const void *bytes = NULL;
    uint64_t size = 0;
    if (loader->get_info(object, INFO_STORAGE_MEMORY_BASE, (void *)&bytes) ||
        loader->get_info(object, INFO_STORAGE_MEMORY_SIZE, &size) ||
        loader->get_info(object, INFO_LOAD_DELTA, base))
        return NULL;
    for (const struct known_outline *known = newest; known; known = known->older)
        if (known->outline.size == size && memcmp(known->outline.bytes, bytes, size) == 0)
            return &known->outline;
    return NULL;
}

static int map_instructions(uint64_t executable MG_UNUSED, uint64_t object, void *loader)
{
    uint64_t base;
    const struct mg_outline *outline = find_outline(loader, object, &base);
    if (outline && !mg_mappings_complete_outline(base, outline))
        mg_log_fatal("ROCr has loaded a library's code where no GPU can reach it");
    return 0;
}

MG_EXPORT int hsa_executable_freeze(uint64_t executable, const char *options)
{
    int status = MG_LIBRARY_NEXT(hsa_executable_freeze, MG_LIBRARY_ROCR)(executable, options);
    if (status || !newest)
        return status;
    struct loader loader;
    status = MG_LIBRARY_NEXT(hsa_system_get_major_extension_table, MG_LIBRARY_ROCR)(EXTENSION_AMD_LOADER, 1,
                                                                                    sizeof loader, &loader);
    return status ?: loader.iterate_loaded_code_objects(executable, map_instructions, &loader);
}
