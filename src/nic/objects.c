/* Contexts, and the handles of the objects in them. */
#include "nic/objects.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "driver/paths.h"
#include "nic/engine.h"
#include "nic/links.h"
#include "node/identity.h"

static LIST_HEAD(, mg_context) contexts;

void *mg_object_create(struct mg_context *context, enum mg_object_kind kind, size_t size,
                       void (*release)(struct mg_object *))
{
    struct mg_object *object = mg_alloc(size);
    *object = (struct mg_object){.kind = kind, .context = context, .release = release};
    object->handle = mg_table_add(&context->objects, object) + 1; /* An unset field is then no handle. */
    return object;
}

void *mg_object_find(const struct mg_context *context, enum mg_object_kind kind, uint64_t handle)
{
    struct mg_object *object = mg_table_get(&context->objects, handle - 1);
    return object && object->kind == kind ? object : NULL;
}

int mg_object_destroy(struct mg_object *object)
{
    if (!object || object->users)
        return object ? EBUSY : EINVAL;
    if (object->release)
        object->release(object);
    mg_table_remove(&object->context->objects, object->handle - 1);
    free(object);
    return 0;
}

static void close_context(void *closed)
{
    struct mg_context *context = closed;
    for (enum mg_object_kind kind = 0; kind < MG_OBJECT_KINDS; kind++)
        for (uint32_t handle = context->objects.end; handle > 0; handle--)
            mg_object_destroy(mg_object_find(context, kind, handle));
    mg_table_clear(&context->objects);
    mg_event_file_close(&context->asynchronous);
    LIST_REMOVE(context, among_all);
    free(context);
}

struct mg_context *mg_context_create(uint64_t file, unsigned nic, int *events)
{
    if (!mg_engine_start())
        return NULL;
    struct mg_context *context = mg_alloc(sizeof *context);
    context->file = file;
    context->nic = nic;
    context->lid = (uint16_t)mg_identity_lid(mg_paths_node_config()->node_rank, nic);
    context->was_link_up = !mg_links_down_until(nic);
    if ((*events = mg_event_file_open(&context->asynchronous, close_context, context)) < 0) {
        free(context);
        return NULL;
    }
    LIST_INSERT_HEAD(&contexts, context, among_all);
    return context;
}

struct mg_context *mg_context_find(uint64_t file)
{
    struct mg_context *context = LIST_FIRST(&contexts);
    while (context && context->file != file)
        context = LIST_NEXT(context, among_all);
    return context;
}

void mg_contexts_watch_links(void)
{
    for (struct mg_context *context = LIST_FIRST(&contexts); context;
         context = LIST_NEXT(context, among_all)) {
        bool is_up = !mg_links_down_until(context->nic);
        if (is_up != context->was_link_up)
            mg_event_file_post_asynchronous(&context->asynchronous,
                                            is_up ? MG_ASYNC_PORT_ACTIVE : MG_ASYNC_PORT_ERROR, MG_NIC_PORT);
        context->was_link_up = is_up;
    }
}

void mg_contexts_forget(void)
{
    LIST_INIT(&contexts);
}
