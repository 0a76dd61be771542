/* Reads or makes the user's secret, and signs with it. */
#include "gateway/key.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SHORTEST_SECRET 16

static uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

static void mix(uint64_t v[4], unsigned rounds)
{
    while (rounds--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

struct mg_key mg_key_sign(const struct mg_key *key, const void *bytes, size_t size)
{
    uint64_t v[4] = {key->words[0] ^ 0x736f6d6570736575, key->words[1] ^ 0x646f72616e646f6d ^ 0xee,
                     key->words[0] ^ 0x6c7967656e657261, key->words[1] ^ 0x7465646279746573};
    for (size_t at = 0; at <= size; at += sizeof(uint64_t)) {
        uint64_t word = size - at < sizeof word ? (uint64_t)size << 56 : 0;
        memcpy(&word, (const char *)bytes + at, mg_min(size - at, sizeof word));
        v[3] ^= word;
        mix(v, 2);
        v[0] ^= word;
    }
    struct mg_key signature;
    v[2] ^= 0xee;
    mix(v, 4);
    signature.words[0] = v[0] ^ v[1] ^ v[2] ^ v[3];
    v[1] ^= 0xdd;
    mix(v, 4);
    signature.words[1] = v[0] ^ v[1] ^ v[2] ^ v[3];
    return signature;
}

/* Hosts that share a home may all try at once, and `link` lets one win. */
static bool create_secret(const char *path, struct mg_error *error)
{
    MG_AUTO_FREE char *directory = mg_path_parent(path);
    MG_AUTO_FREE char *draft = mg_text_format("%s.XXXXXX", path);
    if (!mg_path_make_directories(directory, S_IRWXU, error))
        return false;
    struct mg_key random;
    int file = mkstemp(draft);
    bool is_made = file >= 0 && getrandom(&random, sizeof random, 0) == sizeof random &&
                   dprintf(file, "%016" PRIx64 "%016" PRIx64 "\n", random.words[0], random.words[1]) > 0 &&
                   fsync(file) == 0 && (link(draft, path) == 0 || errno == EEXIST);
    if (!is_made)
        mg_error_set(error, "cannot make the hosts' key %s: %m", path);
    if (file >= 0) {
        close(file);
        unlink(draft);
    }
    return is_made;
}

/* Release with free. */
static char *read_secret(struct mg_error *error)
{
    const char *configuration = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    bool is_given = configuration && configuration[0] == '/';
    if (!is_given && !home) {
        mg_error_set(error, "tasks on several hosts need a key: set " MG_NIC_KEY_VARIABLE " or HOME");
        return NULL;
    }
    MG_AUTO_FREE char *path =
        mg_text_format("%s%s/morgana/nic-key", is_given ? configuration : home, is_given ? "" : "/.config");
    if (!mg_path_exists(path) && !create_secret(path, error))
        return NULL;
    struct stat status;
    char *secret = NULL;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool is_open = file >= 0 && fstat(file, &status) == 0;
    if (is_open && (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO)))
        mg_error_set(error, "the hosts' key %s must be yours alone: remove it, and morgana makes another",
                     path);
    else if (!is_open || !(secret = mg_path_read_descriptor(file, NULL)))
        mg_error_set(error, "cannot read the hosts' key %s: %m", path);
    if (file >= 0)
        close(file);
    return secret;
}

bool mg_key_for_job(const char *job, struct mg_key *key, struct mg_error *error)
{
    const char *given = getenv(MG_NIC_KEY_VARIABLE);
    MG_AUTO_FREE char *text = given ? mg_text_format("%s", given) : read_secret(error);
    if (!text)
        return false;
    const char *secret = text + (mg_text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    secret += strspn(secret, SPACES);
    size_t length = strlen(secret);
    while (length && strchr(SPACES, secret[length - 1]))
        length--;
    if (length < SHORTEST_SECRET)
        return mg_error_set(error, "%s must have at least %d characters",
                            given ? MG_NIC_KEY_VARIABLE : "the file morgana/nic-key", SHORTEST_SECRET);
    struct mg_key users = mg_key_sign(&(struct mg_key){0}, secret, length);
    *key = mg_key_sign(&users, job, strlen(job));
    return true;
}
