/* Takes what a GPU reports to the part of the driver that deals with it. */
#include "driver/callbacks.h"

#include <sys/mman.h>

#include "driver/activity.h"
#include "driver/bad_address.h"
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
    struct mg_device *device = driver;
    union kfd_event_payload fault = {.memory = {
                                         .not_present = !mapped,
                                         .read_only = mapped && rights & MG_WRITE,
                                         .no_execute = mapped && rights & MG_EXECUTE,
                                         .address = address / MG_PAGE_SIZE * MG_PAGE_SIZE,
                                         .gpu_id = device->id,
                                     }};
    if (!mg_debugging_take_fault(device, fault))
        mg_events_broadcast(&device->process->events, KFD_EVENT_MEMORY, fault);
}

static void queue_exception(void *driver, uint32_t queue_id, uint64_t exceptions)
{
    mg_queues_raise(driver, queue_id, exceptions);
}

static void wave_halted(void *driver, uint32_t queue_id, uint64_t exceptions)
{
    if (!mg_debugging_take_queue_exception(process_of(driver), queue_id, exceptions))
        mg_queues_raise(driver, queue_id, exceptions);
}

static bool name_kernel(void *driver, uint64_t kernel_object, char *name, size_t size)
{
    return mg_kernel_names_find(driver, kernel_object, name, size);
}

static bool locate_code(void *driver, uint64_t address, struct mg_code_place *place)
{
    return mg_kernel_names_locate(driver, address, place);
}

static void describe_address(void *driver, uint64_t address, struct mg_finding *finding)
{
    mg_bad_address_describe(driver, address, finding);
}

static int find_home(void *driver, uint64_t address)
{
    return mg_mappings_find_home(driver, address);
}

/* As KFD reports a reset of the whole GPU. */
static void lost(void *driver)
{
    const struct mg_device *device = driver;
    mg_events_broadcast(&device->process->events, KFD_EVENT_HARDWARE_EXCEPTION,
                        (union kfd_event_payload){.hardware = {.memory_lost = 1, .gpu_id = device->id}});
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

static bool is_shared(void *driver)
{
    struct mg_device *device = driver;
    return mg_gpu_users_are_several(&device->users, device->index);
}

static void note_work(void *driver)
{
    const struct mg_device *device = driver;
    if (device->activity)
        mg_activity_note(device->activity);
}

const struct mg_gpu_callbacks mg_driver_callbacks = {
    .interrupt = interrupt,
    .memory_fault = memory_fault,
    .queue_exception = queue_exception,
    .wave_halted = wave_halted,
    .name_kernel = name_kernel,
    .locate_code = locate_code,
    .describe_address = describe_address,
    .find_home = find_home,
    .is_shared = is_shared,
    .note_work = note_work,
    .lost = lost,
    .discard_pages = discard_pages,
    .measure_hole = measure_hole,
};
