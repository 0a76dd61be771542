/* The commands of Linux's ib_uverbs. One ioctl carries them all, as a method of an object with a list of
 * attributes. Older commands, which were once written to the file, travel in one such method. */
#pragma once

#include <rdma/rdma_user_ioctl_cmds.h>

#include "nic/objects.h"

enum {
    MG_UVERBS_MAX_ATTRIBUTES = 32
};

struct mg_uverbs_call {
    uint64_t file;
    unsigned nic;
    struct mg_context *context; /* NULL only for the command that makes it. */
    unsigned count;
    struct ib_uverbs_attr attributes[MG_UVERBS_MAX_ATTRIBUTES];
    /* Set by the first of the functions below to fail, and returned in place of the handler's result. A
     * handler looks at it before it changes anything. */
    int error;
};

/* Returns 0 or an errno. */
typedef int mg_uverbs_handler(struct mg_uverbs_call *call);

const struct ib_uverbs_attr *mg_uverbs_find(const struct mg_uverbs_call *call, uint16_t id);

/* As in Linux, an input from an older or newer header is extended with zeros or partly ignored. Returns its
 * size. */
size_t mg_uverbs_read(struct mg_uverbs_call *call, uint16_t id, void *to, size_t size);

/* An input of up to 8 bytes, a handle or a descriptor. */
uint64_t mg_uverbs_number(struct mg_uverbs_call *call, uint16_t id);

/* NULL after an error. */
void *mg_uverbs_object(struct mg_uverbs_call *call, enum mg_object_kind kind, uint64_t handle);

/* Fills an output, as far as it has room, and clears the rest of it. */
void mg_uverbs_write(struct mg_uverbs_call *call, uint16_t id, const void *from, size_t size);

void mg_uverbs_give_handle(struct mg_uverbs_call *call, uint16_t id, const struct mg_object *object);

/* verbs_device.c */
mg_uverbs_handler mg_verbs_get_context, mg_verbs_query_device, mg_verbs_query_port, mg_verbs_find_data_direct;
mg_uverbs_handler mg_verbs_create_doorbell_page, mg_verbs_destroy_doorbell_page;

/* verbs_memory.c */
mg_uverbs_handler mg_verbs_create_domain, mg_verbs_destroy_domain;
mg_uverbs_handler mg_verbs_register, mg_verbs_register_dmabuf, mg_verbs_deregister;

/* verbs_queues.c */
mg_uverbs_handler mg_verbs_create_channel, mg_verbs_create_cq, mg_verbs_create_cq_extended,
    mg_verbs_destroy_cq;
mg_uverbs_handler mg_verbs_create_qp, mg_verbs_create_qp_extended, mg_verbs_modify_qp, mg_verbs_query_qp,
    mg_verbs_destroy_qp;

/* devx.c */
mg_uverbs_handler mg_devx_general_command, mg_devx_query_event_queue;
mg_uverbs_handler mg_devx_register, mg_devx_deregister;
mg_uverbs_handler mg_devx_create, mg_devx_modify, mg_devx_destroy;
