/* The commands for protection domains and memory regions. */
#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5-abi.h>

#include "driver/ioctls.h"
#include "nic/regions.h"
#include "nic/uverbs.h"

int mg_verbs_create_domain(struct mg_uverbs_call *call)
{
    const struct mg_object *domain = mg_object_create(call->context, MG_OBJECT_DOMAIN, sizeof *domain, NULL);
    const struct ib_uverbs_alloc_pd_resp core = {.pd_handle = domain->handle};
    const struct mlx5_ib_alloc_pd_resp own = {.pdn = domain->handle};
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &core, sizeof core);
    mg_uverbs_write(call, UVERBS_ATTR_UHW_OUT, &own, sizeof own);
    return 0;
}

int mg_verbs_destroy_domain(struct mg_uverbs_call *call)
{
    struct ib_uverbs_dealloc_pd request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    return mg_object_destroy(mg_uverbs_object(call, MG_OBJECT_DOMAIN, request.pd_handle));
}

int mg_verbs_register(struct mg_uverbs_call *call)
{
    struct ib_uverbs_reg_mr request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    struct mg_object *domain = mg_uverbs_object(call, MG_OBJECT_DOMAIN, request.pd_handle);
    if (!domain)
        return EINVAL;
    if (request.access_flags & IB_UVERBS_ACCESS_ON_DEMAND) {
        mg_ioctl_refuse("on-demand paging of a memory region");
        return EOPNOTSUPP;
    }
    struct mg_area area;
    struct mg_region *region;
    int error = mg_area_pin(request.start, request.length, &area);
    if (error || (error = mg_region_create(domain, area, request.hca_va, request.length, request.access_flags,
                                           &region)))
        return error;
    const struct ib_uverbs_reg_mr_resp answer = {region->object.handle, region->key, region->key};
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &answer, sizeof answer);
    return 0;
}

int mg_verbs_register_dmabuf(struct mg_uverbs_call *call)
{
    uint64_t offset = mg_uverbs_number(call, UVERBS_ATTR_REG_DMABUF_MR_OFFSET);
    uint64_t size = mg_uverbs_number(call, UVERBS_ATTR_REG_DMABUF_MR_LENGTH);
    uint64_t address = mg_uverbs_number(call, UVERBS_ATTR_REG_DMABUF_MR_IOVA);
    uint32_t access = (uint32_t)mg_uverbs_number(call, UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS);
    int dmabuf = (int)mg_uverbs_number(call, UVERBS_ATTR_REG_DMABUF_MR_FD);
    struct mg_object *domain =
        mg_uverbs_object(call, MG_OBJECT_DOMAIN, mg_uverbs_number(call, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE));
    if (!domain)
        return EINVAL;
    struct mg_area area;
    struct mg_region *region;
    int error = mg_area_pin_dmabuf(dmabuf, offset, size, &area);
    if (error || (error = mg_region_create(domain, area, address, size, access, &region)))
        return error;
    mg_uverbs_give_handle(call, UVERBS_ATTR_REG_DMABUF_MR_HANDLE, &region->object);
    mg_uverbs_write(call, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, &region->key, sizeof region->key);
    mg_uverbs_write(call, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, &region->key, sizeof region->key);
    return 0;
}

int mg_verbs_deregister(struct mg_uverbs_call *call)
{
    struct ib_uverbs_dereg_mr request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    return mg_object_destroy(mg_uverbs_object(call, MG_OBJECT_REGION, request.mr_handle));
}
