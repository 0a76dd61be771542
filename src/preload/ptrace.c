/* Keeps a debugger of GPUs from attaching to morgana's threads, as if they had just ended. */
#include <errno.h>
#include <stdarg.h>

#include "driver/debugger.h"
#include "preload/next.h"

MG_EXPORT long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t thread = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);
    if (request == PTRACE_ATTACH && !mg_debugger_may_attach(thread)) {
        errno = ESRCH;
        return -1;
    }
    return mg_next()->ptrace(request, thread, address, data);
}
