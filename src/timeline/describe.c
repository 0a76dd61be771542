/* Puts slices into words. */
#include "timeline/timeline.h"

const char *mg_timeline_kind_name(enum mg_slice_kind kind)
{
    static const char *const names[MG_SLICE_KINDS] = {
        [MG_SLICE_PROCESS] = "process", [MG_SLICE_KERNEL] = "kernel",         [MG_SLICE_COPY] = "copy",
        [MG_SLICE_CALL] = "rccl",       [MG_SLICE_COLLECTIVE] = "collective", [MG_SLICE_FINDING] = "finding",
    };
    return names[kind];
}

static json_t *describe_size(uint32_t x, uint32_t y, uint32_t z)
{
    return json_sprintf("%u x %u x %u", x, y, z);
}

static json_t *describe_kernel(const struct mg_event_kernel *kernel, const json_t *launcher)
{
    return json_pack("{s:o, s:o, s:i, s:I, s:I, s:I, s:O*}", "workgroups",
                     describe_size(kernel->groups[0], kernel->groups[1], kernel->groups[2]), "workgroup_size",
                     describe_size(kernel->group_size[0], kernel->group_size[1], kernel->group_size[2]),
                     "wave_size", kernel->lanes, "lds_bytes", (json_int_t)kernel->lds_size, "scratch_bytes",
                     (json_int_t)kernel->private_size, "instructions", (json_int_t)kernel->instructions,
                     "calls", launcher);
}

static json_t *describe_place(int gpu)
{
    return gpu == MG_JOURNAL_HOST ? json_string("host") : json_sprintf("GPU %d", gpu);
}

static json_t *describe_copy(const struct mg_event_copy *copy)
{
    return json_pack("{s:I, s:o*, s:o}", "bytes", (json_int_t)copy->bytes, "from",
                     copy->is_fill ? NULL : describe_place(copy->from), "to", describe_place(copy->to));
}

static json_t *describe_transfer(const struct mg_event_transfer *transfer)
{
    return json_pack("{s:I, s:I, s:o, s:o*}", "bytes", (json_int_t)transfer->bytes, "work_requests",
                     (json_int_t)transfer->requests, "queue_pair", json_sprintf("0x%x", transfer->queue_pair),
                     "peer_rank", transfer->peer_rank < 0 ? NULL : json_integer(transfer->peer_rank));
}

json_t *mg_timeline_describe(const struct mg_slice *slice)
{
    json_t *details;
    if (!slice->event)
        details = json_copy(slice->details);
    else if (slice->event->kind == MG_EVENT_KERNEL)
        details = describe_kernel((const void *)slice->event, slice->launcher);
    else if (slice->event->kind == MG_EVENT_TRANSFER)
        details = describe_transfer((const void *)slice->event);
    else
        details = describe_copy((const void *)slice->event);
    if (slice->is_unfinished)
        json_object_set_new(details, "unfinished", json_true());
    return details;
}
