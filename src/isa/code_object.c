/* Finds a code object's processor and symbols. */
#include "isa/code_object.h"

#include <stdio.h>
#include <string.h>

#include "isa/target.h"

#define MACHINE_MASK 0xff
#define DESCRIPTOR_SUFFIX ".kd"
#define TRIPLE "amdgcn-amd-amdhsa--"

static bool is_processor_character(uint8_t character)
{
    return (character >= 'a' && character <= 'z') || (character >= '0' && character <= '9') ||
           character == '-';
}

/* The metadata spells out the target, which spares a list of all of AMD's processors. */
static bool name_from_metadata(struct mg_code_object *object)
{
    struct mg_elf_section note;
    if (!mg_isa_elf_section_of_type(&object->elf, SHT_NOTE, &note) || !note.bytes)
        return false;
    const uint8_t *name = memmem(note.bytes, note.size, TRIPLE, strlen(TRIPLE));
    if (!name)
        return false;
    name += strlen(TRIPLE);
    size_t limit = mg_min(note.bytes + note.size - name, sizeof object->processor - 1);
    for (size_t i = 0; i < limit && is_processor_character(name[i]); i++)
        object->processor[i] = (char)name[i];
    return object->processor[0] != '\0';
}

static void name_processor(struct mg_code_object *object)
{
    unsigned machine = object->elf.header.e_flags & MACHINE_MASK;
    for (enum mg_target target = 0; target < MG_TARGET_COUNT; target++) {
        if (mg_isa_features(target)->elf_machine == machine) {
            snprintf(object->processor, sizeof object->processor, "%s", mg_isa_target_name(target));
            return;
        }
    }
    if (!name_from_metadata(object))
        snprintf(object->processor, sizeof object->processor, "processor %#x", machine);
}

bool mg_isa_open_code_object(struct mg_code_object *object, const void *image, size_t size,
                             struct mg_error *error)
{
    *object = (struct mg_code_object){0};
    if (!mg_isa_open_elf(&object->elf, image, size, error))
        return false;
    if (object->elf.header.e_machine != EM_AMDGPU)
        return mg_error_set(error, "not an AMDGPU code object");
    name_processor(object);
    if (mg_isa_elf_section_of_type(&object->elf, SHT_SYMTAB, &object->symbols) ||
        mg_isa_elf_section_of_type(&object->elf, SHT_DYNSYM, &object->symbols))
        mg_isa_elf_section(&object->elf, object->symbols.header.sh_link, &object->names);
    return true;
}

static bool describe(const struct mg_code_object *object, const Elf64_Sym *entry, struct mg_symbol *symbol)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    struct mg_elf_section section;
    if ((type != STT_FUNC && type != STT_OBJECT) || entry->st_shndx == SHN_UNDEF ||
        !mg_isa_elf_section(&object->elf, entry->st_shndx, &section))
        return false;
    *symbol = (struct mg_symbol){
        .name = mg_isa_elf_string(&object->names, entry->st_name),
        .address = entry->st_value,
        .size = entry->st_size,
        .is_code = type == STT_FUNC,
    };
    uint64_t offset = entry->st_value - section.header.sh_addr;
    if (offset < section.size) {
        symbol->bytes = section.bytes + offset;
        symbol->available = section.size - offset;
    }
    return symbol->name != NULL;
}

bool mg_isa_next_symbol(const struct mg_code_object *object, size_t *cursor, struct mg_symbol *symbol)
{
    while (*cursor < object->symbols.size / sizeof(Elf64_Sym)) {
        Elf64_Sym entry;
        memcpy(&entry, object->symbols.bytes + ((*cursor)++ * sizeof entry), sizeof entry);
        if (describe(object, &entry, symbol))
            return true;
    }
    return false;
}

size_t mg_isa_kernel_name_length(const struct mg_symbol *symbol)
{
    const char *suffix = strrchr(symbol->name, '.');
    return !symbol->is_code && suffix && strcmp(suffix, DESCRIPTOR_SUFFIX) == 0 ? suffix - symbol->name : 0;
}
