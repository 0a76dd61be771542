/* Recognises the child of a `clone`, and answers its questions through connections that it opens itself. */
#include "driver/clones.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/buffers.h"
#include "driver/ioctls.h"
#include "driver/kfd_abi.h"
#include "driver/paths.h"
#include "node/arena.h"

enum {
    GET_VERSION = 0x01,
    AVAILABLE_MEMORY = 0x23,
};

static _Atomic pid_t owner; /* Of this memory. It is 0 before the constructor has run. */

/* Linux clears this page in any child that gets a copy of the memory. */
static union {
    atomic_bool is_original;
    char page[MG_PAGE_SIZE];
} wiped __attribute__((aligned(MG_PAGE_SIZE)));

void mg_clones_claim_memory(void)
{
    wiped.is_original = madvise(&wiped, sizeof wiped, MADV_WIPEONFORK) == 0;
    owner = getpid();
}

__attribute__((constructor)) static void watch_forks(void)
{
    mg_clones_claim_memory();
    pthread_atfork(NULL, NULL, mg_clones_claim_memory);
}

enum mg_clone_kind mg_clones_kind(void)
{
    if (!owner || owner == getpid())
        return MG_NOT_A_CLONE;
    return wiped.is_original ? MG_CLONE_SHARING_MEMORY : MG_CLONE_WITH_OWN_MEMORY;
}

/* Without a daemon, the arena that a clone opens must already be the one that it would go on to use. */
bool mg_clones_are_served_apart(const struct mg_node_config *config)
{
    enum mg_clone_kind kind = mg_clones_kind();
    return kind == MG_CLONE_SHARING_MEMORY || (kind == MG_CLONE_WITH_OWN_MEMORY && !config->in_process);
}

static int ask_daemon(struct mg_message *message, int *received)
{
    int socket = mg_protocol_open(mg_paths_node_directory(), false);
    if (socket < 0)
        return ENODEV;
    int error = mg_protocol_call(socket, message, -1, received) ? message->error : EIO;
    close(socket);
    return error;
}

int mg_clones_open(const struct mg_node_config *config, dev_t device, int flags)
{
    int arena = -1, descriptor = -1;
    struct mg_arena own;
    if (!config->in_process) {
        errno = ask_daemon(&(struct mg_message){.kind = MG_REQUEST_ARENA}, &arena);
        if (arena >= 0) {
            descriptor = mg_descriptor_open(arena, device, flags);
            close(arena);
        }
    } else if (mg_arena_create(&own, &(struct mg_error){0})) {
        descriptor = mg_descriptor_open(own.file.number, device, flags);
        mg_arena_destroy(&own);
    }
    return descriptor;
}

static int tell_available_memory(const struct mg_node_config *config, uint64_t argument)
{
    struct kfd_gpu_value request;
    if (!mg_user_read(argument, &request, sizeof request))
        return EFAULT;
    struct mg_message usage = {.kind = MG_REQUEST_USAGE};
    while (usage.block.gpu < config->gpu_count && mg_node_gpu_id(config, usage.block.gpu) != request.gpu_id)
        usage.block.gpu++;
    if (usage.block.gpu == config->gpu_count)
        return EINVAL;
    int error = config->in_process ? 0 : ask_daemon(&usage, &(int){-1});
    if (error)
        return error;
    request.value = mg_buffers_available(&config->profile, &usage);
    return mg_user_write(argument, &request, sizeof request) ? 0 : EFAULT;
}

bool mg_clones_answer(const struct mg_node_config *config, unsigned long request, void *argument, int *error)
{
    static const struct kfd_version version = {KFD_VERSION_MAJOR, KFD_VERSION_MINOR};
    bool shares_memory = mg_clones_kind() == MG_CLONE_SHARING_MEMORY;
    bool is_kfd = _IOC_TYPE(request) == KFD_IOCTL_TYPE;
    const struct mg_process *parent = mg_process_peek();
    /* KFD finds a process by its memory, and then serves only the one that opened it first. */
    if (is_kfd && shares_memory && parent && parent->has_opened_kfd)
        *error = EBADF;
    else if (request == _IOR(KFD_IOCTL_TYPE, GET_VERSION, struct kfd_version))
        *error = mg_user_write((uintptr_t)argument, &version, sizeof version) ? 0 : EFAULT;
    else if (request == _IOWR(KFD_IOCTL_TYPE, AVAILABLE_MEMORY, struct kfd_gpu_value))
        *error = tell_available_memory(config, (uintptr_t)argument);
    else if (shares_memory)
        *error = mg_ioctl_refuse("%s ioctl %#04x in a child that shares its parent's memory",
                                 is_kfd ? "KFD" : "DRM", (unsigned)_IOC_NR(request));
    else
        return false;
    return true;
}
