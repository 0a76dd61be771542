/* Keeps a list of calls for each capture and each graph that has any. */
#include "rccl/graphs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"

/* Sets a capture's id apart from the address of a graph. */
#define CAPTURE_BIT (UINT64_C(1) << 63)

struct recording {
    LIST_ENTRY(recording) among_all;
    uint64_t key;
    struct mg_host_call *calls;
    size_t count, capacity;
    uint64_t last_batch;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, recording) recordings;
static _Atomic size_t recording_count;

static struct recording *find(uint64_t key)
{
    struct recording *recording = LIST_FIRST(&recordings);
    while (recording && recording->key != key)
        recording = LIST_NEXT(recording, among_all);
    return recording;
}

static struct recording *find_or_add(uint64_t key)
{
    struct recording *recording = find(key);
    if (recording)
        return recording;
    recording = mg_alloc(sizeof *recording);
    recording->key = key;
    LIST_INSERT_HEAD(&recordings, recording, among_all);
    recording_count++;
    return recording;
}

static void drop(struct recording *recording)
{
    if (!recording)
        return;
    LIST_REMOVE(recording, among_all);
    recording_count--;
    free(recording->calls);
    free(recording);
}

static void add(struct recording *recording, struct mg_host_call made, bool starts_part)
{
    made.is_captured = false;
    made.part = recording->count ? recording->calls[recording->count - 1].part + starts_part : 0;
    recording->calls =
        mg_alloc_grow(recording->calls, &recording->capacity, recording->count + 1, sizeof made);
    recording->calls[recording->count++] = made;
}

static void append(const void *graph, const struct recording *source)
{
    struct recording *recording = graph && source ? find_or_add((uintptr_t)graph) : NULL;
    for (size_t i = 0, count = recording ? source->count : 0; i < count; i++)
        add(recording, source->calls[i], !i || source->calls[i].part != source->calls[i - 1].part);
}

void mg_graphs_capture(const struct mg_host_call *made, uint64_t batch)
{
    pthread_mutex_lock(&lock);
    struct recording *recording = find_or_add(made->capture | CAPTURE_BIT);
    add(recording, *made, batch != recording->last_batch);
    recording->last_batch = batch;
    pthread_mutex_unlock(&lock);
}

bool mg_graphs_are_in_use(void)
{
    return recording_count;
}

void mg_graphs_end_capture(uint64_t capture, const void *graph)
{
    pthread_mutex_lock(&lock);
    struct recording *captured = find(capture | CAPTURE_BIT);
    append(graph, captured);
    drop(captured);
    pthread_mutex_unlock(&lock);
}

void mg_graphs_append(const void *graph, const void *source)
{
    pthread_mutex_lock(&lock);
    append(graph, find((uintptr_t)source));
    pthread_mutex_unlock(&lock);
}

void mg_graphs_forget(const void *graph)
{
    pthread_mutex_lock(&lock);
    drop(find((uintptr_t)graph));
    pthread_mutex_unlock(&lock);
}

struct mg_host_call *mg_graphs_list(const void *graph, size_t *count)
{
    pthread_mutex_lock(&lock);
    const struct recording *recording = find((uintptr_t)graph);
    *count = recording ? recording->count : 0;
    size_t size = *count * sizeof(struct mg_host_call);
    struct mg_host_call *calls = size ? memcpy(mg_alloc(size), recording->calls, size) : NULL;
    pthread_mutex_unlock(&lock);
    return calls;
}
