/* Asks the daemon about compressed bundles, and loads their unpacked copies. */
#include "preload/unpacking.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "bundle/store.h"
#include "driver/paths.h"
#include "node/protocol.h"
#include "preload/outlines.h"

/* HIP 6 opens the file that /proc/self/maps names, and reads that name only up to its first space. */
static bool hip_can_reopen(int descriptor, char target[PATH_MAX])
{
    char entry[48];
    snprintf(entry, sizeof entry, "/proc/thread-self/fd/%d", descriptor);
    return readlink(entry, target, PATH_MAX - 1) > 0 && !strpbrk(target, " \t\n") &&
           access(target, R_OK) == 0;
}

/* Closes the descriptor. */
static const void *load_unpacked(int descriptor, const void *library)
{
    if (descriptor < 0)
        return NULL;
    struct mg_mapped_file file = mg_mapped_file_map(descriptor);
    char path[PATH_MAX] = "";
    bool usable = hip_can_reopen(descriptor, path);
    close(descriptor);
    const void *outlines = file.bytes ? mg_outlines_bundle(file, usable ? path : NULL, library) : NULL;
    if (outlines)
        return outlines;
    if (!file.bytes || usable)
        return file.bytes;
    void *copy = malloc(file.size);
    if (copy)
        memcpy(copy, file.bytes, file.size);
    mg_mapped_file_unmap(file);
    return copy;
}

static bool ask_daemon(const struct mg_library_place *place, struct mg_message *message, int *received)
{
    message->block.offset = place->offset;
    message->block.flags = mg_bundle_wants_xnack();
    int library = open(place->path, O_RDONLY | O_CLOEXEC);
    int socket = library < 0 ? -1 : mg_protocol_open(mg_paths_node_directory(), false);
    bool answered = socket >= 0 && mg_protocol_call(socket, message, library, received) && !message->error;
    if (socket >= 0)
        close(socket);
    if (library >= 0)
        close(library);
    return answered;
}

bool mg_unpacking_list_targets(const struct mg_library_place *place, struct mg_bundle_targets *targets)
{
    struct mg_message message = {.kind = MG_REQUEST_BUNDLE_TARGETS};
    bool answered = ask_daemon(place, &message, &(int){-1});
    *targets = message.targets;
    return answered;
}

const void *mg_unpacking_load(const struct mg_library_place *place, const struct mg_packed_bundle *packed)
{
    const struct mg_node_config *config = mg_paths_node_config();
    int unpacked = -1;
    if (config->in_process)
        unpacked = mg_bundle_store_find(
            packed, mg_bundle_target_id(config->profile.target, mg_bundle_wants_xnack()).text);
    else
        ask_daemon(place, &(struct mg_message){.kind = MG_REQUEST_UNPACK_BUNDLE}, &unpacked);
    return load_unpacked(unpacked, packed->stream);
}
