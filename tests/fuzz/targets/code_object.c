/* Code objects, and the plain and compressed bundles that hold them. */
#include <string.h>
#include <zstd.h>

#include "bundle/filter.h"
#include "fuzz.h"
#include "isa/unpack/fat_binary.h"

#define NAMES "\0kernel\0kernel.kd"
#define ENTRY_ID "hipv4-amdgcn-amd-amdhsa--gfx950"

const unsigned fuzz_rounds = 100000;

static bool lies_in(const struct mg_elf *elf, const void *start, size_t size)
{
    uintptr_t offset = (uintptr_t)start - (uintptr_t)elf->image;
    return offset <= elf->size && size <= elf->size - offset;
}

static bool count_symbols(const struct mg_code_object *object, void *count, struct mg_error *error)
{
    (void)error;
    FUZZ_REQUIRE(memchr(object->processor, '\0', sizeof object->processor));
    struct mg_symbol symbol;
    for (size_t cursor = 0; mg_isa_next_symbol(object, &cursor, &symbol); ++*(unsigned *)count) {
        FUZZ_REQUIRE(lies_in(&object->elf, symbol.name, strlen(symbol.name) + 1));
        FUZZ_REQUIRE(!symbol.bytes || lies_in(&object->elf, symbol.bytes, symbol.available));
        FUZZ_REQUIRE(mg_isa_kernel_name_length(&symbol) <= strlen(symbol.name));
    }
    return true;
}

bool fuzz_try(const uint8_t *bytes, size_t size)
{
    struct mg_error error = {""};
    struct mg_packed_bundle packed;
    struct mg_bundle_targets targets;
    if (mg_isa_open_packed_bundle(&packed, bytes, size, &error) &&
        mg_bundle_filter(&packed, "gfx950", -1, &targets, &error))
        FUZZ_REQUIRE(memchr(targets.names, '\0', sizeof targets.names));

    unsigned symbols = 0;
    error.text[0] = '\0';
    bool opened = mg_isa_visit_code_objects(bytes, size, count_symbols, &symbols, &error);
    FUZZ_REQUIRE(opened || error.text[0]);
    return opened && symbols > 0;
}

struct object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[3];
    uint32_t code[4];
    char names[sizeof NAMES];
};

#define PLACE(member) .sh_offset = offsetof(struct object, member), .sh_size = sizeof object.member

static const struct object object = {
    .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_machine = EM_AMDGPU,
               .e_flags = 0x4f,
               .e_shoff = offsetof(struct object, sections),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = 4,
               .e_shstrndx = 3},
    .sections = {[1] = {.sh_type = SHT_PROGBITS, .sh_addr = 0x1000, PLACE(code)},
                 [2] = {.sh_type = SHT_SYMTAB, .sh_link = 3, PLACE(symbols)},
                 [3] = {.sh_type = SHT_STRTAB, PLACE(names)}},
    .symbols = {[1] = {.st_name = 1, .st_info = STT_FUNC, .st_shndx = 1, .st_value = 0x1000, .st_size = 8},
                [2] = {.st_name = 8, .st_info = STT_OBJECT, .st_shndx = 1, .st_value = 0x1008, .st_size = 8}},
    .names = NAMES,
};

void fuzz_examples(fuzz_example_sink *add)
{
    struct bundle {
        uint8_t magic[24];
        uint64_t count, offset, size, id_length;
        char id[sizeof ENTRY_ID];
        struct object object;
    } bundle = {{0}, 1, offsetof(struct bundle, object), sizeof object, strlen(ENTRY_ID), ENTRY_ID, object};
    memcpy(bundle.magic, "__CLANG_OFFLOAD_BUNDLE__", sizeof bundle.magic);

    struct packed {
        char magic[4];
        uint16_t version, method;
        uint64_t size, unpacked_size, hash;
        uint8_t stream[sizeof bundle];
    } packed = {{'C', 'C', 'O', 'B'}, 3, 1, .unpacked_size = sizeof bundle};
    packed.size = offsetof(struct packed, stream) +
                  ZSTD_compress(packed.stream, sizeof packed.stream, &bundle, sizeof bundle, 1);

    add(&object, sizeof object);
    add(&bundle, sizeof bundle);
    add(&packed, packed.size);
}
