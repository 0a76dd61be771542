/* Tells the monitor with which GPU each rank joins a communicator. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "link/link.h"
#include "preload/library.h"
#include "preload/rccl_hooks.h"

/* RCCL 2.30 has this way to let ranks share a GPU. */
static bool is_sharing_allowed(void)
{
    const char *setting = getenv("NCCL_MULTI_RANK_GPU_ENABLE");
    return setting && strtol(setting, NULL, 0) != 0;
}

void mg_rccl_announce_gpu(const void *rccl, const struct mg_call *call, int device, const void *caller)
{
    if (mg_rccl_is_entered() || is_sharing_allowed())
        return;
    int (*get_device)(int *device) = mg_library_find_from(rccl, "hipGetDevice");
    int (*get_bus)(char *text, int size, int device) = mg_library_find_from(rccl, "hipDeviceGetPCIBusId");
    const char *host = getenv("NCCL_HOSTID") ?: "";
    struct mg_link_joining joining = {{.call = *call}, device, .host = mg_hash(host, strlen(host))};
    if (!get_device || !get_bus || (device == MG_RCCL_CURRENT_DEVICE && get_device(&joining.device)) ||
        get_bus(joining.bus, sizeof joining.bus, joining.device))
        return;
    mg_site_locate_call(caller, &joining.call.caller);
    mg_link_send(MG_LINK_JOINING, &joining, sizeof joining);
}
