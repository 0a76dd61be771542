/* Lays out the messages of a process's snapshot. */
#include "monitor/snapshot.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "finding/kernel_name.h"
#include "monitor/hosts.h"
#include "json/json.h"

/* Of each list. The JSON has them all. */
#define MOST_SHOWN 4

struct layout {
    const struct mg_peer *process;
    struct mg_collectives *collectives;
    struct mg_symbols *symbols;
    char **text;
    uint64_t *state;
    json_t *description, *queue, *kernel; /* The last of each so far. */
    bool queue_may_be_shared, polls_weak_memory;
    unsigned idle_queues, idle_queue_pairs, waiting_queue_pairs;
};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Adds a fact to what tells this process's state from another's. Their order does not count. */
static void note(const struct layout *layout, const char *what, uint64_t detail)
{
    *layout->state += mg_hash_mix(mg_hash(what, strlen(what)), detail);
}

static uint64_t hash_of_line(const struct mg_python_place *place)
{
    return mg_hash_mix(mg_hash(place->file, strnlen(place->file, sizeof place->file)), place->line);
}

/* A transfer's peer differs from rank to rank. */
static uint64_t hash_of_call(const struct mg_link_call *sent)
{
    const struct mg_call *call = &sent->call;
    uint64_t root = mg_call_is_collective(call) ? (uint64_t)call->root : 0;
    const uint64_t parts[] = {call->communicator,        call->operation,      call->number,
                              (uint64_t)call->count,     (uint64_t)call->type, root,
                              (uint64_t)call->reduction, sent->caller.address};
    return mg_hash_mix(hash_of_line(&sent->caller.python), mg_hash(parts, sizeof parts));
}

static void add_word(char **text, json_t *owner, const struct mg_link_word *word)
{
    mg_text_append(text, " 0x%" PRIx64, word->address);
    if (word->is_known)
        mg_text_append(text, ", which holds %" PRId64, (int64_t)word->value);
    json_object_set_new(owner, "address", mg_json_address(word->address));
    json_object_set_new(owner, "value", word->is_known ? json_integer((json_int_t)word->value) : json_null());
}

static void add_queue(struct layout *layout, const struct mg_link_queue *queue)
{
    static const char *const states[MG_QUEUE_STATES] = {"idle",      "busy",    "waiting",
                                                        "suspended", "stalled", "stopped"};
    layout->queue =
        json_pack("{s:i, s:i, s:o, s:s, s:I, s:[]}", "gpu", queue->gpu, "queue", queue->id, "type",
                  mg_json_text(queue->type), "state", states[queue->state % MG_QUEUE_STATES], "packets",
                  (json_int_t)queue->packets, "kernels");
    json_object_set_new(layout->queue, "next_kernel", json_null());
    json_array_append_new(json_object_get(layout->description, "queues"), layout->queue);
    layout->kernel = NULL;
    layout->queue_may_be_shared = queue->may_be_shared;
    if (queue->state == MG_QUEUE_STATE_IDLE) {
        layout->idle_queues++;
        return;
    }
    note(layout, "queue", queue->state);
    mg_text_append(layout->text, "\n    GPU %u, %s queue %u: %s", queue->gpu, queue->type, queue->id,
                   states[queue->state % MG_QUEUE_STATES]);
    if (queue->state == MG_QUEUE_STATE_WAITING) {
        mg_text_append(layout->text, " for the %s at", queue->awaits_signal ? "signal" : "word");
        add_word(layout->text, layout->queue, &queue->word);
    }
    if (queue->packets)
        mg_text_append(layout->text, ", with %" PRIu64 " packet%s unfinished", queue->packets,
                       plural(queue->packets));
}

static void add_kernel(struct layout *layout, const struct mg_link_kernel *kernel, uint64_t time_ns)
{
    layout->kernel = json_pack("{s:o, s:I, s:I, s:I, s:o, s:[], s:[]}", "name", mg_json_text(kernel->name),
                               "workgroups", (json_int_t)kernel->workgroups, "finished",
                               (json_int_t)kernel->finished, "resident", (json_int_t)kernel->resident,
                               "seconds", mg_json_seconds(time_ns - kernel->start_ns), "calls", "waves");
    json_object_set_new(layout->kernel, "launch", mg_symbols_describe_python(&kernel->launch));
    json_array_append_new(json_object_get(layout->queue, "kernels"), layout->kernel);
    note(layout, kernel->name, hash_of_line(&kernel->launch));
    MG_AUTO_FREE char *name = mg_kernel_name_shorten(kernel->name);
    mg_text_append(layout->text,
                   "\n      %s: %" PRIu64 " of %" PRIu64 " workgroup%s finished, %" PRIu64 " resident", name,
                   kernel->finished, kernel->workgroups, plural(kernel->workgroups), kernel->resident);
    mg_site_append_launch(layout->text, "        ", &kernel->launch);
    uint64_t unstarted = kernel->workgroups - kernel->finished - kernel->resident;
    if (unstarted && kernel->resident >= kernel->capacity)
        mg_text_append(layout->text,
                       "\n        the GPU holds no more of them at once, so the other %" PRIu64
                       " cannot start",
                       unstarted);
}

/* RCCL's kernels wait for other ranks, and not for a kernel of their own process. */
static bool may_wait_for_own_process(const json_t *kernel)
{
    const json_t *waves;
    size_t i;
    json_array_foreach (json_object_get(kernel, "waves"), i, waves)
        if (strcmp(mg_json_get_text(waves, "state"), "polling") == 0)
            return !json_array_size(json_object_get(kernel, "calls"));
    return false;
}

static void add_queued_kernel(struct layout *layout, const struct mg_link_kernel *kernel)
{
    json_object_set_new(layout->queue, "next_kernel",
                        json_pack("{s:o, s:o}", "name", mg_json_text(kernel->name), "launch",
                                  mg_symbols_describe_python(&kernel->launch)));
    note(layout, kernel->name, ~hash_of_line(&kernel->launch));
    MG_AUTO_FREE char *name = mg_kernel_name_shorten(kernel->name);
    mg_text_append(layout->text, "\n      %s: next in this queue, and not started", name);
    mg_site_append_launch(layout->text, "        ", &kernel->launch);
    if (layout->queue_may_be_shared && may_wait_for_own_process(layout->kernel))
        mg_text_append(
            layout->text,
            "\n        HIP has no hardware queue left, so two streams may share queue %u and wait for "
            "each other:\n        destroy the streams that are not needed, or raise GPU_MAX_HW_QUEUES",
            mg_json_get_number(layout->queue, "queue"));
}

static void add_call(struct layout *layout, const struct mg_link_message *message)
{
    json_t *calls = json_object_get(layout->kernel ? layout->kernel : layout->description, "calls");
    MG_AUTO_FREE char *call = NULL;
    json_array_append_new(calls, mg_collectives_show_call(layout->collectives, message, &call));
    const char *lead = layout->kernel ? "        for" : "    the host is in";
    note(layout, lead, hash_of_call(&message->call));
    if (json_array_size(calls) <= MOST_SHOWN + 1)
        mg_text_append(layout->text, "\n%s %s", lead,
                       json_array_size(calls) <= MOST_SHOWN ? call : "more calls");
}

static void add_waves(struct layout *layout, const struct mg_link_waves *waves)
{
    static const char *const states[MG_WAVE_STATES][2] = {
        {"polling", "polling"},      {"polling-lds", "polling LDS at"}, {"grid-barrier", "at a grid barrier"},
        {"barrier", "at a barrier"}, {"sleeping", "sleeping"},          {"running", "running"},
    };
    const char *const *state = states[waves->state % MG_WAVE_STATES];
    json_t *list = json_object_get(layout->kernel, "waves");
    bool is_shown = json_array_size(list) < MOST_SHOWN;
    struct mg_source source = is_shown
                                  ? mg_symbols_find(layout->symbols, layout->process->pid, &waves->site.place)
                                  : (struct mg_source){0};
    json_t *description = json_pack("{s:s, s:i, s:o}", "state", state[0], "count", waves->count, "site",
                                    mg_symbols_describe(&waves->site, source));
    json_array_append_new(list, description);
    /* Where RCCL's waves wait follows from a rank's place in the ring. A running wave is anywhere. */
    if (!json_array_size(json_object_get(layout->kernel, "calls")) && waves->state != MG_WAVE_STATE_RUNNING)
        note(layout, state[0], waves->site.place.address);

    MG_AUTO_FREE char *lines =
        mg_text_format("\n        %u wave%s %s", waves->count, plural(waves->count), state[1]);
    if (waves->state == MG_WAVE_STATE_POLLING || waves->state == MG_WAVE_STATE_POLLING_LDS)
        add_word(&lines, description, &waves->word);
    layout->polls_weak_memory |= waves->state == MG_WAVE_STATE_POLLING && waves->has_weak_memory;
    mg_text_append(&lines, "\n          ");
    if (source.text)
        mg_text_append(&lines, "at %s, ", source.text);
    mg_site_append_position(&lines, "        ", &waves->site);
    if (json_array_size(list) <= MOST_SHOWN + 1)
        mg_text_append(layout->text, "%s", is_shown ? lines : "\n        and waves elsewhere");
}

static void add_queue_pair(struct layout *layout, const struct mg_link_queue_pair *pair)
{
    MG_AUTO_FREE char *nic = mg_text_format("mlx5_%u", pair->nic);
    json_array_append_new(json_object_get(layout->description, "queue_pairs"),
                          json_pack("{s:s, s:i, s:o, s:o, s:o, s:o}", "nic", nic, "number", pair->number,
                                    "state", mg_json_text(pair->state), "peer",
                                    mg_json_text(*pair->peer ? pair->peer : NULL), "peer_rank",
                                    mg_json_index(pair->peer_rank), "wait",
                                    mg_json_text(*pair->wait ? pair->wait : NULL)));
    if (*pair->wait)
        note(layout, pair->state, 0);
    if (!*pair->wait)
        layout->idle_queue_pairs++;
    else if (layout->waiting_queue_pairs++ < MOST_SHOWN)
        mg_text_append(layout->text, "\n    %s, queue pair 0x%x (%s)%s%s\n      %s", nic, pair->number,
                       pair->state, *pair->peer ? ", to " : "", pair->peer, pair->wait);
}

static void add_counts(const struct layout *layout)
{
    unsigned hidden = layout->waiting_queue_pairs - (unsigned)mg_min(layout->waiting_queue_pairs, MOST_SHOWN);
    if (hidden)
        mg_text_append(layout->text, "\n    %u more waiting queue pair%s", hidden, plural(hidden));
    if (layout->idle_queue_pairs)
        mg_text_append(layout->text, "\n    %u idle queue pair%s", layout->idle_queue_pairs,
                       plural(layout->idle_queue_pairs));
    if (layout->idle_queues)
        mg_text_append(layout->text, "\n    %u idle queue%s", layout->idle_queues,
                       plural(layout->idle_queues));
    if (layout->polls_weak_memory)
        mg_text_append(
            layout->text,
            "\n    under --weak-memory, the store that a wave polls for may be in its writer's L2:"
            "\n    make it an atomic store of the reader's scope, or follow it with a release fence");
}

json_t *mg_snapshot_show(const struct mg_peer *process, struct mg_collectives *collectives,
                         struct mg_symbols *symbols, struct mg_process_view *view)
{
    *view = (struct mg_process_view){.rank = process->rank};
    char **text = &view->text;
    struct layout layout = {process, collectives, symbols, text, .state = &view->state};
    layout.description =
        json_pack("{s:o, s:i, s:b, s:b, s:[], s:[], s:[]}", "rank", mg_json_index(process->rank), "pid",
                  process->pid, "responding", !process->owes_snapshot, "waits_for_gpu",
                  process->heartbeat.waits_for_gpu, "calls", "queues", "queue_pairs");
    mg_text_append(text, "\n  ");
    if (process->rank >= 0)
        mg_text_append(text, "rank %d, ", process->rank);
    mg_text_append(text, "process %d", process->pid);
    if (process->owes_snapshot) {
        mg_text_append(text, ": not responding");
        note(&layout, "not responding", 0);
        return layout.description;
    }
    size_t heading = strlen(*text);
    if (process->heartbeat.waits_for_gpu)
        mg_text_append(text, "\n    the host is waiting for its GPU");
    if (mg_hosts_waits_in_mpi(process))
        mg_text_append(text, "\n    the host is waiting in MPI");
    else if (mg_hosts_awaited_socket(process) >= 0)
        mg_text_append(text, "\n    the host is waiting on a socket");
    note(&layout, *text + heading, 0);
    for (const struct mg_link_message *message = process->snapshot;
         message < process->snapshot + process->snapshot_count; message++) {
        if (message->header.kind == MG_LINK_QUEUE)
            add_queue(&layout, &message->queue);
        else if (message->header.kind == MG_LINK_KERNEL)
            add_kernel(&layout, &message->kernel, message->header.time_ns);
        else if (message->header.kind == MG_LINK_QUEUED_KERNEL)
            add_queued_kernel(&layout, &message->kernel);
        else if (message->header.kind == MG_LINK_QUEUE_PAIR)
            add_queue_pair(&layout, &message->queue_pair);
        else if (message->header.kind == MG_LINK_CURRENT_CALL)
            add_call(&layout, message);
        else
            add_waves(&layout, &message->waves);
    }
    add_counts(&layout);
    return layout.description;
}
