/* Finds each launch's series, and adds its counts to the events of that series' instructions. */
#include "counters/series.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/variables.h"
#include "finding/image.h"
#include "journal/journal.h"

enum {
    LARGEST_IMAGE = 64 << 20, /* A larger one is a library's, and would swell every record. */
};

static struct catalog {
    pthread_mutex_t lock;
    void *series; /* A search tree, by shape. */
    uint32_t count;
} catalog = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool copy_whole(int from, int to)
{
    ssize_t sent;
    for (off_t offset = 0; (sent = sendfile(to, from, &offset, INT32_MAX)) > 0;)
        continue;
    return sent == 0;
}

/* The code may only be in this process's memory, and its file may be rebuilt before anyone reads the record.
 * Ranks that load one file share its copy. */
static uint64_t keep_image(const char *uri)
{
    static struct mg_intern_table without_lines;
    uint64_t name = 0;
    for (const char *rest = uri; *rest; rest++)
        name = mg_hash_mix(name, (uint8_t)*rest);
    MG_AUTO_FREE char *path =
        mg_text_format(MG_COUNTERS_IMAGE_FORMAT, mg_variables_get(MG_JOURNAL_VARIABLE), name);
    if (mg_intern_find(&without_lines, name))
        return 0;
    if (access(path, F_OK) == 0)
        return name;
    int image = mg_image_open_with_lines(getpid(), uri);
    struct stat status;
    if (image >= 0 && fstat(image, &status) == 0 && status.st_size > LARGEST_IMAGE) {
        close(image);
        image = -1;
    }
    if (image < 0) {
        mg_intern_add(&without_lines, name, "", 1);
        return 0;
    }
    MG_AUTO_FREE char *draft = mg_text_format("%s.%d", path, getpid());
    int copy = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool is_kept = copy >= 0 && copy_whole(image, copy) && rename(draft, path) == 0;
    if (copy >= 0)
        close(copy);
    close(image);
    if (!is_kept)
        unlink(draft);
    return is_kept ? name : 0;
}

static int compare_shapes(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct mg_launch_shape));
}

static struct mg_series *add_series(const struct mg_kernel *kernel, const struct mg_chip *chip,
                                    const struct mg_launch_shape *shape)
{
    const struct mg_code_index *index = kernel->index;
    struct mg_code_place place = {0};
    bool is_found = index->locate_code && index->locate_code(index->driver, kernel->entry, &place);
    struct mg_event_series draft = {.number = catalog.count,
                                    .shape = *shape,
                                    .chip = *chip,
                                    .image = is_found ? keep_image(place.image) : 0,
                                    .entry_in_image = place.address};
    struct mg_event_series *event = mg_journal_add(MG_EVENT_SERIES, &draft, sizeof draft);
    if (!event)
        return NULL;
    catalog.count++;
    struct mg_series *series = mg_alloc(sizeof *series);
    *series = (struct mg_series){*shape, .event = event};
    tsearch(series, &catalog.series, compare_shapes);
    return series;
}

struct mg_series *mg_series_add_launch(const struct mg_kernel *kernel, const struct mg_chip *chip,
                                       const struct mg_launch_shape *shape, uint64_t *earlier)
{
    pthread_mutex_lock(&catalog.lock);
    struct mg_series **known = (struct mg_series **)tfind(shape, &catalog.series, compare_shapes);
    struct mg_series *series = known ? *known : add_series(kernel, chip, shape);
    if (series)
        *earlier = series->launches++;
    pthread_mutex_unlock(&catalog.lock);
    return series;
}

static int compare_instructions(const void *left, const void *right)
{
    const struct mg_event_instruction *a = left, *b = right;
    return MG_ORDER(a->offset, b->offset) ?: memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

void mg_series_add_counts(struct mg_series *series, uint64_t entry, const struct mg_tally *tally,
                          uint32_t weight)
{
    pthread_mutex_lock(&catalog.lock);
    for (size_t i = 0; i < tally->row_count; i++) {
        const struct mg_tally_row *row = tally->rows[i];
        struct mg_event_instruction draft = {.series = series->event->number,
                                             .offset = (int64_t)(row->instruction->pc - entry)};
        memcpy(draft.bytes, row->instruction->bytes, sizeof draft.bytes);
        void **known = (void **)tfind(&draft, &series->instructions, compare_instructions);
        struct mg_event_instruction *event =
            known ? *known : mg_journal_add(MG_EVENT_INSTRUCTION, &draft, sizeof draft);
        if (!event)
            break;
        if (!known)
            tsearch(event, &series->instructions, compare_instructions);
        for (enum mg_count count = 0; count < MG_COUNTS; count++)
            event->counts[count] += row->counts[count] * weight;
    }
    pthread_mutex_unlock(&catalog.lock);
}

void mg_series_forget(void)
{
    catalog = (struct catalog){.lock = PTHREAD_MUTEX_INITIALIZER};
}
