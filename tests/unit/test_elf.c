/* The ELF reader, on this program's own file and on its image in memory. */
#include <string.h>

#include "isa/elf.h"
#include "unit.h"

/* The linker's marks for the two ends of this program's image. */
extern const char image_start[] __asm__("__ehdr_start"), image_end[] __asm__("_end");

static bool needs(const struct mg_elf *elf, const char *library)
{
    const char *name;
    for (size_t cursor = 0; (name = mg_isa_elf_next_dynamic_string(elf, DT_NEEDED, &cursor));)
        if (strcmp(name, library) == 0)
            return true;
    return false;
}

static bool find_symbol(const struct mg_elf *elf, const char *wanted, Elf64_Sym *symbol)
{
    struct mg_elf_symbols symbols;
    assert_true(mg_isa_elf_symbols(elf, &symbols));
    const char *name;
    for (size_t i = 0; (name = mg_isa_elf_symbol(&symbols, i, symbol)); i++)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static void a_file_has_libraries_symbols_and_constants(void **state)
{
    (void)state;
    MG_AUTO_UNMAP_ELF struct mg_elf elf;
    assert_true(mg_isa_map_elf(&elf, "/proc/self/exe", &(struct mg_error){0}));
    assert_true(needs(&elf, "libc.so.6"));
    assert_false(needs(&elf, "libamdhip64.so.7"));
    Elf64_Sym symbol;
    assert_true(find_symbol(&elf, "mg_isa_map_elf", &symbol));
    assert_int_equal(symbol.st_value, (uintptr_t)mg_isa_map_elf - (uintptr_t)image_start);

    char text[] = "no constant has this text";
    assert_true(mg_isa_elf_mentions(&elf, "/proc/self/exe"));
    text[0] = (char)('0' + (elf.size & 1));
    assert_false(mg_isa_elf_mentions(&elf, text));
}

/* Lays the file out as a loader does. The real image will not do, since ld.so relocates its dynamic entries.
 */
static void a_loaded_image_has_the_dynamic_symbols_of_its_file(void **state)
{
    (void)state;
    MG_AUTO_UNMAP_ELF struct mg_elf file;
    assert_true(mg_isa_map_elf(&file, "/proc/self/exe", &(struct mg_error){0}));
    size_t size = (uintptr_t)image_end - (uintptr_t)image_start;
    uint8_t *image = test_calloc(size, 1);
    Elf64_Phdr segment;
    for (size_t i = 0; mg_isa_elf_segment(&file, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            memcpy(image + segment.p_vaddr, file.image + segment.p_offset, segment.p_filesz);

    struct mg_elf loaded;
    struct mg_elf_symbols symbols;
    struct mg_elf_section expected;
    assert_true(mg_isa_open_loaded_elf(&loaded, image, size, &(struct mg_error){0}));
    assert_true(mg_isa_elf_symbols(&loaded, &symbols));
    assert_true(mg_isa_elf_section_named(&file, ".dynsym", &expected));
    assert_int_equal(symbols.entries.size, expected.size);
    assert_true(find_symbol(&loaded, "_cmocka_run_group_tests", &(Elf64_Sym){0}));
    assert_true(needs(&loaded, "libc.so.6"));
    test_free(image);
}

static void what_is_no_elf_file_maps_as_an_empty_one(void **state)
{
    (void)state;
    const char *paths[] = {"/nonexistent", "/dev/null", "/", MG_SOURCE_DIR "/README.md"};
    for (size_t i = 0; i < MG_COUNT(paths); i++) {
        MG_AUTO_UNMAP_ELF struct mg_elf elf;
        struct mg_error error = {""};
        assert_false(mg_isa_map_elf(&elf, paths[i], &error));
        assert_string_not_equal(error.text, "");
        assert_false(needs(&elf, "libc.so.6"));
        assert_false(mg_isa_elf_mentions(&elf, "morgana"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_has_libraries_symbols_and_constants),
        cmocka_unit_test(a_loaded_image_has_the_dynamic_symbols_of_its_file),
        cmocka_unit_test(what_is_no_elf_file_maps_as_an_empty_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
