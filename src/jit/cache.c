/* Entries of the JIT's cache: an object file, then a hash of it and its key. */
#include "jit/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/user_cache.h"
#include "jit/compiler.h"

#define CACHE_NAME "jit"
#define FORMAT_VERSION 1
#define MOST_BYTES (256 << 20)

/* Against accidents only: nobody else can write to the cache. */
static struct mg_jit_key hash(struct mg_jit_key state, const void *bytes, size_t size)
{
    for (size_t done = 0; done <= size; done += 8) {
        uint64_t word = size;
        memcpy(&word, (const char *)bytes + done, mg_min(size - done, 8));
        unsigned __int128 product = (unsigned __int128)(state.words[0] ^ word) * 0x9e3779b97f4a7c15;
        state = (struct mg_jit_key){
            {(state.words[1] + 1) ^ (uint64_t)(product >> 64) ^ (uint64_t)product, state.words[0] ^ word}};
    }
    return state;
}

struct mg_jit_key mg_jit_key_of(const char *source, const char *backend)
{
    struct mg_jit_key key = hash((struct mg_jit_key){{FORMAT_VERSION}}, source, strlen(source));
    MG_AUTO_FREE char *compiler = mg_jit_describe_compiler(backend);
    return hash(hash(key, compiler, strlen(compiler)), mg_jit_prelude,
                (size_t)(mg_jit_prelude_end - mg_jit_prelude));
}

static char *entry_path(const char *directory, struct mg_jit_key key, const char *suffix)
{
    return mg_text_format("%s/%016" PRIx64 "%016" PRIx64 ".v%d%s", directory, key.words[0], key.words[1],
                          FORMAT_VERSION, suffix);
}

static struct mg_jit_object *load_entry(const char *path, struct mg_jit_key key, struct mg_error *error)
{
    size_t size = 0;
    MG_AUTO_FREE char *bytes = mg_path_read(path, &size);
    mg_error_set(error, "%s is missing or damaged", path);
    if (!bytes || size < sizeof key)
        return NULL;
    size -= sizeof key;
    struct mg_jit_key expected = hash(key, bytes, size);
    if (memcmp(bytes + size, &expected, sizeof expected) != 0)
        return NULL;
    utimensat(AT_FDCWD, path, NULL, 0);
    return mg_jit_load_object((const uint8_t *)bytes, size, error);
}

char *mg_jit_cache_path(struct mg_jit_key key, const char *suffix)
{
    MG_AUTO_FREE char *directory = mg_user_cache_make(CACHE_NAME, &(struct mg_error){0});
    return directory ? entry_path(directory, key, suffix) : NULL;
}

struct mg_jit_object *mg_jit_cache_find(struct mg_jit_key key)
{
    MG_AUTO_FREE char *path = mg_jit_cache_path(key, "");
    return path ? load_entry(path, key, &(struct mg_error){0}) : NULL;
}

static bool seal(const char *partial, const char *path, struct mg_jit_key key, struct mg_error *error)
{
    size_t size = 0;
    MG_AUTO_FREE char *bytes = mg_path_read(partial, &size);
    int file = bytes ? open(partial, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    struct mg_jit_key sum = hash(key, bytes ? bytes : "", size);
    bool sealed = file >= 0 && write(file, &sum, sizeof sum) == sizeof sum && rename(partial, path) == 0;
    if (!sealed)
        mg_error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return sealed;
}

struct mg_jit_object *mg_jit_cache_fill(struct mg_jit_key key, const char *source, const char *backend,
                                        struct mg_error *error)
{
    MG_AUTO_FREE char *directory = mg_user_cache_make(CACHE_NAME, error);
    if (!directory)
        return NULL;
    MG_AUTO_FREE char *path = entry_path(directory, key, "");
    MG_AUTO_FREE char *lock_path = entry_path(directory, key, ".lock");
    MG_AUTO_FREE char *partial = mg_text_format("%s.%d", path, (int)gettid());

    /* The lock only saves ranks from all compiling the same thing: the rename is what keeps entries whole. */
    int lock = mg_path_lock(lock_path, LOCK_EX);
    struct mg_jit_object *object = load_entry(path, key, error);
    if (!object) {
        mg_user_cache_trim(CACHE_NAME, MOST_BYTES);
        if (mg_jit_compile(source, backend, partial, error) && seal(partial, path, key, error))
            object = load_entry(path, key, error);
        unlink(partial);
    }
    unlink(lock_path);
    if (lock >= 0) {
        flock(lock, LOCK_UN); /* A child forked meanwhile shares the lock. */
        close(lock);
    }
    return object;
}
