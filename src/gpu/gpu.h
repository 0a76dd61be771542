/* One GPU as a process sees it: an address space, and queues that worker threads serve.
 *
 * Any thread but a worker may call these functions. Some wait for the workers, and workers call the
 * callbacks, so no lock that a callback takes may be held across a call. The same goes for
 * mg_space_map and mg_space_unmap. The child of a fork has no workers: it forgets the GPUs and queues
 * that it inherited, without destroying them, and may create new ones. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "finding/finding.h"
#include "wave/space.h"

#define MG_SCHEDULE_SEED_VARIABLE "MORGANA_SCHEDULE_SEED"

struct mg_profile;
struct mg_gpu;
struct mg_queue;

/* Where flat addresses reach LDS and scratch. Each aperture spans 4 GiB. */
#define MG_GPU_LDS_APERTURE (1ULL << 48)
#define MG_GPU_SCRATCH_APERTURE (2ULL << 48)

/* Why a queue stopped, as the bits that KFD writes to the queue's error payload. */
enum mg_queue_exception {
    MG_EXCEPTION_WAVE_ABORT = 1 << 0,
    MG_EXCEPTION_WAVE_TRAP = 1 << 1,
    MG_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION = 1 << 3,
    MG_EXCEPTION_WAVE_MEMORY_VIOLATION = 1 << 4,
    MG_EXCEPTION_WAVE_APERTURE_VIOLATION = 1 << 5,
    MG_EXCEPTION_DIMENSIONS_INVALID = 1 << 15,
    MG_EXCEPTION_GROUP_SEGMENT_SIZE_INVALID = 1 << 16,
    MG_EXCEPTION_CODE_INVALID = 1 << 17,
    MG_EXCEPTION_PACKET_UNSUPPORTED = 1 << 19,
    MG_EXCEPTION_WORKGROUP_SIZE_INVALID = 1 << 20,
    MG_EXCEPTION_REGISTERS_INVALID = 1 << 21,
    MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED = 1 << 22,
};

/* What a GPU asks of its driver, from worker threads. `driver` is the pointer given at creation. */
struct mg_gpu_callbacks {
    /* An interrupt. Only the low `valid_bits` of the id are known, and the event's mailbox (its slot in
     * the event page) has been written: signal the events that match and whose slot is set. */
    void (*interrupt)(void *driver, uint32_t event_id, unsigned valid_bits);

    /* An access that needed `rights` failed. It has been logged and its queue has stopped. `mapped`
     * tells a page that lacks the rights from one that is not there. */
    void (*memory_fault)(void *driver, uint64_t address, unsigned rights, bool mapped);

    /* A queue has logged why it stopped. An SDMA or PM4 queue reports MG_EXCEPTION_PACKET_UNSUPPORTED too. */
    void (*queue_exception)(void *driver, uint32_t queue_id, uint64_t exceptions);

    /* The same for one wave, while a debugger is attached (gpu/debug.h). */
    void (*wave_halted)(void *driver, uint32_t queue_id, uint64_t exceptions);

    /* The rest may be NULL, and those that return bool give false when they cannot help. */

    /* The name of the kernel whose descriptor is at `kernel_object`. Also called by mg_gpu_list_kernels. */
    bool (*name_kernel)(void *driver, uint64_t kernel_object, char *name, size_t size);

    /* The code object that an instruction was loaded from. */
    bool (*locate_code)(void *driver, uint64_t address, struct mg_code_place *place);

    /* Notes what lies near a bad address: "0 bytes past the end of a 4096-byte buffer". */
    void (*describe_address)(void *driver, uint64_t address, struct mg_finding *finding);

    /* The GPU whose memory is mapped at an address, or -1 for the host's. */
    int (*find_home)(void *driver, uint64_t address);

    /* Whether another process has had a queue on this GPU meanwhile. Known only under --weak-memory. */
    bool (*is_shared)(void *driver);

    /* A worker begins a turn for one of its queues. */
    void (*note_work)(void *driver);

    /* The GPU has been taken away by --inject, and none of its queues will run again. */
    void (*lost)(void *driver);

    /* Makes whole pages of mapped host memory read as zero, without touching them. */
    bool (*discard_pages)(void *driver, void *host, uint64_t size);

    /* Finds the pages that need no zeros written, since nothing has touched them. */
    mg_hole_finder *measure_hole;
};

/* `index` is the GPU's number in messages. The profile and the callbacks must outlive the GPU. No
 * thread starts before the first queue. */
struct mg_gpu *mg_gpu_create(const struct mg_profile *profile, unsigned index,
                             const struct mg_gpu_callbacks *callbacks, void *driver);

/* Also destroys the queues that are left. */
void mg_gpu_destroy(struct mg_gpu *gpu);

struct mg_space *mg_gpu_space(struct mg_gpu *gpu);

/* Call it after a mapping has been removed or replaced, and before its memory is freed. */
void mg_gpu_flush_caches(struct mg_gpu *gpu);

enum mg_queue_type {
    MG_QUEUE_AQL,
    MG_QUEUE_SDMA,
    MG_QUEUE_PM4,
};

/* What UPDATE_QUEUE can change. Addresses here and below are in the GPU's space. */
struct mg_queue_settings {
    uint64_t ring;       /* 0 suspends the queue. */
    uint64_t ring_size;  /* In bytes, a power of two. */
    unsigned percentage; /* 0 suspends the queue. */
    unsigned priority;   /* 0 to 15, the highest. */
};

struct mg_queue_config {
    enum mg_queue_type type;
    uint32_t id; /* For messages and queue_exception. */
    struct mg_queue_settings settings;
    uint64_t read_pointer, write_pointer;
    /* The host address of the doorbell, valid until the queue is destroyed. Creation resets it. */
    uint64_t *doorbell;
};

/* Returns 0, or an errno: EINVAL for a bad ring size or priority, ENOMEM if no worker can start. */
int mg_gpu_create_queue(struct mg_gpu *gpu, const struct mg_queue_config *config, struct mg_queue **queue);

/* Returns 0 or EINVAL. After a suspension returns, nothing of the queue runs until it is resumed. */
int mg_gpu_update_queue(struct mg_queue *queue, const struct mg_queue_settings *settings);

/* Abandons whatever is running. On return, no worker touches the queue's memory or doorbell again. */
void mg_gpu_destroy_queue(struct mg_queue *queue);

/* One bit for each CU, as in SET_CU_MASK. Returns 0, or EINVAL unless `bits` is a multiple of 32. */
int mg_gpu_set_cu_mask(struct mg_queue *queue, const uint32_t *mask, unsigned bits);

struct mg_running_kernel {
    uint32_t queue_id;
    uint64_t kernel_object;
    uint64_t workgroups, finished_workgroups;
    uint64_t start_ns; /* By mg_clock_ns. */
    char name[256];    /* Empty if name_kernel does not know it. */
};

/* Describes up to `capacity` of the kernels that are running, and returns how many it described. */
size_t mg_gpu_list_kernels(struct mg_gpu *gpu, struct mg_running_kernel *kernels, size_t capacity);

/* How many packets have been put into each of the process's AQL queues. */
struct mg_queue_marks {
    unsigned count;
    struct mg_queue_mark {
        uint32_t id;
        uint64_t packets;
    } queues[128];
};

void mg_gpu_mark_queues(struct mg_queue_marks *marks);

/* From now on the process answers its run's monitor, if there is one. */
void mg_gpu_link_to_monitor(void);

/* Workers catch SIGSEGV and SIGBUS, since registered host memory can vanish under them. Pass the
 * program's sigaction and signal calls through here, so that its handlers are chained to and do not
 * replace the guard. It behaves as sigaction does, for any signal and at any time. */
int mg_gpu_sigaction(int signal, const struct sigaction *action, struct sigaction *old_action);
