/* A caller is a plain return address, or the tagged address of a record that adds a line of Python. */
#include "finding/caller.h"

#include "base/hash.h"
#include "base/intern.h"

#define TAG (UINT64_C(1) << 63)

struct python_caller {
    const void *return_address;
    const struct mg_python_line *line;
};

static const void *flip_tag(const void *pointer)
{
    return (const void *)((uintptr_t)pointer ^ TAG); // NOLINT(performance-no-int-to-ptr)
}

static const struct python_caller *record_of(const void *caller)
{
    return (uintptr_t)caller & TAG ? flip_tag(caller) : NULL;
}

const void *mg_caller_find(const void *return_address)
{
    static struct mg_intern_table callers;
    struct python_caller caller = {return_address, mg_python_current_line()};
    if (!caller.line)
        return return_address;
    uint64_t key = mg_hash_mix((uintptr_t)return_address, (uintptr_t)caller.line);
    const void *known = mg_intern_find(&callers, key);
    return flip_tag(known ? known : mg_intern_add(&callers, key, &caller, sizeof caller));
}

const void *mg_caller_return_address(const void *caller)
{
    return record_of(caller) ? record_of(caller)->return_address : caller;
}

const struct mg_python_line *mg_caller_python_line(const void *caller)
{
    return record_of(caller) ? record_of(caller)->line : NULL;
}
