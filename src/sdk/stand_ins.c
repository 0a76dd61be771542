/* Writes each stand-in as C, from what the wheels import, and has the SDK's compiler build it. */
#include "sdk/stand_ins.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "sdk/packages.h"

#define SOURCES "/var/lib/morgana/stand-ins"
#define MARK "the SDK has only a stand-in for"

static const struct stand_in {
    const char *sonames, *functions, *title;
    bool has_status; /* Its functions return an error. Those of the others cannot, and so end the program. */
} kinds[] = {
    {"libroctracer64.so.*", "roctracer_*", "roctracer", .has_status = true},
    {"librocprofiler-sdk.so.*", "rocprofiler_!(register_*)", "rocprofiler-sdk", .has_status = true},
    {"librocprofiler-sdk-attach.so.*", "rocprofiler_attach_*", "rocprofiler-sdk", .has_status = true},
    {"librocprofiler-sdk-rocpd.so.*", "rocpd_*", "rocprofiler-sdk", .has_status = true},
    /* mori's wheel is linked on Ubuntu 24.04, to all that its gRPC depends on. */
    {"libabsl_*.so.20220623", "_ZN?(K)4absl*", "Abseil 20220623", .has_status = false},
    {"libre2.so.10", "_ZN?(K)3re2*", "RE2", .has_status = false},
};

static const char *const twins[][2] = {
    {"librocm_smi64.so.1", "librocm_smi64.so.7"},
    {"librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"},
};

/* AMD's TheRock ships zlib and its like under this prefix, with a symbol version of its own. */
#define RENAMED_PREFIX "librocm_sysdeps_"

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* Names from wheels go into C, a linker script and paths. */
static bool is_plain(const char *name)
{
    return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-")];
}

char *mg_sdk_library_twin(const char *soname)
{
    for (size_t i = 0; i < MG_COUNT(twins); i++)
        if (strcmp(soname, twins[i][0]) == 0)
            return mg_text_format("%s", twins[i][1]);
    if (!mg_text_starts_with(soname, RENAMED_PREFIX) || !is_plain(soname))
        return NULL;
    const char *name = soname + strlen(RENAMED_PREFIX);
    return mg_text_format("%s%s", mg_text_starts_with(name, "lib") ? "" : "lib", name);
}

static const struct stand_in *find_kind(const char *soname)
{
    for (size_t i = 0; i < MG_COUNT(kinds); i++)
        if (matches(kinds[i].sonames, soname) && is_plain(soname))
            return &kinds[i];
    return NULL;
}

bool mg_sdk_can_stand_in(const char *soname)
{
    return find_kind(soname) != NULL;
}

static bool read_at(const struct mg_elf_section *section, size_t offset, void *entry, size_t size)
{
    if (offset > section->size || size > section->size - offset)
        return false;
    memcpy(entry, section->bytes + offset, size);
    return true;
}

struct import {
    const char *library, *version;
};

/* A dynamic symbol that has a version also names its library. For any other, both are "". */
static struct import find_import(const struct mg_elf *elf, const struct mg_elf_section *names, size_t symbol)
{
    struct mg_elf_section indices, files;
    Elf64_Versym index;
    Elf64_Verneed file = {.vn_next = mg_isa_elf_section_of_type(elf, SHT_GNU_versym, &indices) &&
                                     mg_isa_elf_section_of_type(elf, SHT_GNU_verneed, &files) &&
                                     mg_isa_elf_entry(&indices, symbol, &index, sizeof index)};
    for (size_t at = 0; file.vn_next && read_at(&files, at, &file, sizeof file); at += file.vn_next) {
        Elf64_Vernaux version = {.vna_next = 1};
        for (size_t next = at + file.vn_aux;
             version.vna_next && read_at(&files, next, &version, sizeof version); next += version.vna_next)
            if (version.vna_other == index)
                return (struct import){mg_isa_elf_string(names, file.vn_file) ?: "",
                                       mg_isa_elf_string(names, version.vna_name) ?: ""};
    }
    return (struct import){"", ""};
}

void mg_sdk_add_imports(const struct mg_elf *elf, const char *soname, json_t *functions)
{
    const struct stand_in *kind = find_kind(soname);
    MG_AUTO_FREE char *twin = mg_sdk_library_twin(soname);
    struct mg_elf_symbols symbols;
    if ((!kind && !twin) || !mg_isa_elf_section_of_type(elf, SHT_DYNSYM, &symbols.entries) ||
        !mg_isa_elf_section(elf, symbols.entries.header.sh_link, &symbols.names))
        return;
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = mg_isa_elf_symbol(&symbols, i, &symbol)); i++) {
        if (symbol.st_shndx != SHN_UNDEF || !*name || !is_plain(name))
            continue;
        struct import import = find_import(elf, &symbols.names, i);
        /* A weak reference asks whether the function exists, and it does not. */
        bool is_wanted = *import.version
                             ? strcmp(import.library, soname) == 0 && is_plain(import.version)
                             : kind && ELF64_ST_BIND(symbol.st_info) != STB_WEAK &&
                                   matches(kind->functions, name) && !json_object_get(functions, name);
        if (is_wanted)
            json_object_set_new(functions, name, json_string(import.version));
    }
}

/* The functions of the root's stand-in and the given ones. Returns whether that is more than it has. */
static bool merge_functions(const char *root, const char *soname, json_t *functions, json_t **all)
{
    MG_AUTO_FREE char *path = mg_text_format("%s" SOURCES "/%s.json", root, soname);
    *all = json_load_file(path, 0, NULL) ?: json_object();
    bool grew = false;
    const char *name;
    json_t *version;
    json_object_foreach (functions, name, version) {
        json_t *had = json_object_get(*all, name);
        if (!had || (json_string_length(version) && !json_string_length(had))) {
            json_object_set(*all, name, version);
            grew = true;
        }
    }
    return grew;
}

bool mg_sdk_stand_in_lacks(const char *root, const char *soname, json_t *functions)
{
    MG_AUTO_FREE char *path = mg_text_format("%s" MG_SDK_LIBRARIES "/%s", root, soname);
    MG_AUTO_UNMAP_ELF struct mg_elf elf;
    if (!mg_isa_map_elf(&elf, path, &(struct mg_error){0}) || !mg_isa_elf_mentions(&elf, MARK))
        return false;
    json_t *all;
    bool lacks = merge_functions(root, soname, functions, &all);
    json_decref(all);
    return lacks;
}

/* Functions with no version are found in the twin itself, which is linked. */
static char *write_forwarding_source(const char *twin, json_t *functions)
{
    char *source =
        mg_text_format("#include <dlfcn.h>\n"
                       "static const char why[] __attribute__((used)) = \"" MARK " this name\";\n");
    const char *name;
    json_t *version;
    size_t count = 0;
    json_object_foreach (functions, name, version) {
        mg_text_append(&source,
                       "static void *target%1$zu __attribute__((used));\n"
                       "__attribute__((constructor)) static void find%1$zu(void) {\n"
                       "    target%1$zu = dlsym(dlopen(\"%3$s\", RTLD_LAZY), \"%2$s\");\n}\n"
                       "__asm__(\".pushsection .text; .globl %2$s; .type %2$s, @function;\"\n"
                       "        \"%2$s: jmp *target%1$zu(%%rip); .popsection\");\n",
                       count++, name, twin);
    }
    return source;
}

static char *write_failing_source(const struct stand_in *kind, json_t *functions)
{
    char *source = mg_text_format("#include <stdio.h>\n#include <stdlib.h>\n"
                                  "static const char why[] __attribute__((used)) = \"" MARK " %s\";\n",
                                  kind->title);
    const char *name;
    json_t *version;
    size_t count = 0;
    json_object_foreach (functions, name, version) {
        const char *ending = !kind->has_status                   ? "abort()"
                             : matches("*_@(string|name)", name) ? "return (long)why"
                                                                 : "return 1";
        mg_text_append(&source,
                       "long function%zu(void) __asm__(\"%s\");\n"
                       "long function%zu(void) {\n"
                       "    static int said;\n"
                       "    if (!said++) dprintf(2, \"morgana: %s fails: %%s\\n\", why);\n"
                       "    %s;\n}\n",
                       count, name, count, name, ending);
        count++;
    }
    return source;
}

/* The functions' versions, and the twin if there is one. */
static char *write_linker_script(const char *twin, json_t *functions)
{
    json_t *by_version = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (functions, name, value) {
        if (!json_string_length(value))
            continue;
        const char *version = json_string_value(value),
                   *before = json_string_value(json_object_get(by_version, version));
        json_object_set_new(by_version, version, json_sprintf("%s %s;", before ?: "", name));
    }
    char *script = twin ? mg_text_format("INPUT(-l:%s)\n", twin) : mg_text_format("\n");
    json_object_foreach (by_version, name, value)
        mg_text_append(&script, "VERSION { %s {%s }; }\n", name, json_string_value(value));
    json_decref(by_version);
    return script;
}

static bool write_part(const struct mg_sdk_draft *draft, const char *soname, const char *suffix, char *text)
{
    MG_AUTO_FREE char *owned = text;
    MG_AUTO_FREE char *path = mg_text_format(SOURCES "/%s.%s", soname, suffix);
    return mg_sdk_write(draft, path, owned);
}

static bool write_stand_in(const struct mg_sdk_draft *draft, const char *soname, json_t *functions)
{
    MG_AUTO_FREE char *twin = mg_sdk_library_twin(soname);
    json_t *all;
    merge_functions(draft->root, soname, functions, &all);
    bool written = write_part(draft, soname, "json", json_dumps(all, JSON_INDENT(1))) &&
                   write_part(draft, soname, "c",
                              twin ? write_forwarding_source(twin, all)
                                   : write_failing_source(find_kind(soname), all)) &&
                   write_part(draft, soname, "ld", write_linker_script(twin, all));
    json_decref(all);
    return written;
}

bool mg_sdk_add_stand_ins(const struct mg_sdk_draft *draft, json_t *stand_ins)
{
    static const char script[] =
        "cd " SOURCES
        "; for name; do gcc -shared -fPIC -Wl,--no-as-needed,-soname,$name $name.c $name.ld -o built; "
        "mv built " MG_SDK_LIBRARIES "/$name; done";
    MG_AUTO_WORDS struct mg_words command = {0};
    mg_words_add_all(&command, MG_WORDS("sh", "-ec", script, "sh"));
    const char *soname;
    json_t *functions;
    json_object_foreach (stand_ins, soname, functions) {
        if (!write_stand_in(draft, soname, functions))
            return false;
        mg_words_add(&command, "%s", soname);
    }
    return !json_object_size(stand_ins) ||
           mg_sdk_run(draft, "building stand-ins for libraries that Debian lacks", command.items);
}
