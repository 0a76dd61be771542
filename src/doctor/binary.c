/* Reads programs and libraries. */
#include "doctor/binary.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "isa/unpack/fat_binary.h"
#include "node/bundle_targets.h"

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

struct survey {
    const char *target;
    struct mg_words others;
    bool has_target;
};

static bool survey_object(const struct mg_code_object *object, void *context, struct mg_error *error)
{
    struct survey *survey = context;
    MG_AUTO_FREE char *id = mg_text_format("hipv4-amdgcn-amd-amdhsa--%s", object->processor);
    survey->has_target =
        mg_bundle_entry_suits(&(struct mg_bundle_entry){.id = id, .id_length = strlen(id)}, survey->target);
    if (!mg_words_contain(survey->others.items, object->processor))
        mg_words_add(&survey->others, "%s", object->processor);
    return !survey->has_target || mg_error_set(error, "there is no need to go on");
}

char *mg_doctor_other_targets(const char *path, const char *target)
{
    struct survey survey = {.target = target};
    struct mg_mapped_file file = map(path);
    bool lacks_target =
        file.bytes &&
        mg_isa_visit_code_objects(file.bytes, file.size, survey_object, &survey, &(struct mg_error){0}) &&
        survey.others.count;
    mg_mapped_file_unmap(file);
    char *others = lacks_target ? mg_text_quote_all(survey.others.items) : NULL;
    mg_words_free(&survey.others);
    return others;
}
