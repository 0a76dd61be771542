/* Fills the cache of unpacked fat binaries, for the daemon's processes. */
#include "node/bundle_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/mapped_file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/user_cache.h"
#include "node/bundle_filter.h"
#include "node/bundle_store.h"

struct job {
    int socket, library;
    struct mg_message message;
    char target[16];
};

/* Hosts that share a cache over NFS do not see each other's lock, so each has its own unfinished file. */
static bool fill_entry(const char *directory, const char *path, const struct mg_packed_bundle *packed,
                       struct job *job, struct mg_error *error)
{
    struct utsname host = {0};
    uname(&host);
    MG_AUTO_FREE char *partial = mg_text_format("%s/partial-%s", directory, host.nodename);
    mg_user_cache_trim(MG_BUNDLE_STORE, UINT64_MAX);
    int file = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        return mg_error_set(error, "cannot write to the cache: %s", strerror(errno));
    bool filled = mg_bundle_filter(packed, job->target, file, &job->message.targets, error);
    if (filled && (fdatasync(file) != 0 || rename(partial, path) != 0))
        filled = mg_error_set(error, "cannot write to the cache: %s", strerror(errno));
    if (!filled)
        unlink(partial);
    close(file);
    return filled;
}

static int unpack(const struct mg_packed_bundle *packed, struct job *job, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_bundle_store_path(packed, job->target, error);
    if (!path)
        return -1;
    MG_AUTO_FREE char *directory = mg_path_parent(path);
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC), file = -1;
    if (lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0) {
        file = mg_bundle_store_find(packed, job->target); /* The lock's last holder may have made it. */
        if (file < 0 && fill_entry(directory, path, packed, job, error))
            file = mg_bundle_store_find(packed, job->target);
    } else {
        mg_error_set(error, "cannot lock %s: %s", directory, strerror(errno));
    }
    if (lock >= 0)
        close(lock);
    return file;
}

static void *do_job(void *argument)
{
    struct job *job = argument;
    struct mg_message *message = &job->message;
    struct mg_error error = {"cannot read the offload bundle"};
    struct mg_mapped_file library = mg_mapped_file_map(job->library);
    struct mg_packed_bundle packed;
    int unpacked = -1;
    bool done = message->block.offset < library.size &&
                mg_isa_open_packed_bundle(&packed, library.bytes + message->block.offset,
                                          library.size - message->block.offset, &error) &&
                mg_bundle_filter(&packed, job->target, -1, &message->targets, &error);
    message->error = done ? 0 : EINVAL;
    if (done && message->kind == MG_REQUEST_UNPACK_BUNDLE && message->targets.runnable) {
        unpacked = mg_bundle_store_find(&packed, job->target);
        if (unpacked < 0)
            unpacked = unpack(&packed, job, &error);
        done = unpacked >= 0;
    }
    if (!done)
        mg_log_verbose("a fat binary is left for HIP to unpack: %s", error.text);
    mg_protocol_send(job->socket, message, sizeof *message, unpacked, 0);

    mg_mapped_file_unmap(library);
    if (unpacked >= 0)
        close(unpacked);
    close(job->library);
    close(job->socket);
    free(job);
    return NULL;
}

void mg_bundle_cache_serve(int socket, const struct mg_message *request, int library, const char *target)
{
    struct job *job = mg_alloc(sizeof *job);
    *job = (struct job){.socket = fcntl(socket, F_DUPFD_CLOEXEC, 0), .library = library, .message = *request};
    snprintf(job->target, sizeof job->target, "%s", target);
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_job, job) == 0)
        pthread_detach(thread);
    else
        do_job(job);
}
