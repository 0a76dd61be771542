/* Reads programs and libraries. */
#include "doctor/binary.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "bundle/filter.h"
#include "isa/elf.h"

static struct mg_mapped_file map(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct mg_mapped_file file = mg_mapped_file_map(descriptor);
    if (descriptor >= 0)
        close(descriptor);
    return file;
}

static bool find_section(struct mg_mapped_file file, const char *name, struct mg_elf_section *section)
{
    struct mg_elf elf;
    return file.bytes && mg_isa_open_elf(&elf, file.bytes, file.size, &(struct mg_error){0}) &&
           mg_isa_elf_section_named(&elf, name, section) && section->bytes;
}

struct mg_words mg_doctor_needed_libraries(const char *path)
{
    struct mg_words names = {0};
    struct mg_mapped_file file = map(path);
    struct mg_elf_section dynamic, strings;
    bool is_dynamic = find_section(file, ".dynamic", &dynamic) && find_section(file, ".dynstr", &strings);
    for (size_t i = 0; is_dynamic && i < dynamic.size / sizeof(Elf64_Dyn); i++) {
        Elf64_Dyn entry;
        memcpy(&entry, dynamic.bytes + i * sizeof entry, sizeof entry);
        const char *name = entry.d_tag == DT_NEEDED ? mg_isa_elf_string(&strings, entry.d_un.d_val) : NULL;
        if (name)
            mg_words_add(&names, "%s", name);
    }
    mg_mapped_file_unmap(file);
    return names;
}

bool mg_doctor_mentions(const char *path, const char *text)
{
    struct mg_mapped_file file = map(path);
    struct mg_elf_section constants;
    bool found = find_section(file, ".rodata", &constants) &&
                 memmem(constants.bytes, constants.size, text, strlen(text));
    mg_mapped_file_unmap(file);
    return found;
}

/* Reads only the bundle's table, since RCCL's code takes gigabytes once unpacked. Returns the bytes that the
 * bundle takes, or 0 if it is damaged. */
static size_t list_bundle(const uint8_t *image, size_t available, const char *target,
                          struct mg_bundle_targets *targets)
{
    struct mg_error ignored;
    struct mg_packed_bundle packed;
    struct mg_bundle bundle;
    if (mg_isa_open_packed_bundle(&packed, image, available, &ignored))
        return mg_bundle_filter(&packed, target, -1, targets, &ignored) ? packed.size : 0;
    if (!mg_isa_open_bundle(&bundle, image, available, &ignored))
        return 0;
    *targets = mg_bundle_list_targets(&bundle, target);
    return bundle.size;
}

/* A linker leaves one bundle for each source file, with zeros between them. */
static char *other_targets_in(const struct mg_elf_section *bundles, const char *target)
{
    struct mg_bundle_targets first = {0}, targets = {0};
    for (size_t offset = 0, taken; offset < bundles->size; offset += taken) {
        const uint8_t *next = bundles->bytes + offset;
        taken = *next ? list_bundle(next, bundles->size - offset, target, &targets) : 1;
        if (!taken || targets.runnable)
            return NULL;
        if (!*first.names)
            first = targets;
    }
    return *first.names ? mg_text_format("%s", first.names) : NULL;
}

char *mg_doctor_other_targets(const char *path, const char *target)
{
    struct mg_mapped_file file = map(path);
    struct mg_elf_section bundles;
    char *others = find_section(file, ".hip_fatbin", &bundles) ? other_targets_in(&bundles, target) : NULL;
    mg_mapped_file_unmap(file);
    return others;
}
