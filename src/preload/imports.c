/* Rewrites entries of a loaded library's global offset table. */
#include "preload/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "driver/user_memory.h"
#include "isa/elf.h"
#include "wave/space.h"

/* The dynamic linker protects the whole pages of that segment. */
static bool is_read_only(const struct mg_elf *elf, uint64_t address)
{
    Elf64_Phdr segment;
    for (size_t i = 0; mg_isa_elf_segment(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_RELRO)
            return address / MG_PAGE_SIZE >= segment.p_vaddr / MG_PAGE_SIZE &&
                   address / MG_PAGE_SIZE < (segment.p_vaddr + segment.p_memsz) / MG_PAGE_SIZE;
    return false;
}

static void write_entry(uint64_t address, void *target, bool is_protected)
{
    void *page = mg_user_pointer(address / MG_PAGE_SIZE * MG_PAGE_SIZE);
    if (is_protected && mprotect(page, MG_PAGE_SIZE, PROT_READ | PROT_WRITE) != 0)
        return;
    __atomic_store_n((void **)mg_user_pointer(address), target, __ATOMIC_RELAXED);
    if (is_protected)
        mprotect(page, MG_PAGE_SIZE, PROT_READ);
}

/* glibc has made the addresses in the dynamic segment absolute. */
static uint64_t dynamic_value(const struct link_map *library, int64_t tag)
{
    const Elf64_Dyn *entry = library->l_ld;
    while (entry->d_tag != tag && entry->d_tag != DT_NULL)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

void mg_imports_replace(const void *code, const struct mg_import *imports, size_t count)
{
    Dl_info place;
    struct link_map *library;
    struct mg_elf elf;
    if (!dladdr1(code, &place, (void **)&library, RTLD_DL_LINKMAP) ||
        !mg_isa_open_loaded_elf(&elf, place.dli_fbase, MG_PAGE_SIZE, &(struct mg_error){0}))
        return;
    const Elf64_Sym *symbols = mg_user_pointer(dynamic_value(library, DT_SYMTAB));
    const char *names = mg_user_pointer(dynamic_value(library, DT_STRTAB));
    const Elf64_Rela *slots = mg_user_pointer(dynamic_value(library, DT_JMPREL));
    size_t slot_count = dynamic_value(library, DT_PLTRELSZ) / sizeof *slots;
    for (size_t slot = 0; slot < slot_count; slot++) {
        const char *name = names + symbols[ELF64_R_SYM(slots[slot].r_info)].st_name;
        for (const struct mg_import *import = imports; import < imports + count; import++)
            if (strcmp(name, import->name) == 0)
                write_entry(library->l_addr + slots[slot].r_offset, import->replacement,
                            is_read_only(&elf, slots[slot].r_offset));
    }
}
