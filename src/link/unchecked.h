/* What a check has had to leave out. The run ends with one line that says so. */
#pragma once

#include <stdatomic.h>

enum mg_unchecked {
    MG_UNCHECKED_HOST = 1 << 0,
    MG_UNCHECKED_SHARED_QUEUES = 1 << 1,
    MG_UNCHECKED_DISTANT_ACCESSES = 1 << 2,
    MG_UNCHECKED_RUN_TOO_LONG = 1 << 3,
    MG_UNCHECKED_TOO_MANY_QUEUES = 1 << 4,
};

extern atomic_uint mg_unchecked_so_far;

void mg_unchecked_send(enum mg_unchecked what);

/* Any thread may call it, and often. */
static inline void mg_unchecked_note(enum mg_unchecked what)
{
    if (!(mg_unchecked_so_far & what))
        mg_unchecked_send(what);
}

/* For a run that follows order and looks for no races. */
void mg_unchecked_ignore(void);

/* At exit: a process that has no monitor prints the line itself. */
void mg_unchecked_conclude(void);

/* The line for a set of them, or NULL for none. Release with free. */
char *mg_unchecked_text(unsigned set);
