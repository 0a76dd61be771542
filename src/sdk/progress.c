/* Turns apt's reports into lines on stderr. */
#include "sdk/progress.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define ERASE_LINE "\r\033[K"

enum {
    PERCENT_STEP = 10,
    REDRAW_MS = 500,
};

struct progress {
    bool on_terminal;
    const char *activity; /* NULL until apt has reported. */
    long percent;
};

/* apt writes lines such as "pmstatus:libc6:12.5000:Unpacking libc6 (amd64)", and gdb.c's script imitates
 * them. */
static void read_report(struct progress *progress, const char *line)
{
    const char *activity = mg_text_starts_with(line, "pmstatus:")   ? "unpacking"
                           : mg_text_starts_with(line, "dlstatus:") ? "downloading"
                           : mg_text_starts_with(line, "building:") ? "compiling"
                                                                    : NULL;
    const char *subject_end = activity ? strchr(strchr(line, ':') + 1, ':') : NULL;
    if (!subject_end)
        return;
    long before = activity == progress->activity ? progress->percent : 0;
    progress->activity = activity;
    progress->percent = (long)mg_max(strtoul(subject_end + 1, NULL, 10), before);
    if (!progress->on_terminal && progress->percent / PERCENT_STEP > before / PERCENT_STEP)
        mg_log("  %s: %ld%%", activity, progress->percent);
}

static void draw(const struct progress *progress, unsigned seconds)
{
    if (progress->activity)
        dprintf(STDERR_FILENO, ERASE_LINE "  %u:%02u  %s: %ld%%", seconds / 60, seconds % 60,
                progress->activity, progress->percent);
    else
        dprintf(STDERR_FILENO, ERASE_LINE "  %u:%02u", seconds / 60, seconds % 60);
}

void mg_sdk_show_progress(int reports)
{
    const char *terminal = getenv("TERM");
    struct progress progress = {.on_terminal =
                                    isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0};
    uint64_t start = mg_clock_ms();
    MG_AUTO_FREE char *pending = NULL;
    for (;;) {
        if (poll(&(struct pollfd){.fd = reports, .events = POLLIN}, 1, REDRAW_MS) > 0) {
            char bytes[4096];
            ssize_t count = read(reports, bytes, sizeof bytes);
            if (count <= 0)
                break;
            mg_text_append(&pending, "%.*s", (int)count, bytes);
            for (char *end; (end = strchr(pending, '\n')); memmove(pending, end + 1, strlen(end + 1) + 1)) {
                *end = '\0';
                read_report(&progress, pending);
            }
        }
        if (progress.on_terminal)
            draw(&progress, (mg_clock_ms() - start) / 1000);
    }
    if (progress.on_terminal)
        dprintf(STDERR_FILENO, ERASE_LINE);
}
