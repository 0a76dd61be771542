/* A job's timeline, put together from the records that hold its journals and findings.
 *
 * A job has one record, or under srun and mpirun one for each task. Times are in nanoseconds from the start
 * of the first. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/mapped_file.h"
#include "journal/format.h"
#include "profile/profile.h"

/* In a record. */
#define MG_TIMELINE_DIRECTORY "events"

/* Whatever shows a timeline says this. */
#define MG_TIMELINE_CAVEAT "Times are the emulator's, on the host's CPU, and not the GPU's."

enum mg_slice_kind {
    MG_SLICE_PROCESS,
    MG_SLICE_KERNEL,
    MG_SLICE_COPY,
    MG_SLICE_CALL,       /* A host thread is in RCCL. */
    MG_SLICE_COLLECTIVE, /* From its start on the first rank to its end on the last. */
    MG_SLICE_FINDING,    /* It takes no time. */
    MG_SLICE_KINDS,
};

/* A name, and the sums over all slices of one kind that have it. */
struct mg_label {
    enum mg_slice_kind kind;
    json_t *text;
    uint64_t count, unfinished, nanoseconds, shortest, longest;
    uint64_t instructions, interpreted, mix[MG_MIX_CLASSES]; /* Of kernels. */
    bool is_sampled;
    uint64_t bytes;   /* Of copies. */
    uint64_t skew_ns; /* Of collectives: from the first rank's start to the last one's. */
};

/* What tracks are shown under. */
struct mg_group {
    enum {
        MG_GROUP_JOB,
        MG_GROUP_NODE,
        MG_GROUP_PROCESS
    } kind;
    int32_t node, rank, pid;
    char *name;
    char *directory; /* Of a process's journal. */
};

/* A row. Its slices never overlap: those that would are given another row. */
struct mg_track {
    uint32_t group;
    uint64_t order; /* In its group, before `lane`. */
    uint32_t lane;
    int32_t gpu; /* Of a queue, or else MG_JOURNAL_HOST. */
    char *name;
};

struct mg_slice {
    uint64_t start, end;
    uint32_t track, label;
    bool is_unfinished;
    const struct mg_event *event; /* Of a kernel or a copy. */
    const json_t *launcher;       /* The calls of RCCL that a kernel carries out, as text. */
    json_t *details;              /* Of the other kinds. */
};

/* An arrow. `from` does not start after `to`. */
struct mg_arrow {
    uint32_t from, to;
    const char *name;
};

/* The memory that a node's processes have allocated on one GPU, or on the host for the GPUs. */
struct mg_gauge {
    uint32_t group;
    int32_t gpu;
    uint64_t peak;
    struct mg_reading {
        uint64_t time;
        int64_t bytes;
    } * readings;
    size_t reading_count, reading_capacity;
};

/* One of counters/events.h, which is only known to be long enough. */
struct mg_counting_event {
    const struct mg_event *event;
    uint32_t group;
    uint32_t label; /* Of a series' kernel. */
    uint64_t time;  /* Of an order. */
};

struct mg_timeline {
    json_t *summary;  /* As summary.json, for all tasks together. Each rank also names its `record`. */
    json_t *device;   /* NULL if no record has events. */
    json_t *findings; /* As in findings.json. Each has its `slice`, if it has one. */
    json_t *warnings; /* What is missing, as sentences. */
    size_t finished_records;
    uint64_t end;

    struct mg_label *labels;
    struct mg_group *groups;
    struct mg_track *tracks;
    struct mg_slice *slices;
    struct mg_arrow *arrows;
    struct mg_gauge *gauges;
    size_t label_count, group_count, track_count, slice_count, arrow_count, gauge_count;
    struct mg_counting_event *counting_events; /* Process by process, in the order of their journals. */
    size_t counting_event_count;

    /* Indices, in the order in which to show them. Slices go by track, and then by time. */
    uint32_t *group_order, *track_order, *slice_order;

    struct mg_timeline_draft *draft;
};

/* Prepares a record for its processes' journals. Returns the value for MG_JOURNAL_VARIABLE, to be released
 * with free, or NULL. `start_ns` is by mg_clock_ns. */
char *mg_timeline_prepare(const char *record, const struct mg_profile *profile, uint64_t start_ns,
                          struct mg_error *error);

/* `records` ends with NULL. Returns NULL on failure. Damaged journals only cause warnings. */
struct mg_timeline *mg_timeline_load(char *const *records, struct mg_error *error);
void mg_timeline_free(struct mg_timeline *timeline);

/* Counts through the calls of RCCL, of which those of one collective follow each other. `slice` gets the
 * call's first kernel, or else its time on the host. Returns NULL after the last. */
const struct mg_call *mg_timeline_call(const struct mg_timeline *timeline, size_t index, uint32_t *slice);

/* What there is to say of a slice besides its name and time, as a new object of plain values. */
json_t *mg_timeline_describe(const struct mg_slice *slice);

const char *mg_timeline_kind_name(enum mg_slice_kind kind);

/* In the Trace Event Format, which Perfetto reads. */
bool mg_timeline_write_trace(const struct mg_timeline *timeline, const char *path, struct mg_error *error);
