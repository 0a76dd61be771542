/* Marks and recognises the descriptors of device files. */
#include "driver/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "node/arena.h"
#include "node/identity.h"

/* The position, far past the end of the file: mark [62:52], pid [51:30], serial [29:9], kfd [8], minor. */
#define MARK 0x5a7ULL
#define KFD_BIT 0x100U

int mg_descriptor_open(int arena, dev_t device, int flags)
{
    static atomic_uint opened;
    uint64_t serial = mg_bits(atomic_fetch_add(&opened, 1), 20, 0);
    uint64_t position = MARK << 52 | (uint64_t)getpid() << 30 | serial << 9 |
                        (major(device) == MG_KFD_MAJOR ? KFD_BIT : minor(device));
    int descriptor = mg_arena_reopen(arena, flags & (O_ACCMODE | O_CLOEXEC));
    if (descriptor >= 0 && lseek(descriptor, (off_t)position, SEEK_SET) < 0) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static bool decode(uint64_t position, struct mg_device_file *file)
{
    unsigned minor = (unsigned)mg_bits(position, 7, 0);
    *file = (struct mg_device_file){
        .device = position & KFD_BIT
                      ? makedev(MG_KFD_MAJOR, 0)
                      : makedev(minor >= MG_FIRST_UVERBS_MINOR ? MG_UVERBS_MAJOR : MG_DRM_MAJOR, minor),
        .opener = (pid_t)mg_bits(position, 51, 30),
        .identity = position,
    };
    return position >> 52 == MARK;
}

bool mg_descriptor_identify(int descriptor, struct mg_device_file *file)
{
    int saved_errno = errno;
    uint64_t position = (uint64_t)lseek(descriptor, 0, SEEK_CUR);
    errno = saved_errno;
    return decode(position, file);
}

char *mg_descriptor_name(const char *link)
{
    const char *number = strstr(link, "/fd/");
    if (!number || !mg_text_starts_with(link, "/proc/"))
        return NULL;
    MG_AUTO_FREE char *path =
        mg_text_format("%.*s/fdinfo/%s", (int)(number - link), link, number + strlen("/fd/"));
    MG_AUTO_FREE char *info = mg_path_read(path, NULL);
    struct mg_device_file file;
    if (!info || !mg_text_starts_with(info, "pos:") ||
        !decode(strtoull(info + strlen("pos:"), NULL, 10), &file))
        return NULL;
    unsigned index = minor(file.device);
    if (major(file.device) == MG_KFD_MAJOR)
        return mg_text_format("/dev/kfd");
    if (major(file.device) == MG_UVERBS_MAJOR)
        return mg_text_format("/dev/infiniband/uverbs%u", index - MG_FIRST_UVERBS_MINOR);
    return mg_text_format("/dev/dri/%s%u", index >= MG_FIRST_RENDER_MINOR ? "renderD" : "card", index);
}

unsigned mg_descriptor_gpu(dev_t device)
{
    return minor(device) % MG_FIRST_RENDER_MINOR;
}
