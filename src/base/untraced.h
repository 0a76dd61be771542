/* Work that a debugger does not stop. morgana's threads stand for the kernel and the GPU, which go on while
 * gdb holds the program's threads, so they must not be among the threads that it traces. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

/* The names of morgana's threads start with this. */
#define MG_THREAD_PREFIX "morgana-"

/* Set while a debugger of GPUs has this process. Until then there is nobody to hide from. */
extern atomic_bool mg_untraced_is_wanted;

/* Calls `work` on a thread that no tracer is told of, and waits for it. It has the caller's thread-local
 * variables, and the threads that it starts are untraced too. Like a system call, it runs to its end even if
 * the caller is stopped, and so leaves no lock held. */
void mg_untraced_call(void (*work)(void *argument), void *argument);

/* For the very end of a process that is debugged. gdb takes it for lost if its last threads to die are ones
 * that gdb does not trace. */
void mg_untraced_end_threads(void);

/* The process that traces a thread, or 0. */
pid_t mg_untraced_find_tracer(pid_t process, pid_t thread);

/* Whether it is one of the threads that morgana has started in a program. */
bool mg_untraced_is_own_thread(pid_t thread);
