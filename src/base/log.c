/* Messages to stderr. */
#include "base/log.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/variables.h"

static void write_message(const char *format, va_list arguments)
{
    int saved_errno = errno;
    char line[PIPE_BUF] = "morgana: "; /* A pipe keeps a write of this size in one piece. */
    size_t length = strlen(line);
    int wanted = vsnprintf(line + length, sizeof line - length, format, arguments);
    if (wanted > 0)
        length = mg_min(length + (size_t)wanted, sizeof line - 1);
    line[length++] = '\n';
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}

void mg_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_message(format, arguments);
    va_end(arguments);
}

bool mg_log_is_verbose(void)
{
    return mg_variables_is_on("MORGANA_VERBOSE");
}

void mg_log_verbose(const char *format, ...)
{
    if (!mg_log_is_verbose())
        return;
    va_list arguments;
    va_start(arguments, format);
    write_message(format, arguments);
    va_end(arguments);
}

void mg_log_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_message(format, arguments);
    va_end(arguments);
    _exit(1);
}
