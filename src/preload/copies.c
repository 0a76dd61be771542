/* Shows --check memory the bytes that HIP is asked to copy or fill, while the caller's line is known. */
#include "check/copies.h"

#include "check/settings.h"
#include "finding/caller.h"
#include "preload/before.h"

static void check(const struct mg_hook *hook, const struct mg_hooked_call *call, unsigned argument,
                  uint64_t size)
{
    if (mg_check_enabled() & MG_CHECK_MEMORY)
        mg_copies_check_call(hook->name, call->numbers[argument], size, argument == 0,
                             mg_caller_find(call->return_address));
}

/* The destination is always the first argument. The parameters are the places of the source and the size. */
static void copy(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    check(hook, call, 0, call->numbers[hook->parameters[1]]);
    check(hook, call, hook->parameters[0], call->numbers[hook->parameters[1]]);
}

/* The parameter is the size of an element. */
static void fill(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    check(hook, call, 0, call->numbers[2] * hook->parameters[0]);
}

static uint64_t extent(uint64_t pitch, uint64_t width, uint64_t height)
{
    return width && height ? (height - 1) * pitch + width : 0;
}

static void copy_rows(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    check(hook, call, 0, extent(call->numbers[1], call->numbers[4], call->numbers[5]));
    check(hook, call, 2, extent(call->numbers[3], call->numbers[4], call->numbers[5]));
}

static void fill_rows(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    check(hook, call, 0, extent(call->numbers[1], call->numbers[3], call->numbers[4]));
}

MG_HOOK(hipMemcpy, copy, 1, 2)
MG_HOOK(hipMemcpy_spt, copy, 1, 2)
MG_HOOK(hipMemcpyAsync, copy, 1, 2)
MG_HOOK(hipMemcpyAsync_spt, copy, 1, 2)
MG_HOOK(hipMemcpyWithStream, copy, 1, 2)
MG_HOOK(hipMemcpyDtoD, copy, 1, 2)
MG_HOOK(hipMemcpyDtoDAsync, copy, 1, 2)
MG_HOOK(hipMemcpyDtoH, copy, 1, 2)
MG_HOOK(hipMemcpyDtoHAsync, copy, 1, 2)
MG_HOOK(hipMemcpyHtoD, copy, 1, 2)
MG_HOOK(hipMemcpyHtoDAsync, copy, 1, 2)
MG_HOOK(hipMemcpyPeer, copy, 2, 4)
MG_HOOK(hipMemcpyPeerAsync, copy, 2, 4)
MG_HOOK(hipMemcpy2D, copy_rows, 0)
MG_HOOK(hipMemcpy2D_spt, copy_rows, 0)
MG_HOOK(hipMemcpy2DAsync, copy_rows, 0)
MG_HOOK(hipMemcpy2DAsync_spt, copy_rows, 0)

MG_HOOK(hipMemset, fill, 1)
MG_HOOK(hipMemset_spt, fill, 1)
MG_HOOK(hipMemsetAsync, fill, 1)
MG_HOOK(hipMemsetAsync_spt, fill, 1)
MG_HOOK(hipMemsetD8, fill, 1)
MG_HOOK(hipMemsetD8Async, fill, 1)
MG_HOOK(hipMemsetD16, fill, 2)
MG_HOOK(hipMemsetD16Async, fill, 2)
MG_HOOK(hipMemsetD32, fill, 4)
MG_HOOK(hipMemsetD32Async, fill, 4)
MG_HOOK(hipMemset2D, fill_rows, 0)
MG_HOOK(hipMemset2D_spt, fill_rows, 0)
MG_HOOK(hipMemset2DAsync, fill_rows, 0)
MG_HOOK(hipMemset2DAsync_spt, fill_rows, 0)
