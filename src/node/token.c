/* A dma-buf's stand-in. */
#include "node/token.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "node/arena.h"

bool mg_token_create(struct mg_kept_file *token, uint64_t size)
{
    int file = memfd_create("morgana-dmabuf", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return false;
    if (ftruncate(file, (off_t)size) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_WRITE | F_SEAL_SEAL) != 0) {
        close(file);
        return false;
    }
    *token = mg_kept_file_of(file);
    return true;
}

int mg_token_issue(const struct mg_kept_file *token)
{
    /* Sealed and not open for reading, so that using it as memory fails rather than giving zeros. */
    int file = mg_arena_reopen(mg_kept_file_number(token), O_WRONLY | O_CLOEXEC);
    if (file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0) {
        close(file);
        return -1;
    }
    return file;
}

bool mg_token_is_held(const struct mg_kept_file *token)
{
    int file = mg_kept_file_number(token);
    if (flock(file, LOCK_EX | LOCK_NB) != 0)
        return true;
    flock(file, LOCK_UN);
    return false;
}
