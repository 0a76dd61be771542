/* Reads programs and libraries. */
#include "doctor/binary.h"

#include "bundle/filter.h"
#include "bundle/kpack.h"
#include "isa/elf.h"

void mg_doctor_add_dynamic_names(const char *path, int64_t tag, struct mg_words *names)
{
    MG_AUTO_UNMAP_ELF struct mg_elf elf;
    mg_isa_map_elf(&elf, path, &(struct mg_error){0});
    size_t cursor = 0;
    for (const char *name; (name = mg_isa_elf_next_dynamic_string(&elf, tag, &cursor));)
        mg_words_add(names, "%s", name);
}

bool mg_doctor_mentions(const char *path, const char *text)
{
    MG_AUTO_UNMAP_ELF struct mg_elf elf;
    return mg_isa_map_elf(&elf, path, &(struct mg_error){0}) && mg_isa_elf_mentions(&elf, text);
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

bool mg_doctor_lacks_code(const char *path, const char *target, char **others, char **archive)
{
    struct mg_target_id id = mg_bundle_target_id(target, mg_bundle_wants_xnack());
    MG_AUTO_UNMAP_ELF struct mg_elf elf;
    mg_isa_map_elf(&elf, path, &(struct mg_error){0});
    struct mg_elf_section section;
    if (mg_isa_elf_section_named(&elf, MG_KPACK_SECTION, &section)) {
        struct mg_kpack_reference reference = {path, section.bytes, section.size, MG_KPACK_ANY_INDEX};
        struct mg_bundle_targets targets = mg_kpack_list_targets(&reference, id.text);
        *others = *targets.names ? mg_text_format("%s", targets.names) : NULL;
        *archive = mg_kpack_expected_path(&reference, target);
        return !targets.runnable;
    }
    *others =
        mg_isa_elf_section_named(&elf, ".hip_fatbin", &section) ? other_targets_in(&section, id.text) : NULL;
    *archive = NULL;
    return *others != NULL;
}
