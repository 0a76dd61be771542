/* Fills in sites, and puts them into words. */
#include "finding/site.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/rank.h"
#include "base/text.h"
#include "finding/caller.h"
#include "finding/kernel_name.h"
#include "isa/disassemble.h"
#include "wave/tlb.h"

void mg_site_name_kernel(const struct mg_kernel *kernel, char name[MG_KERNEL_NAME_SIZE])
{
    const struct mg_code_index *index = kernel->index;
    if (!index->name_kernel || !index->name_kernel(index->driver, kernel->object, name, MG_KERNEL_NAME_SIZE))
        snprintf(name, MG_KERNEL_NAME_SIZE, "the kernel at 0x%" PRIx64, kernel->object);
}

void mg_site_disassemble(struct mg_site *site, enum mg_target target, unsigned lanes, const uint8_t *bytes,
                         size_t size)
{
    struct mg_instruction instruction;
    if (mg_isa_decode_for_wave(target, lanes, bytes, size, &instruction))
        snprintf(site->instruction, sizeof site->instruction, "%.*s", (int)sizeof site->instruction - 1,
                 mg_isa_disassemble(&instruction).text);
}

struct mg_site mg_site_on_gpu(const char *role, const struct mg_position *position, struct mg_tlb *tlb)
{
    struct mg_site site = {
        .rank = mg_rank(),
        .gpu = (int32_t)position->kernel.index->gpu,
        .pc = position->pc,
        .entry = position->kernel.entry,
        .wave = position->wave,
        .lane = position->lane,
    };
    snprintf(site.role, sizeof site.role, "%s", role);
    memcpy(site.workgroup, position->workgroup, sizeof site.workgroup);
    mg_site_name_kernel(&position->kernel, site.kernel);
    site.launch = mg_site_python_place(position->kernel.origin.line);
    const struct mg_code_index *index = position->kernel.index;
    if (site.pc && index->locate_code)
        index->locate_code(index->driver, site.pc, &site.place);
    uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
    if (site.pc && mg_tlb_translate(tlb, site.pc, MG_EXECUTE, NULL))
        mg_site_disassemble(&site, mg_space_target(tlb->space), position->kernel.lanes, bytes,
                            mg_tlb_read(tlb, site.pc, bytes, sizeof bytes));
    return site;
}

static int search_image(struct dl_phdr_info *image, size_t size, void *argument)
{
    (void)size;
    struct mg_code_place *place = argument;
    for (const Elf64_Phdr *segment = image->dlpi_phdr; segment < image->dlpi_phdr + image->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_LOAD &&
            place->address - image->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            place->address -= image->dlpi_addr;
            snprintf(place->image, sizeof place->image, "%s", image->dlpi_name);
            return true;
        }
    }
    return false;
}

struct mg_python_place mg_site_python_place(const struct mg_python_line *line)
{
    struct mg_python_place place = {0};
    if (line) {
        size_t length = strlen(line->file); /* The end of a path says the most. */
        snprintf(place.file, sizeof place.file, "%s",
                 line->file + length - mg_min(length, sizeof place.file - 1));
        snprintf(place.function, sizeof place.function, "%s", line->function);
        place.line = line->number;
    }
    return place;
}

char *mg_site_python_text(const struct mg_python_place *place)
{
    return place->line ? mg_text_format("%s:%u", basename(place->file), place->line) : NULL;
}

void mg_site_append_launch(char **text, const char *indent, const struct mg_python_place *launch)
{
    MG_AUTO_FREE char *line = mg_site_python_text(launch);
    if (line)
        mg_text_append(text, "\n%slaunched at %s", indent, line);
}

bool mg_site_locate_call(const void *caller, struct mg_code_place *place)
{
    *place = (struct mg_code_place){.address = (uintptr_t)mg_caller_return_address(caller) - 1,
                                    .python = mg_site_python_place(mg_caller_python_line(caller))};
    return dl_iterate_phdr(search_image, place) && !place->image[0] &&
           readlink("/proc/self/exe", place->image, sizeof place->image - 1) > 0;
}

struct mg_site mg_site_on_host(const char *role, const void *caller)
{
    struct mg_site site = {.on_host = true};
    snprintf(site.role, sizeof site.role, "%s", role);
    mg_site_locate_call(caller, &site.place);
    return site;
}

char *mg_site_place_text(const struct mg_code_place *place, const char *source)
{
    if (source)
        return mg_text_format("%s", source);
    return place->python.line ? mg_site_python_text(&place->python)
                              : mg_text_format("%s+0x%" PRIx64, basename(place->image), place->address);
}

char *mg_site_offset_text(const struct mg_site *site)
{
    int64_t offset = site->pc ? (int64_t)(site->pc - site->entry) : 0;
    return mg_text_format("entry %c 0x%" PRIx64, offset < 0 ? '-' : '+', (uint64_t)imaxabs(offset));
}

void mg_site_append_text(char **text, const char *indent, const struct mg_site *site, const char *source)
{
    mg_text_append(text, "\n%s%s ", indent, site->role);
    if (site->on_host) {
        MG_AUTO_FREE char *place = mg_site_place_text(&site->place, source);
        mg_text_append(text, "%s", place);
        return;
    }
    if (site->is_copy) {
        mg_text_append(text, "%s", site->kernel);
        return;
    }
    MG_AUTO_FREE char *kernel = mg_kernel_name_shorten(site->kernel);
    mg_text_append(text, "%s%s%s, ", kernel, source ? " at " : "", source ? source : "");
    mg_site_append_position(text, indent, site);
}

void mg_site_append_position(char **text, const char *indent, const struct mg_site *site)
{
    mg_text_append(text, "workgroup (%u,%u,%u)", site->workgroup[0], site->workgroup[1], site->workgroup[2]);
    if (site->wave >= 0)
        mg_text_append(text, ", wave %d", site->wave);
    if (site->lane >= 0)
        mg_text_append(text, ", lane %d", site->lane);
    MG_AUTO_FREE char *offset = mg_site_offset_text(site);
    if (site->pc)
        mg_text_append(text, "\n%s    %s%s%s", indent, offset, site->instruction[0] ? ": " : "",
                       site->instruction);
}
