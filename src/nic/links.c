/* Keeps the links' states in a mapped file. */
#include "nic/links.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/profile.h"

#define FILE_SIZE (MG_MAX_NICS * sizeof *down_until)

static _Atomic uint64_t *down_until;

bool mg_links_open(const char *fabric_directory, uint32_t node)
{
    if (down_until)
        return true;
    MG_AUTO_FREE char *path = mg_text_format("%s/%u.links", fabric_directory, node);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    /* The mapping keeps the shared lock. A node of `morgana env` outlives its programs, and the first of the
     * next must find the links up. */
    bool is_ready = (flock(file, LOCK_EX | LOCK_NB) != 0 || ftruncate(file, 0) == 0) &&
                    flock(file, LOCK_SH) == 0 && ftruncate(file, FILE_SIZE) == 0;
    void *mapping =
        is_ready ? mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    down_until = mapping == MAP_FAILED ? NULL : mapping;
    return down_until;
}

uint64_t mg_links_down_until(unsigned nic)
{
    uint64_t until = down_until[nic];
    return until && until > mg_clock_ns() ? until : 0;
}

void mg_links_take_down(unsigned nic, uint32_t seconds)
{
    down_until[nic] = seconds ? mg_clock_ns() + seconds * 1000000000ULL : MG_LINK_FOR_EVER;
}
