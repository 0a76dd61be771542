/* Chooses the frame to show: the innermost in the user's own files, or else in a package that is not a GPU
 * framework, as when the whole program is installed. */
#include "python/line.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/thread.h"
#include "python/cpython.h"

/* Another thread's lists may change while they are read, so a walk needs a bound. */
#define MOST_STEPS 1000

enum owner {
    FRAMEWORK, /* Or Python itself. */
    PACKAGE,
    USER,
};

struct file {
    const char *path;
    enum owner owner;
    bool waits_for_autograd;
};

bool mg_python_is_installed(const char *path)
{
    return strstr(path, "/lib/python3") || strstr(path, "/lib64/python3") ||
           strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

/* A framework may also be a checkout, and a user's own directory may have its name. */
static bool is_in_package(const char *path, const char *name)
{
    MG_AUTO_FREE char *part = mg_text_format("/%s/", name);
    for (const char *found = path; (found = strstr(found, part)); found++) {
        MG_AUTO_FREE char *marker = mg_text_format("%.*s%s__init__.py", (int)(found - path), path, part);
        if (access(marker, F_OK) == 0)
            return true;
    }
    return false;
}

static enum owner owner_of(const char *path)
{
    if (path[0] == '<') /* Other such code is generated. */
        return strcmp(path, "<string>") == 0 || strstr(path, "stdin") || strstr(path, "python-input")
                   ? USER
                   : FRAMEWORK;
    for (char *const *name = MG_WORDS("torch", "triton", "cupy", "cupyx", "jax", "numba"); *name; name++)
        if (is_in_package(path, *name))
            return FRAMEWORK;
    if (mg_python_is_installed(path))
        return strstr(path, "-packages/") ? PACKAGE : FRAMEWORK;
    /* torch.compile writes the first. The second is a command that pip made, which only calls its package. */
    bool is_generated =
        strstr(path, "/torchinductor_") || (strstr(path, "/bin/") && !strchr(basename(path), '.'));
    return is_generated ? FRAMEWORK : USER;
}

static const struct file *file_of(const struct mg_cpython_frame *frame)
{
    static struct mg_intern_table files;
    static const struct file unknown = {.owner = FRAMEWORK};
    struct mg_cpython_text name;
    if (!mg_cpython_read_file_name(frame, &name))
        return &unknown;
    uint64_t key = name.width;
    for (size_t i = 0; 8 * i < name.length * name.width; i++)
        key = mg_hash_mix(key, name.words[i]);
    const struct file *known = mg_intern_find(&files, key);
    if (known)
        return known;
    char *path = mg_cpython_to_utf8(&name);
    struct file file = {path, owner_of(path),
                        mg_text_ends_with(path, "/torch/autograd/graph.py") ||
                            mg_text_ends_with(path, "/torch/autograd/__init__.py")};
    return mg_intern_add(&files, key, &file, sizeof file);
}

static const struct mg_python_line *line_of(const struct mg_cpython_frame *frame)
{
    static struct mg_intern_table lines;
    int offset = mg_cpython_offset(frame);
    struct mg_python_line line = {file_of(frame)->path, .number = (uint32_t)mg_cpython_line(frame, offset)};
    uint64_t key = mg_hash_mix(mg_hash_mix((uintptr_t)line.file, line.number), (uint64_t)offset);
    const struct mg_python_line *known = mg_intern_find(&lines, key);
    struct mg_cpython_text name;
    if (known || !line.file || !mg_cpython_read_function_name(frame, &name))
        return known;
    line.function = mg_cpython_to_utf8(&name);
    return mg_intern_add(&lines, key, &line, sizeof line);
}

/* Its address is 0 if there is none. */
static struct mg_cpython_frame choose_frame(struct mg_cpython_thread thread)
{
    struct mg_cpython_frame frame = {.thread = thread}, chosen = {0};
    enum owner best = FRAMEWORK;
    for (unsigned i = 0; i < MOST_STEPS && best != USER && mg_cpython_next_frame(&frame); i++) {
        enum owner owner = file_of(&frame)->owner;
        if (owner > best) {
            best = owner;
            chosen = frame;
        }
    }
    return chosen;
}

/* PyTorch runs a backward pass on threads of its own, while the user's thread waits in torch.autograd.
 * Finding that thread takes dozens of system calls, and seeing that it has not moved takes one. */
static MG_THREAD_LOCAL struct waiter {
    const struct mg_python_line *line;
    struct iovec words[2];
    uintptr_t values[2];
} waiter;

static bool read_words(const struct waiter *of, uintptr_t values[2])
{
    return process_vm_readv(getpid(), &(struct iovec){values, sizeof of->values}, 1, of->words, 2, 0) ==
           sizeof of->values;
}

static bool watch_if_waiting(struct mg_cpython_thread thread)
{
    struct mg_cpython_frame innermost = {.thread = thread}, chosen;
    if (!mg_cpython_next_frame(&innermost) || !file_of(&innermost)->waits_for_autograd ||
        !(chosen = choose_frame(thread)).address)
        return false;
    // NOLINTBEGIN(performance-no-int-to-ptr)
    waiter.words[0] = (struct iovec){(void *)innermost.link, sizeof(uintptr_t)};
    waiter.words[1] = (struct iovec){(void *)mg_cpython_instruction_word(&chosen), sizeof(uintptr_t)};
    // NOLINTEND(performance-no-int-to-ptr)
    waiter.line = read_words(&waiter, waiter.values) ? line_of(&chosen) : NULL;
    return true;
}

static const struct mg_python_line *line_of_backward_pass(struct mg_cpython_thread own)
{
    uintptr_t values[2];
    if (waiter.line && read_words(&waiter, values) && memcmp(values, waiter.values, sizeof values) == 0)
        return waiter.line;
    unsigned found = 0;
    for (int older = 0; older < 2; older++) {
        struct mg_cpython_thread thread = own;
        for (unsigned i = 0; i < MOST_STEPS && (thread = mg_cpython_next_thread(thread, older)).state; i++)
            found += watch_if_waiting(thread);
    }
    if (found != 1) /* With several, it could be any of them. */
        waiter.line = NULL;
    return waiter.line;
}

const struct mg_python_line *mg_python_current_line(void)
{
    struct mg_cpython_thread own;
    if (!mg_cpython_is_running() || !(own = mg_cpython_own_thread()).state)
        return NULL;
    struct mg_cpython_frame frame = choose_frame(own);
    return frame.address ? line_of(&frame) : line_of_backward_pass(own);
}
