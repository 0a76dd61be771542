/* Passes a debugger's ioctls to the process that it debugs, and answers for one that has yet to open KFD. */
#include "driver/debugger.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/thread.h"
#include "driver/debug_link.h"
#include "driver/ioctls.h"
#include "driver/mappings.h"
#include "node/identity.h"

enum {
    PATIENCE_SECONDS = 60,
    LIFE_CHECK_MS = 50,
};

/* Each is NULL unless the program links its library. */
extern void amd_dbgapi_initialize(void) __attribute__((weak));
extern void hsa_agent_get_info(void) __attribute__((weak));

struct debuggee {
    struct debuggee *next;
    pid_t pid, thread;   /* The second answers for it, once it is connected. */
    uint64_t exceptions; /* Those that the debugger wants. */
    int notifier;
    int connection, listener; /* -1 while it has none. */
    pthread_t greeter;        /* It runs while there is a listener. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct debuggee *debuggees;

bool mg_debugger_is_this_process(void)
{
    return amd_dbgapi_initialize && !hsa_agent_get_info;
}

static int connect_to(pid_t pid)
{
    int connection = mg_debug_link_connect(MG_DEBUGGEE, pid);
    if (connection >= 0 && mg_debug_link_peer(connection, MG_DEBUGGEE) != pid) {
        close(connection);
        return -1;
    }
    return connection;
}

/* A dead process's end of the socket stays open while gdb holds the child of its fork. */
static bool await_answer(int connection, pid_t pid, pid_t thread)
{
    for (unsigned waited_ms = 0; waited_ms < PATIENCE_SECONDS * 1000; waited_ms += LIFE_CHECK_MS) {
        if (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, LIFE_CHECK_MS) > 0)
            return true;
        if (tgkill(pid, thread ?: pid, 0) != 0 && errno == ESRCH)
            return false;
    }
    mg_log("the GPUs of process %d have not answered for %d s, and are lost to the debugger\n"
           "  one of its stopped threads may hold a lock that they need",
           pid, PATIENCE_SECONDS);
    return false;
}

static int call(int connection, struct mg_debug_message *message, int descriptor)
{
    int none;
    if (mg_protocol_send(connection, message, sizeof *message, descriptor, 0) &&
        await_answer(connection, (pid_t)message->trap.pid, message->thread) &&
        mg_protocol_receive(connection, message, sizeof *message, &none))
        return message->result;
    shutdown(connection, SHUT_RDWR);
    return ESRCH;
}

bool mg_debugger_may_attach(pid_t thread)
{
    if (!amd_dbgapi_initialize)
        return true;
    if (mg_untraced_is_own_thread(thread))
        return false;
    /* The main thread comes first. No thread may then be stopped inside the driver. */
    int connection = mg_untraced_find_tracer(thread, thread) ? -1 : connect_to(thread);
    if (connection >= 0) {
        MG_AUTO_FREE struct mg_debug_message *message = mg_alloc(sizeof *message);
        message->trap = (struct kfd_debug_trap){.pid = (uint32_t)thread, .operation = MG_DEBUG_PREPARE};
        call(connection, message, -1);
        close(connection);
    }
    return true;
}

/* Returns 0 also if the process has not opened KFD. */
static int join(struct debuggee *debuggee, struct mg_debug_message *message)
{
    if ((debuggee->connection = connect_to(debuggee->pid)) < 0)
        return 0;
    message->trap = (struct kfd_debug_trap){(uint32_t)debuggee->pid, KFD_DEBUG_ENABLE,
                                            .enable.exceptions = debuggee->exceptions};
    int result = call(debuggee->connection, message, debuggee->notifier);
    debuggee->thread = message->thread;
    return result;
}

static void *greet(void *argument)
{
    struct debuggee *debuggee = argument;
    MG_AUTO_FREE struct mg_debug_message *message = mg_alloc(sizeof *message);
    for (int caller; (caller = accept4(debuggee->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(caller)) {
        char is_listening;
        if (mg_debug_link_peer(caller, MG_DEBUGGEE) != debuggee->pid ||
            recv(caller, &is_listening, 1, 0) != 1)
            continue;
        pthread_mutex_lock(&lock);
        if (debuggee->connection < 0)
            join(debuggee, message);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static struct debuggee **link_to(pid_t pid)
{
    struct debuggee **link = &debuggees;
    while (*link && (*link)->pid != pid)
        link = &(*link)->next;
    return link;
}

/* It drops the lock meanwhile, since the greeter may be waiting for that. */
static void forget(struct debuggee *debuggee)
{
    *link_to(debuggee->pid) = debuggee->next;
    if (debuggee->listener >= 0) {
        shutdown(debuggee->listener, SHUT_RDWR);
        pthread_mutex_unlock(&lock);
        pthread_join(debuggee->greeter, NULL);
        pthread_mutex_lock(&lock);
        close(debuggee->listener);
    }
    if (debuggee->connection >= 0)
        close(debuggee->connection);
    close(debuggee->notifier);
    free(debuggee);
}

static int give_runtime_info(uint64_t address, uint32_t *size, const struct kfd_runtime_info *runtime)
{
    size_t wanted = mg_min(*size, sizeof *runtime);
    *size = sizeof *runtime;
    return mg_user_write(address, runtime, wanted) ? 0 : EFAULT;
}

static int enable(struct kfd_debug_trap *trap, struct mg_debug_message *message)
{
    pid_t pid = (pid_t)trap->pid;
    if (*link_to(pid))
        return EALREADY;
    int notifier = fcntl((int)trap->enable.notifier, F_DUPFD_CLOEXEC, 0);
    if (notifier < 0)
        return EBADF;
    struct debuggee *debuggee = mg_alloc(sizeof *debuggee);
    *debuggee = (struct debuggee){.next = debuggees,
                                  .pid = pid,
                                  .exceptions = trap->enable.exceptions,
                                  .notifier = notifier,
                                  .connection = -1,
                                  .listener = mg_debug_link_listen(MG_DEBUGGER, pid)};
    debuggees = debuggee;
    int error = debuggee->listener < 0 ? EALREADY : mg_thread_start(&debuggee->greeter, greet, debuggee);
    if (error && debuggee->listener >= 0) {
        close(debuggee->listener);
        debuggee->listener = -1;
    }
    error = error ?: join(debuggee, message);
    error = error ?: give_runtime_info(trap->enable.runtime, &trap->enable.runtime_size, &message->runtime);
    if (error)
        forget(debuggee);
    return error;
}

/* The caller's entries may be shorter or longer than ours. */
static int give_snapshot(struct kfd_debug_trap *trap, const void *entries, uint32_t count,
                         uint32_t entry_size)
{
    uint32_t room = trap->snapshot.count, stride = trap->snapshot.entry_size;
    trap->snapshot.count = count;
    trap->snapshot.entry_size = mg_min(stride, entry_size);
    for (uint64_t i = 0; i < mg_min(room, count); i++)
        if (!mg_user_write(trap->snapshot.entries + i * stride, (const char *)entries + i * entry_size,
                           trap->snapshot.entry_size))
            return EFAULT;
    return 0;
}

static int snapshot_devices(const struct mg_node_config *config, struct kfd_debug_trap *trap)
{
    const struct mg_profile *profile = &config->profile;
    bool is_supported = mg_debug_supports(profile);
    if (!is_supported)
        mg_ioctl_refuse("debugging on %s", profile->target);
    struct kfd_device_snapshot devices[MG_MAX_GPUS];
    for (unsigned i = 0; i < config->gpu_count; i++)
        devices[i] = (struct kfd_device_snapshot){
            .lds_base = MG_GPU_LDS_APERTURE,
            .lds_limit = MG_GPU_LDS_APERTURE + UINT32_MAX,
            .scratch_base = MG_GPU_SCRATCH_APERTURE,
            .scratch_limit = MG_GPU_SCRATCH_APERTURE + UINT32_MAX,
            .gpuvm_base = MG_FIRST_GPU_ADDRESS,
            .gpuvm_limit = MG_GPU_ADDRESS_LIMIT - 1,
            .gpu_id = mg_node_gpu_id(config, i),
            .location = mg_identity_bus(config, i) << 8,
            .vendor = MG_PCI_VENDOR,
            .device = profile->device_id,
            .revision = profile->revision_id,
            .subsystem_vendor = MG_PCI_VENDOR,
            .subsystem_device = profile->device_id,
            .firmware = profile->mec_firmware,
            .gfx_target_version = profile->gfx_target_version,
            .simds = profile->compute_units * profile->simds_per_cu,
            .waves_per_simd = profile->waves_per_simd,
            .arrays = mg_max(profile->shader_engines / profile->xccs, 1) * profile->arrays_per_engine,
            .arrays_per_engine = profile->arrays_per_engine,
            .xccs = profile->xccs,
            .capability = profile->capability & ~(is_supported ? 0 : KFD_CAPABILITY_DEBUG),
            .debug_properties = KFD_DEBUG_PROPERTIES,
        };
    return give_snapshot(trap, devices, config->gpu_count, sizeof *devices);
}

static int answer_without_runtime(struct kfd_debug_trap *trap)
{
    switch (trap->operation) {
    case KFD_DEBUG_SET_EXCEPTIONS:
        return 0;
    case KFD_DEBUG_QUERY_EVENT:
        return EAGAIN;
    case KFD_DEBUG_SNAPSHOT_QUEUES:
        return give_snapshot(trap, NULL, 0, sizeof(struct kfd_queue_snapshot));
    default:
        return EPERM;
    }
}

static int forward(const struct debuggee *debuggee, struct kfd_debug_trap *trap,
                   struct mg_debug_message *message)
{
    bool suspends = trap->operation == KFD_DEBUG_SUSPEND_QUEUES;
    uint64_t ids = suspends ? trap->suspend.ids : trap->resume.ids;
    uint32_t count = suspends                                     ? trap->suspend.count
                     : trap->operation == KFD_DEBUG_RESUME_QUEUES ? trap->resume.count
                                                                  : 0;
    if (count > MG_MAX_QUEUES)
        return EINVAL;
    if (!mg_user_read(ids, message->ids, count * sizeof *message->ids))
        return EFAULT;
    message->trap = *trap;
    message->thread = debuggee->thread;
    int result = call(debuggee->connection, message, -1);
    if (result > 0)
        return result;
    if (trap->operation == KFD_DEBUG_SNAPSHOT_QUEUES)
        return give_snapshot(trap, message->queues, message->trap.snapshot.count, sizeof *message->queues);
    *trap = message->trap;
    if (trap->operation == KFD_DEBUG_QUERY_EXCEPTION)
        return give_runtime_info(trap->exception.address, &trap->exception.size, &message->runtime);
    return mg_user_write(ids, message->ids, count * sizeof *message->ids) ? result : EFAULT;
}

static int carry_out(const struct mg_node_config *config, struct kfd_debug_trap *trap)
{
    MG_AUTO_FREE struct mg_debug_message *message = mg_alloc(sizeof *message);
    pid_t pid = (pid_t)trap->pid;
    struct debuggee *debuggee = *link_to(pid);
    if (trap->operation == KFD_DEBUG_DISABLE && debuggee) {
        int result = debuggee->connection < 0 ? 0 : forward(debuggee, trap, message);
        forget(debuggee);
        return result;
    }
    if (pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH))
        return ESRCH;
    if (trap->operation == KFD_DEBUG_ENABLE)
        return pid == getpid() || mg_untraced_find_tracer(pid, pid) == gettid() ? enable(trap, message)
                                                                                : EPERM;
    if (!debuggee || trap->operation >= KFD_DEBUG_OPERATIONS)
        return EINVAL;
    if (trap->operation == KFD_DEBUG_SNAPSHOT_DEVICES)
        return snapshot_devices(config, trap);
    if (trap->operation == KFD_DEBUG_SET_EXCEPTIONS)
        debuggee->exceptions = trap->event.exceptions;
    return debuggee->connection < 0 ? answer_without_runtime(trap) : forward(debuggee, trap, message);
}

int mg_debugger_ioctl(const struct mg_node_config *config, void *argument)
{
    struct kfd_debug_trap trap;
    if (!mg_user_read((uintptr_t)argument, &trap, sizeof trap))
        return EFAULT;
    pthread_mutex_lock(&lock);
    int result = carry_out(config, &trap);
    pthread_mutex_unlock(&lock);
    return mg_user_write((uintptr_t)argument, &trap, sizeof trap) ? result : EFAULT;
}
