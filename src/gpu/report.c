/* The messages for faults, traps, bad packets and finished kernels. */
#include "gpu/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "gpu/device.h"
#include "gpu/queue.h"
#include "gpu/statistics.h"
#include "gpu/worker.h"
#include "gpu/workgroup.h"

enum {
    NAME_SIZE = 1024,
    LINE_SIZE = NAME_SIZE + 256,
};

static const char *const queue_types[] = {
    [MG_QUEUE_AQL] = "AQL", [MG_QUEUE_SDMA] = "SDMA", [MG_QUEUE_PM4] = "PM4"};

static char rank_prefix[32];
static bool log_kernels, keeps_statistics;

void mg_report_configure(void)
{
    static const char *const rank_variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < MG_COUNT(rank_variables) && !rank_prefix[0]; i++) {
        const char *rank = getenv(rank_variables[i]);
        if (rank && *rank && strspn(rank, "0123456789") == strlen(rank))
            snprintf(rank_prefix, sizeof rank_prefix, "rank %.10s, ", rank);
    }
    const char *setting = getenv("MORGANA_LOG_KERNELS");
    log_kernels = setting && *setting && strcmp(setting, "0") != 0;
    keeps_statistics = mg_statistics_configure(rank_prefix);
}

static void name_kernel(const struct mg_gpu *gpu, uint64_t kernel_object, char name[NAME_SIZE])
{
    if (!gpu->callbacks->name_kernel ||
        !gpu->callbacks->name_kernel(gpu->driver, kernel_object, name, NAME_SIZE))
        snprintf(name, NAME_SIZE, "the kernel at 0x%" PRIx64, kernel_object);
}

/* No page table reaches the hole between the two halves of a 48-bit address space. */
static bool is_outside_apertures(const struct mg_incident *incident)
{
    uint64_t address = incident->fault.address;
    return (uint64_t)mg_sign_extend(address, 48) != address;
}

static void describe_fault(const struct mg_incident *incident, char line[LINE_SIZE])
{
    const struct mg_wave_fault *fault = &incident->fault;
    const char *access = "read from";
    if (fault->rights & MG_WRITE)
        access = "write to";
    else if (fault->rights & MG_EXECUTE)
        access = "jump to";

    const char *place = "an unmapped address";
    if (incident->vanished)
        place = "registered host memory that has since been freed or protected, at";
    else if (is_outside_apertures(incident))
        place = "an address outside the GPU's address space,";
    else if (fault->mapped)
        place = fault->rights & MG_WRITE ? "a read-only address" : "a protected address";
    snprintf(line, LINE_SIZE, "%s %s 0x%" PRIx64, access, place, fault->address);
}

static void describe_wave(const struct mg_worker *worker, char line[LINE_SIZE])
{
    const struct mg_workgroup *group = worker->group;
    const struct mg_incident *incident = &worker->incident;
    char name[NAME_SIZE];
    name_kernel(worker->queue->gpu, group->dispatch->launch.kernel_object, name);

    /* A host fault interrupts the interpreter at a point that leaves neither lane nor pc behind. */
    char lane[24] = "";
    char pc[80] = "";
    if (!incident->vanished) {
        uint64_t address = group->slots[worker->wave_index].wave->stop_pc;
        uint64_t entry = group->dispatch->launch.code;
        snprintf(pc, sizeof pc, ", pc 0x%" PRIx64 " (entry %c 0x%" PRIx64 ")", address,
                 address < entry ? '-' : '+', address < entry ? entry - address : address - entry);
        if (!incident->exceptions)
            snprintf(lane, sizeof lane, ", lane %u", incident->fault.lane);
    }
    snprintf(line, LINE_SIZE, "in %s, workgroup (%u,%u,%u), wave %u%s%s", name, group->id[0], group->id[1],
             group->id[2], worker->wave_index, lane, pc);
}

void mg_report_incident(const struct mg_worker *worker)
{
    const struct mg_queue *queue = worker->queue;
    const struct mg_gpu *gpu = queue->gpu;
    const struct mg_incident *incident = &worker->incident;

    char where[LINE_SIZE];
    if (worker->group)
        describe_wave(worker, where);
    else
        snprintf(where, sizeof where, "in %s queue %u, by the packet at 0x%" PRIx64, queue_types[queue->type],
                 queue->id, queue->packet_address);

    if (incident->exceptions) {
        mg_log("%sGPU %u: %s\n  %s", rank_prefix, gpu->index, incident->text, where);
        gpu->callbacks->queue_exception(gpu->driver, queue->id, incident->exceptions);
        return;
    }

    const struct mg_wave_fault *fault = &incident->fault;
    char what[LINE_SIZE];
    char near[LINE_SIZE];
    describe_fault(incident, what);
    bool described = !incident->vanished && gpu->callbacks->describe_address &&
                     gpu->callbacks->describe_address(gpu->driver, fault->address, near, sizeof near);
    mg_log("%sGPU %u: %s\n  %s%s%s", rank_prefix, gpu->index, what, where, described ? "\n  " : "",
           described ? near : "");
    if (worker->group && is_outside_apertures(incident))
        gpu->callbacks->queue_exception(gpu->driver, queue->id, MG_EXCEPTION_WAVE_APERTURE_VIOLATION);
    else
        gpu->callbacks->memory_fault(gpu->driver, fault->address, fault->rights, fault->mapped);
}

void mg_report_kernel(const struct mg_queue *queue, const struct mg_dispatch *dispatch)
{
    if (!log_kernels && !keeps_statistics)
        return;
    uint64_t nanoseconds = mg_clock_ns() - dispatch->start_ns;
    char name[NAME_SIZE];
    name_kernel(queue->gpu, dispatch->launch.kernel_object, name);
    if (keeps_statistics)
        mg_statistics_add(name,
                          (struct mg_kernel_cost){1, dispatch->executed, dispatch->interpreted, nanoseconds});
    if (log_kernels)
        mg_log("%sGPU %u: queue %u ran %s: %" PRIu64 " workgroups of %u waves, %" PRIu64
               " instructions, %" PRIu64 " us",
               rank_prefix, queue->gpu->index, queue->id, name, dispatch->group_count,
               dispatch->waves_per_group, dispatch->executed, nanoseconds / 1000);
}
