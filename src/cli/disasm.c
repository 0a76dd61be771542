/* morgana disasm: lists the GPU code in a file. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/hazards.h"
#include "isa/disassemble.h"
#include "isa/kernel_descriptor.h"
#include "isa/unpack/fat_binary.h"
#include "json/json.h"

#define WORD 4

struct listing {
    const char *target_name; /* NULL for all that morgana knows. */
    const char *pattern;
    bool names_only, wave64, hazards;
    json_t *functions; /* NULL without --json. */
    size_t objects, matched, listed, certain_hazards;
    struct mg_words processors; /* All that the file has code for. */
};

struct machine {
    enum mg_target target;
    unsigned lanes;
};

/* An instruction, or else the data directive for one word or one last byte. Returns its size. */
static size_t describe(struct machine machine, const uint8_t *code, size_t available,
                       struct mg_instruction_text *text)
{
    struct mg_instruction instruction;
    if (mg_isa_decode_for_wave(machine.target, machine.lanes, code, available, &instruction)) {
        *text = mg_isa_disassemble(&instruction);
        return instruction.size;
    }
    size_t size = available < WORD ? 1 : WORD;
    uint32_t data = 0;
    memcpy(&data, code, size);
    snprintf(text->text, sizeof text->text, size == WORD ? ".long 0x%08x" : ".byte 0x%02x", data);
    return size;
}

/* Prints the instructions, or adds them to a JSON array. */
static void list_code(struct machine machine, const struct mg_symbol *function, json_t *array)
{
    for (size_t offset = 0, size; offset < function->size; offset += size) {
        struct mg_instruction_text text;
        size = describe(machine, function->bytes + offset, function->size - offset, &text);
        char words[MG_INSTRUCTION_MAX_BYTES / WORD * sizeof " 01234567"];
        for (size_t at = 0, length = 0; at < size; at += WORD) {
            uint32_t word = 0;
            memcpy(&word, function->bytes + offset + at, mg_min(size, WORD));
            length += snprintf(words + length, sizeof words - length, " %08x", word);
        }
        uint64_t address = function->address + offset;
        if (array)
            json_array_append_new(array, json_pack("{s:I, s:s, s:s}", "address", (json_int_t)address, "words",
                                                   words + 1, "text", text.text));
        else
            printf("  %8" PRIx64 ":%-18s  %s\n", address, words, text.text);
    }
}

/* `allocation` is NULL unless the function is a kernel. */
static void list_function(struct listing *listing, struct machine machine, const struct mg_symbol *function,
                          const mg_allocation *allocation)
{
    json_t *instructions = NULL, *hazards = NULL;
    listing->matched++;
    if (listing->hazards && !(hazards = mg_cli_find_hazards(machine.target, machine.lanes, function,
                                                            allocation, &listing->certain_hazards)))
        return;
    if (listing->functions) {
        instructions = listing->names_only || hazards ? NULL : json_array();
        json_array_append_new(
            listing->functions,
            json_pack("{s:s, s:o, s:I, s:I, s:o*, s:O*}", "target", mg_isa_target_name(machine.target),
                      "name", mg_json_text(function->name), "address", (json_int_t)function->address, "size",
                      (json_int_t)function->size, "instructions", instructions, "hazards", hazards));
    } else {
        printf("%s%s ", listing->listed && !listing->names_only ? "\n" : "",
               mg_isa_target_name(machine.target));
        for (const char *name = function->name; *name; name++)
            putchar(iscntrl((unsigned char)*name) ? '?' : *name);
        puts(listing->names_only ? "" : ":");
    }
    listing->listed++;
    if (!listing->names_only && !hazards)
        list_code(machine, function, instructions);
    else if (!listing->names_only && !listing->functions)
        mg_cli_print_hazards(hazards);
    json_decref(hazards);
}

static int by_place(const void *a, const void *b)
{
    const struct mg_symbol *first = a, *second = b;
    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? -1 : 1;
    return strcmp(first->name, second->name);
}

/* In the order of the file, each with a size that the image holds. Release with free. */
static struct mg_symbol *find_functions(const struct mg_code_object *object, size_t *count)
{
    struct mg_symbol *functions = NULL, symbol;
    size_t capacity = 0;
    *count = 0;
    for (size_t cursor = 0; mg_isa_next_symbol(object, &cursor, &symbol);) {
        if (!symbol.is_code || !symbol.bytes)
            continue;
        functions = mg_alloc_grow(functions, &capacity, *count + 1, sizeof symbol);
        functions[(*count)++] = symbol;
    }
    if (functions)
        qsort(functions, *count, sizeof symbol, by_place);
    for (size_t i = 0; i < *count; i++) {
        struct mg_symbol *function = &functions[i];
        if (function->size == 0)
            function->size =
                i + 1 < *count ? (size_t)(function[1].bytes - function->bytes) : function->available;
        function->size = mg_min(function->size, function->available);
    }
    return functions;
}

struct kernel {
    uint64_t entry;
    mg_allocation allocation;
    bool is_wave32;
};

static int by_entry(const void *a, const void *b)
{
    const struct kernel *first = a, *second = b;
    return (first->entry > second->entry) - (first->entry < second->entry);
}

/* Sorted by entry. Release with free. */
static struct kernel *find_kernels(const struct mg_code_object *object, enum mg_target target, size_t *count)
{
    struct kernel *kernels = mg_alloc(sizeof *kernels);
    size_t capacity = 1;
    *count = 0;
    struct mg_symbol symbol;
    for (size_t cursor = 0; mg_isa_next_symbol(object, &cursor, &symbol);) {
        struct mg_kernel_descriptor descriptor;
        if (!mg_isa_kernel_name_length(&symbol) || symbol.available < sizeof descriptor)
            continue;
        memcpy(&descriptor, symbol.bytes, sizeof descriptor);
        kernels = mg_alloc_grow(kernels, &capacity, *count + 1, sizeof *kernels);
        kernels[(*count)++] = (struct kernel){symbol.address + (uint64_t)descriptor.entry_offset,
                                              mg_isa_allocation(target, descriptor.rsrc1, descriptor.rsrc3),
                                              descriptor.properties & MG_KERNEL_WAVE32};
    }
    qsort(kernels, *count, sizeof *kernels, by_entry);
    return kernels;
}

static bool list_object(const struct mg_code_object *object, void *context, struct mg_error *error)
{
    (void)error;
    struct listing *listing = context;
    if (!mg_words_contain(listing->processors.items, object->processor))
        mg_words_add(&listing->processors, "%s", object->processor);
    enum mg_target target;
    if (!mg_isa_find_target(object->processor, &target) ||
        (listing->target_name && strcmp(listing->target_name, object->processor) != 0))
        return true;
    listing->objects++;
    size_t count, kernel_count;
    MG_AUTO_FREE struct kernel *kernels = find_kernels(object, target, &kernel_count);
    /* A compiler gives all the code of an object one wave size, which a kernel's descriptor records. */
    bool is_wave32 =
        mg_isa_features(target)->has_wave32 && !listing->wave64 && (!kernel_count || kernels->is_wave32);
    struct machine machine = {target, is_wave32 ? 32 : 64};
    struct mg_symbol *functions = find_functions(object, &count);
    for (size_t i = 0; i < count; i++) {
        const struct kernel *kernel = bsearch(&(struct kernel){.entry = functions[i].address}, kernels,
                                              kernel_count, sizeof *kernels, by_entry);
        if (!listing->pattern || strstr(functions[i].name, listing->pattern))
            list_function(listing, machine, &functions[i], kernel ? &kernel->allocation : NULL);
    }
    free(functions);
    return true;
}

static char *known_targets(void)
{
    char *names = NULL;
    for (enum mg_target target = 0; target < MG_TARGET_COUNT; target++)
        mg_text_append(&names, "%s%s", names ? ", " : "", mg_isa_target_name(target));
    return names;
}

static bool list_file(struct listing *listing, const void *image, size_t size, struct mg_error *error)
{
    if (!mg_isa_visit_code_objects(image, size, list_object, listing, error))
        return false;
    if (listing->processors.count == 0)
        return mg_error_set(error, "it holds no code objects");
    if (listing->objects == 0) {
        MG_AUTO_FREE char *found = mg_text_quote_all(listing->processors.items);
        MG_AUTO_FREE char *known = known_targets();
        return mg_error_set(error, "it has code for %s, and none for %s", found,
                            listing->target_name ? listing->target_name : known);
    }
    if (listing->matched == 0 && listing->pattern)
        return mg_error_set(error, "no function has '%s' in its name; --list shows them", listing->pattern);
    return true;
}

int mg_cli_disasm(char **arguments)
{
    struct listing listing = {0};
    bool raw = false;
    const struct mg_option options[] = {
        {"target", 't', "TARGET", "only the code for this target, such as gfx950",
         .text = &listing.target_name},
        {"function", 'f', "TEXT", "only functions with TEXT in their mangled name", .text = &listing.pattern},
        {"list", 'l', NULL, "name the functions, without their code", .flag = &listing.names_only},
        {"hazards", 0, NULL, "list only hazards, and exit with 1 if one is certain",
         .flag = &listing.hazards},
        {"raw", 0, NULL, "FILE is bare machine code for --target", .flag = &raw},
        {"wave64", 0, NULL, "RDNA code is for waves of 64, where no kernel says so", .flag = &listing.wave64},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "disasm",
        .operands = "FILE",
        .summary = "Disassembles the GPU code in a program, library, offload bundle or code object.",
        .example = "morgana disasm --target gfx950 --function saxpy ./saxpy",
        .options = options,
    };
    const char *file = mg_cli_parse_one(&syntax, arguments);
    enum mg_target target = 0;
    if (listing.target_name && !mg_isa_find_target(listing.target_name, &target))
        mg_cli_misuse("unknown target '%s' (choose from %s)", listing.target_name, known_targets());
    if (raw && !listing.target_name)
        mg_cli_misuse("--raw needs a --target (choose from %s)", known_targets());

    size_t size;
    MG_AUTO_FREE char *image = mg_path_read(file, &size);
    if (!image)
        return mg_cli_fail("cannot read %s: %m", file);
    listing.functions = mg_cli_wants_json() ? json_array() : NULL;
    struct mg_error error;
    if (raw)
        list_function(&listing, (struct machine){target, listing.wave64 ? 64 : mg_isa_usual_lanes(target)},
                      &(struct mg_symbol){.name = file, .bytes = (uint8_t *)image, .size = size}, NULL);
    bool listed = raw || list_file(&listing, image, size, &error);
    mg_words_free(&listing.processors);
    if (!listed) {
        json_decref(listing.functions);
        return mg_cli_fail("%s: %s", file, error.text);
    }
    if (listing.functions)
        mg_cli_print_json(
            json_pack("{s:i, s:o}", "version", MG_RESULT_VERSION, "functions", listing.functions));
    else if (listing.hazards && !listing.listed)
        printf("no hazard in %zu function%s\n", listing.matched, listing.matched == 1 ? "" : "s");
    return listing.certain_hazards > 0;
}
