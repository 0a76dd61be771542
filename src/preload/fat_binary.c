/* Sees each fat binary that a program registers with HIP, and swaps a
 * large compressed one for its unpacked copy in the cache. All works without it, only slower. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/mapped_file.h"
#include "driver/paths.h"
#include "node/bundle_store.h"
#include "node/protocol.h"
#include "preload/hip_check.h"
#include "preload/next.h"
#include "preload/target_check.h"

#define WRAPPER_MAGIC 0x48495046 /* "HIPF" */
#define HOOKED "__hipRegisterFatBinary"

/* HIP unpacks a bundle only if it is used, which for small ones is the better bargain. */
#define WORTH_CACHING_BYTES (64U << 20)

struct wrapper {
    uint32_t magic, version;
    const void *bundle, *unused;
};

typedef void **registrar(const struct wrapper *wrapper);

/* HIP 6 opens the file that /proc/self/maps names, and reads that name only up to its first space. */
static bool hip_can_reopen(int descriptor)
{
    char entry[48], target[PATH_MAX] = "";
    snprintf(entry, sizeof entry, "/proc/thread-self/fd/%d", descriptor);
    return readlink(entry, target, sizeof target - 1) > 0 && !strpbrk(target, " \t\n") &&
           access(target, R_OK) == 0;
}

/* Closes the descriptor. The bundle stays for good: HIP may still read it after the library is unloaded. */
static const void *load_unpacked(int descriptor)
{
    if (descriptor < 0)
        return NULL;
    struct mg_mapped_file file = mg_mapped_file_map(descriptor);
    bool usable = hip_can_reopen(descriptor);
    close(descriptor);
    if (!file.bytes || usable)
        return file.bytes;
    void *copy = malloc(file.size);
    if (copy)
        memcpy(copy, file.bytes, file.size);
    mg_mapped_file_unmap(file);
    return copy;
}

/* Returns the unpacked bundle, if that was asked for and could be had. */
static const void *ask_daemon(const struct mg_library_place *place, enum mg_request_kind kind)
{
    struct mg_message message = {.kind = kind, .block.offset = place->offset};
    int library = open(place->path, O_RDONLY | O_CLOEXEC);
    int socket = library < 0 ? -1 : mg_protocol_open(mg_paths_node_directory(), false);
    int unpacked = -1;
    if (socket >= 0 && mg_protocol_call(socket, &message, library, &unpacked) && !message.error)
        mg_target_check_note(place, &message.targets);
    if (socket >= 0)
        close(socket);
    if (library >= 0)
        close(library);
    return load_unpacked(unpacked);
}

/* Returns a bundle to use in its place, or NULL. */
static const void *inspect(const void *image, const struct mg_node_config *config)
{
    struct mg_library_place place;
    if (!mg_library_find(image, &place))
        return NULL;
    struct mg_error ignored;
    struct mg_packed_bundle packed;
    struct mg_bundle bundle;
    bool is_packed = mg_isa_open_packed_bundle(&packed, image, place.available, &ignored);
    if (is_packed && packed.unpacked_size >= WORTH_CACHING_BYTES)
        return config->in_process ? load_unpacked(mg_bundle_store_find(&packed, config->profile.target))
                                  : ask_daemon(&place, MG_REQUEST_UNPACK_BUNDLE);
    if (mg_target_check_is_settled(&place))
        return NULL;
    if (is_packed)
        return ask_daemon(&place, MG_REQUEST_BUNDLE_TARGETS);
    if (mg_isa_open_bundle(&bundle, image, place.available, &ignored)) {
        struct mg_bundle_targets targets = mg_bundle_list_targets(&bundle, config->profile.target);
        mg_target_check_note(&place, &targets);
    }
    return NULL;
}

MG_EXPORT void **__hipRegisterFatBinary(const struct wrapper *wrapper)
{
    int saved_errno = errno;
    registrar *next = (registrar *)mg_library_find_next(wrapper, HOOKED, MG_LIBRARY_HIP);
    const struct mg_node_config *config = mg_paths_node_config();
    if (config)
        mg_hip_check_single_runtime();
    const void *unpacked =
        config && wrapper->magic == WRAPPER_MAGIC ? inspect(wrapper->bundle, config) : NULL;
    if (unpacked) {
        struct wrapper *replacement = mg_alloc(sizeof *replacement);
        *replacement = *wrapper;
        replacement->bundle = unpacked;
        wrapper = replacement;
    }
    errno = saved_errno;
    return next(wrapper);
}
