/* Walks from a host binary through its bundles to their code objects. */
#include "isa/unpack/fat_binary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "isa/bundle.h"

struct walk {
    mg_code_object_visitor *visit;
    void *context;
    struct mg_error *error;
};

static bool visit_object(const struct walk *walk, const void *image, size_t size)
{
    struct mg_code_object object;
    return mg_isa_open_code_object(&object, image, size, walk->error) &&
           walk->visit(&object, walk->context, walk->error);
}

/* Both return the bytes that the bundle takes, or 0 on failure. */
static size_t visit_plain(const struct walk *walk, const void *image, size_t available)
{
    struct mg_bundle bundle;
    if (!mg_isa_open_bundle(&bundle, image, available, walk->error))
        return 0;
    for (uint64_t i = 0; i < bundle.entry_count; i++) {
        /* The others are the host's empty entry, bitcode and SPIR-V. */
        struct mg_bundle_entry entry = mg_isa_bundle_entry(&bundle, i);
        if (mg_isa_is_elf(entry.bytes, entry.size) && !visit_object(walk, entry.bytes, entry.size))
            return 0;
    }
    return bundle.size;
}

static size_t visit_packed(const struct walk *walk, const void *image, size_t available)
{
    struct mg_packed_bundle packed;
    if (!mg_isa_open_packed_bundle(&packed, image, available, walk->error))
        return 0;
    void *unpacked = malloc(packed.unpacked_size);
    if (!unpacked)
        return mg_error_set(walk->error, "no memory for an offload bundle of %" PRIu64 " bytes",
                            packed.unpacked_size);
    bool done = mg_isa_unpack_bundle(&packed, unpacked, walk->error) &&
                visit_plain(walk, unpacked, packed.unpacked_size) != 0;
    free(unpacked);
    return done ? packed.size : 0;
}

/* A linker leaves one bundle for each source file, with zeros between them. */
static bool visit_bundles(const struct walk *walk, const uint8_t *image, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        size_t taken = 1;
        if (mg_isa_is_packed_bundle(image + offset, size - offset))
            taken = visit_packed(walk, image + offset, size - offset);
        else if (image[offset] != 0)
            taken = visit_plain(walk, image + offset, size - offset);
        if (taken == 0)
            return false;
        offset += taken;
    }
    return true;
}

bool mg_isa_visit_code_objects(const void *image, size_t size, mg_code_object_visitor *visit, void *context,
                               struct mg_error *error)
{
    const struct walk walk = {visit, context, error};
    if (mg_isa_is_bundle(image, size) || mg_isa_is_packed_bundle(image, size))
        return visit_bundles(&walk, image, size);
    if (!mg_isa_is_elf(image, size))
        return mg_error_set(error, "neither an ELF file nor an offload bundle");

    struct mg_elf elf;
    if (!mg_isa_open_elf(&elf, image, size, error))
        return false;
    if (elf.header.e_machine == EM_AMDGPU)
        return visit_object(&walk, image, size);
    struct mg_elf_section section;
    if (!mg_isa_elf_section_named(&elf, ".hip_fatbin", &section) || !section.bytes)
        return mg_error_set(error, "it holds no GPU code (no .hip_fatbin section)");
    return visit_bundles(&walk, section.bytes, section.size);
}
