/* The messages for faults, traps and bad packets. */
#include "gpu/incident.h"

#include <inttypes.h>

#include "base/text.h"
#include "check/late_writes.h"
#include "gpu/device.h"
#include "gpu/queue.h"
#include "gpu/replay.h"
#include "gpu/wave_dump.h"
#include "link/report.h"
#include "wave/step.h"

/* No page table reaches the hole between the two halves of a 48-bit address space. */
static bool is_outside_apertures(const struct mg_incident *incident)
{
    uint64_t address = incident->fault.address;
    return (uint64_t)mg_sign_extend(address, 48) != address;
}

static const char *host_fault_place(const struct mg_gpu *gpu, const struct mg_incident *incident)
{
    bool is_gpus =
        gpu->callbacks->find_home && gpu->callbacks->find_home(gpu->driver, incident->gpu_address) >= 0;
    if (incident->host_fault == MG_HOST_FAULT_UNBACKED)
        return is_gpus ? "GPU memory for which the host has no page left (the program is not at fault), at"
                       : "host memory with no page behind it (its file was cut short, or its file system is "
                         "full), at";
    return is_gpus ? "GPU memory that the host no longer maps (a bug in morgana, unless the program called "
                     "munmap or mprotect on it), at"
                   : "host memory that has been freed or is protected, at";
}

static void describe_fault(const struct mg_gpu *gpu, const struct mg_incident *incident,
                           struct mg_finding *finding)
{
    const struct mg_wave_fault *fault = &incident->fault;
    finding->address = fault->address;
    if (fault->alignment) {
        mg_finding_say(finding, "atomic at 0x%" PRIx64 ", which is not a multiple of its %u bytes",
                       fault->address, fault->alignment);
        return;
    }
    const char *access = "read from";
    if (fault->rights & MG_WRITE)
        access = "write to";
    else if (fault->rights & MG_EXECUTE)
        access = "jump to";

    const char *place = "an unmapped address";
    if (incident->host_fault)
        place = host_fault_place(gpu, incident);
    else if (is_outside_apertures(incident))
        place = "an address outside the GPU's address space,";
    else if (fault->mapped)
        place = fault->rights & MG_WRITE ? "a read-only address" : "a protected address";
    mg_finding_say(finding, "%s %s 0x%" PRIx64, access, place, fault->address);
}

static void describe_stack_overflow(const struct mg_worker *worker, struct mg_finding *finding)
{
    const struct mg_wave *wave = worker->group->slots[worker->wave_index].wave;
    uint64_t into = worker->incident.fault.address - wave->scratch,
             row_bytes = wave->lanes * sizeof(uint32_t);
    finding->address = into / row_bytes * sizeof(uint32_t) + into % sizeof(uint32_t);
    mg_finding_say(finding, "stack overflow: write at offset %d of a work-item's scratch",
                   (int32_t)finding->address);
    /* A PM4 dispatch gives no size but the slot's. */
    mg_finding_note(
        finding, "the stack limit of this launch is %" PRIu64 " bytes",
        (uint64_t)mg_min(worker->group->dispatch->launch.private_size, wave->scratch_size / wave->lanes));
}

static enum mg_finding_kind kind_of(const struct mg_incident *incident)
{
    if (incident->fault.overruns_scratch)
        return MG_FINDING_STACK_OVERFLOW;
    if (!incident->exceptions)
        return MG_FINDING_MEMORY_FAULT;
    if (incident->exceptions & (MG_EXCEPTION_WAVE_ABORT | MG_EXCEPTION_WAVE_TRAP))
        return MG_FINDING_TRAP;
    return incident->exceptions & MG_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION ? MG_FINDING_ILLEGAL_INSTRUCTION
                                                                        : MG_FINDING_BAD_PACKET;
}

/* A host fault interrupts the interpreter at a point that leaves neither lane nor pc behind. */
static struct mg_site locate_wave(const struct mg_worker *worker)
{
    const struct mg_incident *incident = &worker->incident;
    const struct mg_wave *wave = worker->group->slots[worker->wave_index].wave;
    struct mg_position position = mg_workgroup_position(worker->group, 0, (int)worker->wave_index, -1);
    if (!incident->host_fault) {
        uint64_t exec = mg_wave_exec(wave);
        position.pc = wave->stop_pc;
        position.lane = !incident->exceptions ? (int)incident->fault.lane : exec ? __builtin_ctzll(exec) : -1;
    }
    mg_tlb_enter(worker->tlb, worker->queue->gpu->space);
    struct mg_site site = mg_site_on_gpu("in", &position, worker->tlb);
    mg_tlb_leave(worker->tlb);
    return site;
}

void mg_incident_tell_user(const struct mg_worker *worker)
{
    const struct mg_queue *queue = worker->queue;
    const struct mg_gpu *gpu = queue->gpu;
    const struct mg_incident *incident = &worker->incident;
    struct mg_finding finding = mg_finding_of(kind_of(incident), (int32_t)gpu->index);
    if (incident->exceptions) {
        mg_finding_say(&finding, "%s", incident->text);
    } else if (incident->fault.overruns_scratch) {
        describe_stack_overflow(worker, &finding);
    } else {
        describe_fault(gpu, incident, &finding);
        if (!incident->host_fault && gpu->callbacks->describe_address)
            gpu->callbacks->describe_address(gpu->driver, finding.address, &finding);
    }
    if (worker->group) {
        mg_finding_add_site(&finding, locate_wave(worker));
    } else {
        MG_AUTO_FREE char *what = mg_text_format("%s", finding.message);
        mg_finding_say(&finding, "%s, in %s queue %u, by the packet at 0x%" PRIx64, what,
                       mg_queue_type_name(queue->type), queue->id, queue->packet_address);
    }
    mg_report_submit(&finding);
}

uint64_t mg_incident_exceptions(const struct mg_worker *worker)
{
    const struct mg_incident *incident = &worker->incident;
    if (!incident->exceptions && worker->group && is_outside_apertures(incident))
        return MG_EXCEPTION_WAVE_APERTURE_VIOLATION;
    return incident->exceptions;
}

void mg_incident_tell_driver(const struct mg_worker *worker)
{
    const struct mg_gpu *gpu = worker->queue->gpu;
    const struct mg_wave_fault *fault = &worker->incident.fault;
    uint64_t exceptions = mg_incident_exceptions(worker);
    if (exceptions)
        gpu->callbacks->queue_exception(gpu->driver, worker->queue->id, exceptions);
    else
        gpu->callbacks->memory_fault(gpu->driver, fault->address,
                                     fault->alignment || fault->overruns_scratch ? 0 : fault->rights,
                                     fault->mapped);
}

void mg_incident_report(struct mg_worker *worker)
{
    mg_late_writes_release_all();
    mg_incident_tell_user(worker);
    if (worker->group && mg_wave_dump_is_wanted())
        mg_wave_dump_incident(worker, mg_replay_make_exact(worker));
    if (worker->group && worker->group->dispatch->traced.event)
        mg_tracing_stop_kernel(worker->group->dispatch);
    mg_incident_tell_driver(worker);
}
