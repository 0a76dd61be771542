/* Gathers the events of a job's tasks, and writes its trace and its counters. */
#include "launch/tracing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "counters/events.h"
#include "performance/performance.h"
#include "json/json.h"

#define PART_PREFIX "task"

static bool write_summary(const struct mg_tracing *self, const struct mg_job *job,
                          const struct mg_outcome *outcome, struct mg_error *error)
{
    if (self->is_record)
        return true;
    json_auto_t *summary = mg_launch_describe(job, outcome);
    MG_AUTO_FREE char *path = mg_text_format("%s/summary.json", self->directory);
    return mg_json_write(path, summary, error);
}

/* It is emptied at once, so that an old file cannot pass for this run's. Other tasks may have written it. */
static bool claim_output(const char *path, const struct mg_job *job, struct mg_error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return mg_error_set(error, "cannot write %s: it is not a regular file", path);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (job->task ? 0 : O_TRUNC), 0666);
    if (file < 0)
        return mg_error_set(error, "cannot write %s: %m", path);
    close(file);
    return true;
}

/* Others can guess the name of the tasks' directory. Files are deleted in it, so it must be no link, and
 * nobody else's. */
static bool check_parts(const char *parts, struct mg_error *error)
{
    struct stat status;
    if (lstat(parts, &status) != 0)
        return mg_error_set(error, "cannot find %s: %m", parts);
    return (S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            !(status.st_mode & (S_IWGRP | S_IWOTH))) ||
           mg_error_set(
               error,
               "%s is not a directory that only you can write to: remove it, or put the trace elsewhere",
               parts);
}

static bool make_parts(struct mg_tracing *self, const char *trace, const struct mg_job *job,
                       struct mg_error *error)
{
    self->parts = mg_text_format("%s.parts-%s", trace, job->task ? job->task->job : "XXXXXX");
    if (job->task) {
        if (mkdir(self->parts, 0700) == 0 || errno == EEXIST)
            return check_parts(self->parts, error);
    } else {
        if (mkdtemp(self->parts))
            return true;
        /* A container may be shown the trace and not its directory. */
        free(self->parts);
        self->parts = mg_text_format(P_tmpdir "/morgana-trace-XXXXXX");
        if (mkdtemp(self->parts))
            return true;
    }
    return mg_error_set(error, "cannot make a directory beside %s: %m", trace);
}

static bool check_distinct(const char *trace, const char *counters, struct mg_error *error)
{
    struct stat one, other;
    return stat(trace, &one) != 0 || stat(counters, &other) != 0 || one.st_dev != other.st_dev ||
           one.st_ino != other.st_ino ||
           mg_error_set(error, "%s cannot hold both the trace and the counters", trace);
}

static bool add_part(struct mg_tracing *self, const struct mg_job *job, struct mg_error *error)
{
    MG_AUTO_FREE char *trace = job->trace_path ? mg_path_absolute(job->trace_path) : NULL;
    MG_AUTO_FREE char *counters = job->counters_path ? mg_path_absolute(job->counters_path) : NULL;
    if ((trace && !claim_output(trace, job, error)) || (counters && !claim_output(counters, job, error)) ||
        (trace && counters && !check_distinct(trace, counters, error)) ||
        !make_parts(self, trace ? trace : counters, job, error))
        return false;
    MG_AUTO_FREE char *part =
        mg_text_format("%s/" PART_PREFIX "%06u", self->parts, job->task ? job->task->rank : 0);
    mg_path_remove(part, error); /* That of an earlier launch with the same ID, which was killed. */
    if ((self->is_record ? symlink(self->directory, part) : mkdir(part, 0700)) != 0)
        return mg_error_set(error, "cannot make %s: %m", part);
    if (!self->is_record)
        self->directory = mg_text_format("%s", part);
    self->trace = trace ? mg_text_format("%s", trace) : NULL;
    self->counters = counters ? mg_text_format("%s", counters) : NULL;
    return true;
}

bool mg_tracing_begin(struct mg_tracing *self, const struct mg_job *job, const struct mg_outcome *outcome,
                      const char *record, uint64_t start_ns, struct mg_error *error)
{
    unsetenv(MG_JOURNAL_VARIABLE); /* An enclosing run's, whose nodes and ranks are not these. */
    unsetenv(MG_WAVE_DUMPS_VARIABLE);
    if (record) {
        MG_AUTO_FREE char *dumps = mg_text_format("%s/" MG_WAVE_DUMPS, record);
        setenv(MG_WAVE_DUMPS_VARIABLE, dumps, 1);
    }
    unsetenv(MG_COUNTERS_VARIABLE);
    if (job->counters_path)
        setenv(MG_COUNTERS_VARIABLE, job->counts_all ? MG_COUNTERS_ALL : "1", 1);
    *self =
        (struct mg_tracing){.directory = record ? mg_text_format("%s", record) : NULL, .is_record = record};
    if ((job->trace_path || job->counters_path) && !add_part(self, job, error))
        return false;
    if (!self->directory)
        return true;
    MG_AUTO_FREE char *events = mg_timeline_prepare(self->directory, &job->node.profile, start_ns, error);
    if (events)
        setenv(MG_JOURNAL_VARIABLE, events, 1);
    return events && write_summary(self, job, outcome, error);
}

/* A task that is only just starting has no summary yet. */
static struct mg_words list_parts(const struct mg_tracing *self)
{
    MG_AUTO_WORDS struct mg_words names = mg_path_list(self->parts);
    struct mg_words parts = {0};
    for (size_t i = 0; i < names.count; i++) {
        MG_AUTO_FREE char *summary = mg_text_format("%s/%s/summary.json", self->parts, names.items[i]);
        if (mg_text_starts_with(names.items[i], PART_PREFIX) && mg_path_exists(summary))
            mg_words_add(&parts, "%s/%s", self->parts, names.items[i]);
    }
    return parts;
}

/* All at once, since a task that comes late must find either every part and the lock, or nothing. */
static void remove_parts(const struct mg_tracing *self)
{
    MG_AUTO_FREE char *aside = mg_text_format("%s.%d", self->parts, getpid());
    mg_path_remove(rename(self->parts, aside) == 0 ? aside : self->parts, &(struct mg_error){0});
}

/* Any task may be the last to end in good order, so each writes all that there is so far, unless the next is
 * already waiting to. */
static bool write_files(const struct mg_tracing *self, const struct mg_job *job, struct mg_outcome *outcome,
                        struct mg_error *error)
{
    MG_AUTO_WORDS struct mg_words parts = list_parts(self);
    if (!parts.count)
        return mg_error_set(error, "cannot write %s: the events in %s are gone",
                            self->trace ? self->trace : self->counters, self->parts);
    struct mg_timeline *timeline = mg_timeline_load(parts.items, error);
    bool written = timeline && (!self->trace || mg_timeline_write_trace(timeline, self->trace, error)) &&
                   (!self->counters || mg_performance_write(timeline, self->counters, error));
    bool is_whole = written && timeline->finished_records == (job->task ? job->task->count : 1);
    if (is_whole)
        remove_parts(self);
    if (is_whole && self->counters)
        snprintf(outcome->counters, sizeof outcome->counters, "%s", self->counters);
    mg_timeline_free(timeline);
    return written;
}

/* Returns the lock. Tasks hold a shared one on the queue while they wait for it. */
static int wait_for_turn(const char *queue_path, const char *lock_path)
{
    int place = open(queue_path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    flock(place, LOCK_SH);
    int lock = mg_path_lock(lock_path, LOCK_EX);
    close(place);
    return lock;
}

static bool has_successor(const char *queue_path)
{
    int queue = mg_path_lock(queue_path, LOCK_EX | LOCK_NB);
    if (queue >= 0)
        close(queue);
    return queue < 0 && errno == EWOULDBLOCK;
}

bool mg_tracing_finish(const struct mg_tracing *self, const struct mg_job *job, struct mg_outcome *outcome,
                       struct mg_error *error)
{
    if (!self->trace && !self->counters)
        return true;
    if (job->task && !check_parts(self->parts, error) && mg_path_exists(self->parts))
        return false;
    MG_AUTO_FREE char *lock_path = mg_text_format("%s/lock", self->parts);
    MG_AUTO_FREE char *queue_path = mg_text_format("%s/queue", self->parts);
    int lock = job->task ? wait_for_turn(queue_path, lock_path) : -1;
    /* Another task has seen this one's record complete, and has written the whole trace. */
    bool is_done = job->task && self->is_record && !mg_path_exists(self->parts);
    bool written =
        is_done || (write_summary(self, job, outcome, error) &&
                    ((job->task && has_successor(queue_path)) || write_files(self, job, outcome, error)));
    if (!written && !job->task)
        mg_path_remove(self->parts, &(struct mg_error){0});
    if (lock >= 0)
        close(lock);
    if (written && self->trace)
        snprintf(outcome->trace, sizeof outcome->trace, "%s", self->trace);
    return written;
}

void mg_tracing_free(struct mg_tracing *self)
{
    free(self->trace);
    free(self->counters);
    free(self->parts);
    free(self->directory);
}
