/* Runs one program on a batch of waves for the instruction tests. machine.py mirrors the structures. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <xmmintrin.h>

#include "isa/encoding.h"
#include "jit/jit.h"
#include "wave/executor.h"
#include "wave/wave.h"

#define EXPORT __attribute__((visibility("default")))

enum {
    MAX_MAPPINGS = 8,
    MAX_RUNS = 16,
    REGISTER_BYTES = MG_MAX_LANES * sizeof(uint32_t),
    CANARY = 0xc5,
    NO_STRAY = -1,
};

struct mapping {
    uint64_t address;
    uint32_t size, rights;
};

struct job {
    const void *code;
    uint64_t code_address, rdna_scratch;
    int64_t budget;
    struct mapping mappings[MAX_MAPPINGS];
    uint32_t code_size, target, runs, waves, lanes;
    uint32_t vgprs, accs, lds_size, mapping_count;
    uint32_t shared_aperture, private_aperture, hw_id, xcc_id, shader_clock_mhz;
};

/* A wave's record goes on with its VGPRs, its AccVGPRs, its LDS and the bytes of each mapping. */
struct record {
    uint32_t sgpr[MG_SGPR_COUNT];
    uint32_t scc, mode;
};

struct outcome {
    uint64_t pc, stop_pc, fault_address, executed, interpreted;
    uint32_t stop, detail, fault_rights, fault_lane, fault_mapped, gws_resource, gws_value, progressed;
    uint32_t stops[MAX_RUNS];
};

/* Host memory between two inaccessible pages, so that an access past either end is a crash. */
struct guarded {
    uint8_t *pages;
    size_t size;
};

static struct mg_wave wave;
static struct mg_space *spaces[MG_TARGET_COUNT];
static struct mg_executor *executor;
static struct guarded code_block, lds_block, mapping_blocks[MAX_MAPPINGS];

/* The tests copy states of a few MiB all the time. Fresh pages for each would take a third of their time. */
static __attribute__((constructor)) void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

static size_t whole_pages(size_t size)
{
    return (size + MG_PAGE_SIZE - 1) / MG_PAGE_SIZE * MG_PAGE_SIZE;
}

/* Returns `size` bytes that end at the upper guard. */
static uint8_t *guarded_bytes(struct guarded *block, size_t size)
{
    const size_t guards = 2 * (size_t)MG_PAGE_SIZE;
    size_t usable = whole_pages(size);
    if (!block->pages || block->size != usable) {
        if (block->pages)
            munmap(block->pages, block->size + guards);
        block->pages = mmap(NULL, usable + guards, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        block->size = usable;
        if (block->pages == MAP_FAILED ||
            mprotect(block->pages + MG_PAGE_SIZE, usable, PROT_READ | PROT_WRITE))
            abort();
    }
    return block->pages + MG_PAGE_SIZE + usable - size;
}

static uint8_t *mapping_bytes(const struct job *job, unsigned index)
{
    return guarded_bytes(&mapping_blocks[index], job->mappings[index].size);
}

static void map_memory(const struct job *job, struct mg_space *space)
{
    size_t size = whole_pages(job->code_size);
    uint8_t *code = guarded_bytes(&code_block, size);
    memset(code, 0xff, size);
    memcpy(code, job->code, job->code_size);
    mg_space_map(space, job->code_address, size, code, MG_READ | MG_EXECUTE);
    for (unsigned i = 0; i < job->mapping_count; i++) {
        const struct mapping *mapping = &job->mappings[i];
        mg_space_map(space, mapping->address, mapping->size, mapping_bytes(job, i), mapping->rights);
    }
}

static void unmap_memory(const struct job *job, struct mg_space *space)
{
    mg_space_unmap(space, job->code_address, whole_pages(job->code_size));
    for (unsigned i = 0; i < job->mapping_count; i++)
        mg_space_unmap(space, job->mappings[i].address, job->mappings[i].size);
    mg_space_invalidate_code(space);
}

static uint8_t *transfer(uint8_t *record, void *live, size_t size, bool to_record)
{
    memcpy(to_record ? record : live, to_record ? live : record, size);
    return record + size;
}

/* Copies between a record and the wave with its memory, and returns the next record. */
static uint8_t *transfer_wave(const struct job *job, uint8_t *record, bool to_record)
{
    struct record *scalars = (struct record *)record;
    if (to_record) {
        scalars->scc = wave.scc;
        scalars->mode = wave.mode;
    } else {
        wave.scc = scalars->scc;
        wave.mode = scalars->mode;
    }
    transfer(record, wave.sgpr, sizeof scalars->sgpr, to_record);
    record += sizeof *scalars;
    record = transfer(record, wave.vgpr[0], (size_t)job->vgprs * REGISTER_BYTES, to_record);
    record = transfer(record, wave.vgpr[MG_VGPR_FIRST_ACC], (size_t)job->accs * REGISTER_BYTES, to_record);
    record = transfer(record, wave.lds, job->lds_size, to_record);
    for (unsigned i = 0; i < job->mapping_count; i++)
        record = transfer(record, mapping_bytes(job, i), job->mappings[i].size, to_record);
    return record;
}

static void start_wave(const struct job *job)
{
    static struct mg_group_barriers barriers;
    barriers = (struct mg_group_barriers){0};
    memset(&wave, 0, offsetof(struct mg_wave, vgpr));
    wave.barriers = &barriers;
    mg_wave_reset(&wave);
    wave.pc = job->code_address;
    wave.lanes = job->lanes;
    wave.scratch = job->rdna_scratch;
    wave.scratch_size = UINT64_MAX;
    wave.lds = guarded_bytes(&lds_block, job->lds_size);
    wave.lds_size = job->lds_size;
    wave.shared_aperture = job->shared_aperture;
    wave.private_aperture = job->private_aperture;
    wave.hw_id = job->hw_id;
    wave.xcc_id = job->xcc_id;
    wave.shader_clock_mhz = job->shader_clock_mhz;
}

static void run_wave(const struct job *job, struct mg_space *space, struct outcome *outcome)
{
    /* The interpreter leaves MXCSR as the wave's MODE wants it, which would change the reference's sums. */
    unsigned mxcsr = _mm_getcsr();
    mg_wave_prepare_thread();
    mg_executor_enter(executor, space);
    for (unsigned run = 0; run < job->runs && run < MAX_RUNS; run++) {
        outcome->stop = outcome->stops[run] = mg_wave_run(&wave, executor, job->budget);
        if (outcome->stop > MG_STOP_TRAP)
            break;
    }
    mg_tlb_leave(executor->tlb);
    _mm_setcsr(mxcsr);

    outcome->pc = wave.pc;
    outcome->executed = wave.executed;
    outcome->interpreted = wave.interpreted;
    outcome->progressed = wave.progressed;
    if (outcome->stop >= MG_STOP_MESSAGE && outcome->stop != MG_STOP_END && outcome->stop != MG_STOP_FAULT)
        outcome->detail = wave.detail;
    if (outcome->stop >= MG_STOP_TRAP && outcome->stop != MG_STOP_END)
        outcome->stop_pc = wave.stop_pc;
    if (outcome->stop == MG_STOP_GWS) {
        outcome->gws_resource = wave.gws.resource;
        outcome->gws_value = wave.gws.value;
    }
    if (outcome->stop == MG_STOP_FAULT) {
        outcome->fault_address = wave.fault.address;
        outcome->fault_rights = wave.fault.rights;
        outcome->fault_lane = wave.fault.lane;
        outcome->fault_mapped = wave.fault.mapped;
    }
}

static int find_stray_write(const struct job *job)
{
    uint8_t untouched[REGISTER_BYTES];
    memset(untouched, CANARY, sizeof untouched);
    for (unsigned index = job->vgprs; index < MG_VGPR_COUNT; index++) {
        bool recorded = index - MG_VGPR_FIRST_ACC < job->accs;
        if (!recorded && memcmp(wave.vgpr[index], untouched, sizeof untouched) != 0)
            return (int)index;
    }
    return NO_STRAY;
}

/* Updates each record in place and fills its zeroed outcome. Returns a vector register that changed
 * although the records do not hold it, or NO_STRAY. */
EXPORT int runner_run(const struct job *job, uint8_t *records, struct outcome *outcomes)
{
    if (!executor)
        executor = mg_executor_create();
    if (!spaces[job->target])
        spaces[job->target] = mg_space_create(job->target);
    struct mg_space *space = spaces[job->target];

    memset(wave.vgpr, CANARY, sizeof wave.vgpr);
    map_memory(job, space);
    for (unsigned i = 0; i < job->waves; i++) {
        start_wave(job);
        transfer_wave(job, records, false);
        run_wave(job, space, &outcomes[i]);
        records = transfer_wave(job, records, true);
    }
    unmap_memory(job, space);
    return find_stray_write(job);
}

EXPORT const char *runner_select_backend(const char *name)
{
    return mg_wave_select_backend(name);
}

EXPORT void runner_select_engine(const char *name)
{
    mg_jit_select_engine(name);
    mg_jit_keep_final_registers();
    mg_executor_destroy(executor); /* It counts down to the engine's next sample. */
    executor = NULL;
}

/* The target's number, or -1. */
EXPORT int runner_find_target(const char *name)
{
    enum mg_target target;
    return mg_isa_find_target(name, &target) ? (int)target : -1;
}

EXPORT unsigned runner_op_count(void)
{
    return MG_OP_COUNT;
}

EXPORT const char *runner_op_name(unsigned op)
{
    return mg_isa_op_info(op)->name;
}

EXPORT bool runner_op_is_implemented(unsigned op, unsigned target)
{
    return mg_isa_encoding(op, target) && mg_isa_op_info(op)->shape != MG_SHAPE_MISSING;
}

EXPORT unsigned runner_instruction_size(unsigned target, const void *code, unsigned available)
{
    struct mg_instruction instruction;
    return mg_isa_decode(target, code, available, &instruction) ? instruction.size : 0;
}

/* Lists the instructions of the job's program, and returns their number. */
EXPORT unsigned runner_list_ops(const struct job *job, uint32_t *ops)
{
    struct mg_instruction instruction;
    const uint8_t *code = job->code;
    unsigned count = 0;
    for (size_t at = 0; mg_isa_decode(job->target, code + at, job->code_size - at, &instruction);
         at += instruction.size)
        ops[count++] = instruction.op;
    return count;
}
