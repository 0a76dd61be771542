/* Takes what a GPU reports to the part of the driver that deals with it. */
#include "driver/callbacks.h"

#include <sys/mman.h>

#include "driver/kernel_names.h"
#include "driver/mappings.h"
#include "driver/queues.h"

static struct mg_process *process_of(void *driver)
{
    return ((struct mg_device *)driver)->process;
}

static void interrupt(void *driver, uint32_t event_id, unsigned valid_bits)
{
    mg_events_interrupt(&process_of(driver)->events, event_id, valid_bits);
}

static void memory_fault(void *driver, uint64_t address, unsigned rights, bool mapped)
{
    const struct mg_device *device = driver;
    union kfd_event_payload fault = {.memory = {
                                         .not_present = !mapped,
                                         .read_only = mapped && rights & MG_WRITE,
                                         .no_execute = mapped && rights & MG_EXECUTE,
                                         .address = address / MG_PAGE_SIZE * MG_PAGE_SIZE,
                                         .gpu_id = device->id,
                                     }};
    mg_events_broadcast(&device->process->events, KFD_EVENT_MEMORY, fault);
}

static void queue_exception(void *driver, uint32_t queue_id, uint64_t exceptions)
{
    mg_queues_raise(driver, queue_id, exceptions);
}

static bool name_kernel(void *driver, uint64_t kernel_object, char *name, size_t size)
{
    return mg_kernel_names_find(driver, kernel_object, name, size);
}

static bool describe_address(void *driver, uint64_t address, char *text, size_t size)
{
    return mg_mappings_describe(driver, address, text, size);
}

/* This works on shared memory, which the arena is, and fails on a program's private pages. */
static bool discard_pages(void *driver, void *host, uint64_t size)
{
    (void)driver;
    return madvise(host, size, MADV_REMOVE) == 0;
}

static uint64_t measure_hole(void *driver, const void *host, uint64_t size)
{
    return mg_holes_measure(process_of(driver), host, size);
}

const struct mg_gpu_callbacks mg_driver_callbacks = {
    .interrupt = interrupt,
    .memory_fault = memory_fault,
    .queue_exception = queue_exception,
    .name_kernel = name_kernel,
    .describe_address = describe_address,
    .discard_pages = discard_pages,
    .measure_hole = measure_hole,
};
