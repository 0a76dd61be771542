/* Lists and unpacks compressed fat binaries for the processes of a node. */
#include "node/bundle_requests.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/mapped_file.h"
#include "bundle/cache.h"
#include "bundle/filter.h"

struct job {
    int socket, library;
    struct mg_message message;
    struct mg_target_id target;
};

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
                mg_bundle_filter(&packed, job->target.text, -1, &message->targets, &error);
    message->error = done ? 0 : EINVAL;
    if (done && message->kind == MG_REQUEST_UNPACK_BUNDLE && message->targets.runnable) {
        unpacked = mg_bundle_cache_open(&packed, job->target.text, &error);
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

void mg_node_answer_about_bundle(int socket, const struct mg_message *request, int library,
                                 const char *target)
{
    struct job *job = mg_alloc(sizeof *job);
    *job = (struct job){.socket = fcntl(socket, F_DUPFD_CLOEXEC, 0), .library = library, .message = *request};
    job->target = mg_bundle_target_id(target, request->block.flags);
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_job, job) == 0)
        pthread_detach(thread);
    else
        do_job(job);
}
