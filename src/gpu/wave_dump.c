/* Writes a wave's dump. Its parts are divided by blank lines: title, code, registers and LDS. */
#include "gpu/wave_dump.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/path.h"
#include "base/rank.h"
#include "finding/kernel_name.h"
#include "gpu/queue.h"
#include "isa/disassemble.h"
#include "journal/format.h"
#include "wave/step.h"
#include "wave/tlb.h"

enum {
    MOST_OF_A_KIND = 8,
    LINES_BEFORE = 24,
    LINES_AFTER = 8,
    LONGEST_KERNEL_BYTES = 1 << 20,
    COLUMNS = 8,
};

struct mg_wave_dump {
    struct mg_wave wave;
    struct mg_position position;
    unsigned vgprs, acc_vgprs;
    uint32_t lds_dwords;
    uint32_t lds[];
};

static char *directory;

void mg_wave_dump_configure(void)
{
    const char *path = getenv(MG_WAVE_DUMPS_VARIABLE);
    directory = path && *path ? mg_text_format("%s", path) : NULL;
}

bool mg_wave_dump_is_wanted(void)
{
    return directory;
}

struct mg_wave_dump *mg_wave_dump_take(const struct mg_workgroup *group, unsigned index, uint64_t pc)
{
    const struct mg_dispatch *dispatch = group->dispatch;
    uint32_t lds_bytes = mg_round_up(dispatch->launch.lds_size, sizeof(uint32_t));
    size_t alignment = _Alignof(struct mg_wave_dump);
    struct mg_wave_dump *dump = mg_alloc_aligned(mg_round_up(sizeof *dump + lds_bytes, alignment), alignment);
    dump->wave = *group->slots[index].wave;
    dump->position = mg_workgroup_position(group, pc, (int)index, -1);
    mg_dispatch_count_vgprs(dispatch, &dump->vgprs, &dump->acc_vgprs);
    dump->lds_dwords = lds_bytes / sizeof(uint32_t);
    memcpy(dump->lds, group->lds, lds_bytes);
    return dump;
}

/* Returns its size, or 0 where there is no instruction. */
static unsigned decode_at(struct mg_tlb *tlb, unsigned lanes, uint64_t pc, struct mg_instruction *instruction)
{
    uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
    size_t size = mg_tlb_translate(tlb, pc, MG_EXECUTE, NULL) ? mg_tlb_read(tlb, pc, bytes, sizeof bytes) : 0;
    return size && mg_isa_decode_for_wave(mg_space_target(tlb->space), lanes, bytes, size, instruction)
               ? instruction->size
               : 0;
}

/* Instructions differ in length, so those before the pc can be found only from the kernel's entry. */
static uint64_t find_first_line(struct mg_tlb *tlb, const struct mg_position *position)
{
    uint64_t recent[LINES_BEFORE], at = position->kernel.entry;
    size_t count = 0;
    struct mg_instruction instruction;
    while (at < position->pc && position->pc - at < LONGEST_KERNEL_BYTES) {
        recent[count++ % LINES_BEFORE] = at;
        at += decode_at(tlb, position->kernel.lanes, at, &instruction) ?: sizeof(uint32_t);
    }
    return at != position->pc || !count ? position->pc
                                        : recent[count < LINES_BEFORE ? 0 : count % LINES_BEFORE];
}

static void print_code(FILE *out, struct mg_tlb *tlb, const struct mg_position *position)
{
    unsigned after = 0;
    for (uint64_t at = find_first_line(tlb, position); after <= LINES_AFTER; after += at > position->pc) {
        struct mg_instruction instruction;
        unsigned size = decode_at(tlb, position->kernel.lanes, at, &instruction);
        int64_t offset = (int64_t)(at - position->kernel.entry);
        fprintf(out, "%s entry %c %#6" PRIx64 ": %s\n", at == position->pc ? "=>" : "  ",
                offset < 0 ? '-' : '+', (uint64_t)llabs(offset),
                size ? mg_isa_disassemble(&instruction).text : "?");
        at += size ?: sizeof(uint32_t);
    }
}

static void print_dwords(FILE *out, const char *label, const uint32_t *dwords, unsigned count)
{
    fprintf(out, "%-12s", label);
    for (unsigned i = 0; i < count; i++)
        fprintf(out, " %08x", dwords[i]);
    fputc('\n', out);
}

static void print_vector(FILE *out, char letter, unsigned number, const uint32_t *values, unsigned lanes)
{
    char label[32];
    bool is_uniform = memcmp(values, values + 1, (lanes - 1) * sizeof *values) == 0;
    for (unsigned lane = 0; lane < (is_uniform ? 1 : lanes); lane += COLUMNS) {
        if (is_uniform)
            snprintf(label, sizeof label, "%c%u[all]", letter, number);
        else
            snprintf(label, sizeof label, "%c%u[%u:%u]", letter, number, lane, lane + COLUMNS - 1);
        print_dwords(out, label, values + lane, is_uniform ? 1 : COLUMNS);
    }
}

static void print_registers(FILE *out, const struct mg_wave_dump *dump, const struct mg_features *features)
{
    const struct mg_wave *wave = &dump->wave;
    fprintf(out, "exec %016" PRIx64 "  vcc %016" PRIx64 "  scc %d  m0 %08x  mode %08x\n", mg_wave_exec(wave),
            mg_wave_mask(wave, MG_SGPR_VCC), wave->scc, wave->sgpr[MG_SGPR_M0], wave->mode);
    unsigned sgprs = features->has_fixed_sgprs ? MG_SGPR_VCC : MG_SGPR_FLAT_SCRATCH;
    for (unsigned first = 0; first < sgprs; first += COLUMNS) {
        char label[32];
        unsigned count = mg_min(sgprs - first, COLUMNS);
        snprintf(label, sizeof label, "s[%u:%u]", first, first + count - 1);
        print_dwords(out, label, wave->sgpr + first, count);
    }
    for (unsigned n = 0; n < dump->vgprs; n++)
        print_vector(out, 'v', n, wave->vgpr[n], wave->lanes);
    for (unsigned n = 0; n < dump->acc_vgprs; n++)
        print_vector(out, 'a', n, wave->vgpr[MG_VGPR_FIRST_ACC + n], wave->lanes);
}

/* As in od, a star stands for lines that repeat the one before. */
static void print_lds(FILE *out, const struct mg_wave_dump *dump)
{
    bool was_repeat = false;
    for (unsigned first = 0; first < dump->lds_dwords; first += COLUMNS) {
        const uint32_t *line = dump->lds + first;
        bool is_repeat = first && first + COLUMNS < dump->lds_dwords &&
                         memcmp(line, line - COLUMNS, COLUMNS * sizeof *line) == 0;
        char label[32];
        snprintf(label, sizeof label, "lds 0x%05zx", first * sizeof *line);
        if (!is_repeat)
            print_dwords(out, label, line, mg_min(dump->lds_dwords - first, COLUMNS));
        else if (!was_repeat)
            fputs("*\n", out);
        was_repeat = is_repeat;
    }
}

static char *path_of(const char *kind, unsigned number)
{
    return mg_text_format("%s/%s-%d-%u.txt", directory, kind, getpid(), number);
}

void mg_wave_dump_write(struct mg_wave_dump *dump, struct mg_tlb *tlb, const char *kind, unsigned number,
                        const char *title)
{
    const struct mg_position *position = &dump->position;
    char whole_name[MG_KERNEL_NAME_SIZE];
    mg_site_name_kernel(&position->kernel, whole_name);
    MG_AUTO_FREE char *name = mg_kernel_name_shorten(whole_name), *text = NULL, *path = path_of(kind, number);
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        mg_log_fatal("out of memory");
    if (mg_rank() >= 0)
        fprintf(out, "rank %d, ", mg_rank());
    fprintf(out, "GPU %u: %s\nin %s, workgroup (%u,%u,%u), wave %d\n\n", position->kernel.index->gpu, title,
            name, position->workgroup[0], position->workgroup[1], position->workgroup[2], position->wave);
    print_code(out, tlb, position);
    fputc('\n', out);
    print_registers(out, dump, mg_isa_features(mg_space_target(tlb->space)));
    fputc('\n', out);
    print_lds(out, dump);
    fclose(out);
    free(dump);
    struct mg_error error;
    if (!mg_path_make_directories(directory, 0777, &error) || !mg_path_write(path, text, &error))
        mg_log("%s", error.text);
}

void mg_wave_dump_remove(const char *kind, unsigned number)
{
    MG_AUTO_FREE char *path = path_of(kind, number);
    unlink(path);
}

static struct mg_wave_dump *take_workers_wave(const struct mg_worker *worker)
{
    return mg_wave_dump_take(worker->group, worker->wave_index,
                             worker->group->slots[worker->wave_index].wave->stop_pc);
}

/* A host fault leaves no pc. */
void mg_wave_dump_incident(struct mg_worker *worker, bool is_exact)
{
    static atomic_uint count;
    unsigned number = directory && !worker->incident.host_fault ? count++ : MOST_OF_A_KIND;
    if (number >= MOST_OF_A_KIND)
        return;
    mg_tlb_enter(worker->tlb, worker->queue->gpu->space);
    mg_wave_dump_write(take_workers_wave(worker), worker->tlb, "fault", number,
                       is_exact
                           ? "a wave at its fault"
                           : "a wave at its fault in compiled code. The registers are not exact: run with "
                             "--engine interp");
    mg_tlb_leave(worker->tlb);
}

void mg_wave_dump_debug_trap(struct mg_worker *worker)
{
    static _Atomic uint64_t seen[MOST_OF_A_KIND];
    uint64_t pc = worker->group->slots[worker->wave_index].wave->stop_pc;
    for (unsigned n = 0; directory && n < MOST_OF_A_KIND; n++) {
        uint64_t earlier = 0;
        if (atomic_compare_exchange_strong(&seen[n], &earlier, pc))
            mg_wave_dump_write(take_workers_wave(worker), worker->tlb, "trap", n,
                               "the first wave at a debug trap");
        if (!earlier || earlier == pc)
            return;
    }
}
