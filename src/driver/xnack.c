/* Turns XNACK on, and answers the page faults that it lets the driver see. */
#include "driver/xnack.h"

#include <errno.h>

#include "driver/kfd_abi.h"
#include "driver/mappings.h"
#include "node/identity.h"
#include "wave/tlb.h"

/* As Linux does by default. Only the page that faulted is known to exist: the workers catch the rest. */
#define PAGED_BYTES (UINT64_C(2) << 20)

static bool has_xnack(const struct mg_process *process)
{
    enum mg_target target;
    return mg_isa_find_target(process->config->profile.target, &target) && mg_isa_features(target)->has_xnack;
}

/* The host can read a buffer of the driver's too, but only its own mapping gives a GPU access to that. */
static bool is_programs_memory(struct mg_process *process, uint64_t address)
{
    bool is_buffer = false;
    pthread_mutex_lock(&process->shared_lock);
    for (unsigned i = 0; i < process->config->gpu_count; i++)
        is_buffer |= mg_mappings_find(&process->devices[i], address, 1) != NULL;
    pthread_mutex_unlock(&process->shared_lock);
    return !is_buffer && address < MG_GPU_ADDRESS_LIMIT && mg_user_peek(address, &(char){0}, 1);
}

static bool find_host_pages(void *context, uint64_t address, struct mg_mapping *pages)
{
    struct mg_device *device = context;
    if (!is_programs_memory(device->process, address))
        return false;
    uint64_t start = address / PAGED_BYTES * PAGED_BYTES;
    *pages = (struct mg_mapping){.start = start,
                                 .size = PAGED_BYTES,
                                 .host = mg_user_pointer(start),
                                 .rights = MG_READ | MG_WRITE,
                                 .type = mg_mappings_choose_type(device, KFD_MEMORY_COHERENT, -1)};
    return true;
}

/* A negative mode only asks. It is off at first, as on a driver with the default of `noretry`. */
int mg_kfd_set_xnack_mode(const struct mg_ioctl_call *call)
{
    struct mg_process *process = call->process;
    int32_t *mode = call->argument;
    if (*mode < 0) {
        *mode = process->has_xnack;
        return 0;
    }
    for (uint32_t id = 0; id < process->queues.end; id++)
        if (mg_table_get(&process->queues, id))
            return EBUSY;
    if (process->has_xnack == (*mode > 0))
        return 0;
    if (!has_xnack(process))
        return EPERM;
    process->has_xnack = *mode > 0;
    for (struct mg_device *device = process->devices; device < process->devices + process->config->gpu_count;
         device++)
        mg_space_set_pager(mg_gpu_space(mg_process_gpu(device)), *mode ? find_host_pages : NULL, device);
    return 0;
}

void mg_xnack_advise(const struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    if (device->process->has_xnack || !is_programs_memory(device->process, address))
        return;
    mg_finding_advise(
        finding,
        "the host has memory there: if that is meant, use hipMalloc, hipMallocManaged or hipHostRegister%s",
        has_xnack(device->process) ? ", or run with HSA_XNACK=1" : "");
}
