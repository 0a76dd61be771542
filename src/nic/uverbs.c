/* Takes the ioctl of /dev/infiniband/uverbsN apart, and finds its handler. */
#include "nic/uverbs.h"

#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/log.h"
#include "driver/ioctls.h"
#include "nic/engine.h"
#include "nic/nic.h"
#include "node/identity.h"

#define EXTENDED(command) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##command)

struct command {
    uint32_t number;
    const char *name;
    mg_uverbs_handler *handler; /* NULL for one that is not implemented. */
    bool takes_away;            /* The NIC must catch up first. */
};

static const struct command written_commands[] = {
    {IB_USER_VERBS_CMD_GET_CONTEXT, "ibv_open_device", mg_verbs_get_context},
    {IB_USER_VERBS_CMD_QUERY_DEVICE, "ibv_query_device", mg_verbs_query_device},
    {EXTENDED(QUERY_DEVICE), "ibv_query_device_ex", mg_verbs_query_device},
    {IB_USER_VERBS_CMD_QUERY_PORT, "ibv_query_port", mg_verbs_query_port},
    {IB_USER_VERBS_CMD_ALLOC_PD, "ibv_alloc_pd", mg_verbs_create_domain},
    {IB_USER_VERBS_CMD_DEALLOC_PD, "ibv_dealloc_pd", mg_verbs_destroy_domain},
    {IB_USER_VERBS_CMD_REG_MR, "ibv_reg_mr", mg_verbs_register},
    {IB_USER_VERBS_CMD_DEREG_MR, "ibv_dereg_mr", mg_verbs_deregister, true},
    {IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, "ibv_create_comp_channel", mg_verbs_create_channel},
    {IB_USER_VERBS_CMD_CREATE_CQ, "ibv_create_cq", mg_verbs_create_cq},
    {EXTENDED(CREATE_CQ), "ibv_create_cq_ex", mg_verbs_create_cq_extended},
    {IB_USER_VERBS_CMD_DESTROY_CQ, "ibv_destroy_cq", mg_verbs_destroy_cq},
    {IB_USER_VERBS_CMD_CREATE_QP, "ibv_create_qp", mg_verbs_create_qp},
    {EXTENDED(CREATE_QP), "ibv_create_qp_ex", mg_verbs_create_qp_extended},
    {IB_USER_VERBS_CMD_MODIFY_QP, "ibv_modify_qp", mg_verbs_modify_qp, true},
    {EXTENDED(MODIFY_QP), "ibv_modify_qp", mg_verbs_modify_qp, true},
    {IB_USER_VERBS_CMD_QUERY_QP, "ibv_query_qp", mg_verbs_query_qp},
    {IB_USER_VERBS_CMD_DESTROY_QP, "ibv_destroy_qp", mg_verbs_destroy_qp, true},
    {IB_USER_VERBS_CMD_REREG_MR, "ibv_rereg_mr"},
    {IB_USER_VERBS_CMD_ALLOC_MW, "ibv_alloc_mw"},
    {IB_USER_VERBS_CMD_RESIZE_CQ, "ibv_resize_cq"},
    {EXTENDED(MODIFY_CQ), "ibv_modify_cq"},
    {IB_USER_VERBS_CMD_CREATE_SRQ, "ibv_create_srq"},
    {IB_USER_VERBS_CMD_CREATE_XSRQ, "ibv_create_srq_ex"},
    {IB_USER_VERBS_CMD_OPEN_XRCD, "ibv_open_xrcd"},
    {IB_USER_VERBS_CMD_ATTACH_MCAST, "ibv_attach_mcast"},
    {EXTENDED(CREATE_FLOW), "ibv_create_flow"},
    {EXTENDED(CREATE_WQ), "ibv_create_wq"},
};

#define METHOD(object, method) ((uint32_t)(object) << 16 | (method))

/* Headers before Linux 6.12 lack it. */
#define METHOD_GET_DATA_DIRECT_SYSFS_PATH (MLX5_IB_METHOD_QUERY_PORT + 1)

static const struct command methods[] = {
    {METHOD(UVERBS_OBJECT_DEVICE, METHOD_GET_DATA_DIRECT_SYSFS_PATH), "mlx5dv_get_data_direct_sysfs_path",
     mg_verbs_find_data_direct},
    {METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR), "ibv_reg_dmabuf_mr", mg_verbs_register_dmabuf},
    {METHOD(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC), "ibv_alloc_dm"},
    {METHOD(UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_CREATE), "ibv_create_counters"},
    {METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT), "ibv_import_device"},
    {METHOD(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC), "allocating a UAR",
     mg_verbs_create_doorbell_page},
    {METHOD(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY), "freeing a UAR",
     mg_verbs_destroy_doorbell_page},
    {METHOD(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER), "mlx5dv_devx_general_cmd",
     mg_devx_general_command},
    {METHOD(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_QUERY_EQN), "mlx5dv_devx_query_eqn",
     mg_devx_query_event_queue},
    {METHOD(MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG), "mlx5dv_devx_umem_reg",
     mg_devx_register},
    {METHOD(MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_DEREG), "mlx5dv_devx_umem_dereg",
     mg_devx_deregister},
    {METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE), "mlx5dv_devx_obj_create",
     mg_devx_create},
    {METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_MODIFY), "mlx5dv_devx_obj_modify",
     mg_devx_modify, true},
    {METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY), "mlx5dv_devx_obj_destroy",
     mg_devx_destroy, true},
    {METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY), "mlx5dv_devx_obj_query"},
};

static void fail(struct mg_uverbs_call *call, int error)
{
    call->error = call->error ? call->error : error;
}

const struct ib_uverbs_attr *mg_uverbs_find(const struct mg_uverbs_call *call, uint16_t id)
{
    for (unsigned i = 0; i < call->count; i++)
        if (call->attributes[i].attr_id == id)
            return &call->attributes[i];
    return NULL;
}

static struct ib_uverbs_attr *require(struct mg_uverbs_call *call, uint16_t id)
{
    struct ib_uverbs_attr *attribute = (struct ib_uverbs_attr *)mg_uverbs_find(call, id);
    if (!attribute)
        fail(call, EINVAL);
    return attribute;
}

size_t mg_uverbs_read(struct mg_uverbs_call *call, uint16_t id, void *to, size_t size)
{
    const struct ib_uverbs_attr *attribute = require(call, id);
    memset(to, 0, size);
    if (!attribute)
        return 0;
    if (attribute->len <= sizeof attribute->data)
        memcpy(to, &attribute->data, mg_min(size, attribute->len));
    else if (!mg_user_read(attribute->data, to, mg_min(size, attribute->len)))
        fail(call, EFAULT);
    return attribute->len;
}

uint64_t mg_uverbs_number(struct mg_uverbs_call *call, uint16_t id)
{
    const struct ib_uverbs_attr *attribute = require(call, id);
    if (!attribute || attribute->len > sizeof attribute->data) {
        fail(call, EINVAL);
        return 0;
    }
    return attribute->len ? mg_bits(attribute->data, 8 * attribute->len - 1, 0) : attribute->data;
}

void *mg_uverbs_object(struct mg_uverbs_call *call, enum mg_object_kind kind, uint64_t handle)
{
    void *object = mg_object_find(call->context, kind, handle);
    if (!object)
        fail(call, EINVAL);
    return call->error ? NULL : object;
}

void mg_uverbs_write(struct mg_uverbs_call *call, uint16_t id, const void *from, size_t size)
{
    struct ib_uverbs_attr *attribute = require(call, id);
    if (!attribute)
        return;
    MG_AUTO_FREE char *whole = mg_alloc(attribute->len + 1UL);
    memcpy(whole, from, mg_min(size, attribute->len));
    if (!mg_user_write(attribute->data, whole, attribute->len))
        fail(call, EFAULT);
    attribute->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

void mg_uverbs_give_handle(struct mg_uverbs_call *call, uint16_t id, const struct mg_object *object)
{
    struct ib_uverbs_attr *attribute = require(call, id);
    if (attribute)
        attribute->data = object->handle;
}

static const struct command *find_command(const struct command *commands, size_t count, uint64_t number)
{
    for (size_t i = 0; i < count; i++)
        if (commands[i].number == number)
            return &commands[i];
    return NULL;
}

static int run(struct mg_uverbs_call *call, const struct command *command)
{
    if (!command->handler) {
        mg_ioctl_refuse("%s", command->name);
        return EOPNOTSUPP;
    }
    mg_engine_lock();
    call->context = mg_context_find(call->file);
    int error = EINVAL;
    if (!call->context == (command->handler == mg_verbs_get_context)) {
        if (command->takes_away)
            mg_engine_catch_up();
        error = command->handler(call);
    }
    mg_engine_unlock();
    error = call->error ? call->error : error;
    /* Before it has a context, libibverbs sends a command only to see whether the ioctl is there. */
    if (error && call->context)
        mg_log_verbose("%s: %s", command->name, strerror(error));
    return error;
}

static int dispatch(struct mg_uverbs_call *call, uint16_t object, uint16_t method)
{
    if (object == UVERBS_OBJECT_DEVICE && method == UVERBS_METHOD_INVOKE_WRITE) {
        uint64_t number = mg_uverbs_number(call, UVERBS_ATTR_WRITE_CMD);
        const struct command *command = find_command(written_commands, MG_COUNT(written_commands), number);
        if (!command)
            mg_ioctl_refuse("verbs command %#x", (uint32_t)number);
        return command ? run(call, command) : EOPNOTSUPP;
    }
    const struct command *command = find_command(methods, MG_COUNT(methods), METHOD(object, method));
    if (command)
        return run(call, command);
    /* For the core's objects libibverbs then uses the older command or sysfs, as it does with an older Linux.
     */
    if (object & UVERBS_ID_NS_MASK)
        mg_ioctl_refuse("mlx5's method %#x of object %#x", method, object);
    return EPROTONOSUPPORT;
}

static int serve(const struct mg_device_file *file, uint64_t argument)
{
    struct mg_uverbs_call call = {.file = file->identity, .nic = minor(file->device) - MG_FIRST_UVERBS_MINOR};
    const struct mg_process *process = mg_process_get();
    if (!process || call.nic >= process->config->profile.nics_per_node)
        return ENODEV;
    struct ib_uverbs_ioctl_hdr header;
    if (!mg_user_read(argument, &header, sizeof header))
        return EFAULT;
    size_t size = header.num_attrs * sizeof *call.attributes;
    if (size > sizeof call.attributes || header.length != sizeof header + size)
        return EINVAL;
    call.count = header.num_attrs;
    if (!mg_user_read(argument + sizeof header, call.attributes, size))
        return EFAULT;
    int error = dispatch(&call, header.object_id, header.method_id);
    return error || mg_user_write(argument + sizeof header, call.attributes, size) ? error : EFAULT;
}

bool mg_nic_ioctl(int descriptor, unsigned long request, void *argument, int *error)
{
    struct mg_device_file file;
    if ((uint32_t)request != RDMA_VERBS_IOCTL || !mg_descriptor_identify(descriptor, &file) ||
        major(file.device) != MG_UVERBS_MAJOR)
        return false;
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    *error = serve(&file, (uintptr_t)argument);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return true;
}
