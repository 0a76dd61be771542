/* Global wave sync. */
#include "gpu/gws.h"

#include "base/macros.h"

/* Ticket 0 is always released. */
enum {
    NO_WAIT = 0,
};

static void post(struct mg_gws_resource *resource, uint64_t count)
{
    uint64_t woken = mg_min(count, resource->tickets - resource->released);
    resource->released += woken;
    resource->counter += (int64_t)(count - woken);
}

static uint64_t execute(struct mg_gws_resource *resource, enum mg_op op, uint32_t value)
{
    switch (op) {
    case MG_OP_ds_gws_init:
        resource->counter = value;
        resource->released = resource->tickets;
        return NO_WAIT;
    case MG_OP_ds_gws_barrier:
        if (resource->counter-- > 0)
            return ++resource->tickets;
        resource->counter = value; /* The last to arrive sets the count of the next round. */
        resource->released = resource->tickets;
        return NO_WAIT;
    case MG_OP_ds_gws_sema_p:
        if (resource->counter <= 0)
            return ++resource->tickets;
        resource->counter--;
        return NO_WAIT;
    case MG_OP_ds_gws_sema_v:
        post(resource, 1);
        return NO_WAIT;
    case MG_OP_ds_gws_sema_br:
        post(resource, value);
        return NO_WAIT;
    default: /* ds_gws_sema_release_all */
        resource->released = resource->tickets;
        return NO_WAIT;
    }
}

uint64_t mg_gws_execute(struct mg_gws *gws, enum mg_op op, uint32_t resource, uint32_t value)
{
    pthread_mutex_lock(&gws->lock);
    uint64_t ticket = execute(&gws->resources[resource % MG_GWS_RESOURCES], op, value);
    pthread_mutex_unlock(&gws->lock);
    return ticket;
}

bool mg_gws_is_released(struct mg_gws *gws, uint32_t resource, uint64_t ticket)
{
    pthread_mutex_lock(&gws->lock);
    bool released = gws->resources[resource % MG_GWS_RESOURCES].released >= ticket;
    pthread_mutex_unlock(&gws->lock);
    return released;
}
