/* HIP multiplies the sizes of a launch before the packet is made, so the device cannot see the overflow. */
#include "preload/grid_check.h"

#include <inttypes.h>
#include <string.h>

#include "finding/caller.h"
#include "link/report.h"

enum {
    LARGEST_WORKGROUP = 1024,
};

struct sizes {
    uint32_t grid[3];  /* In workgroups. */
    uint32_t group[3]; /* In work-items. */
};

/* The start of hipKernelNodeParams. */
struct kernel_node {
    uint32_t group[3];
    const void *extra, *function;
    uint32_t grid[3];
};

static void check(const uint32_t grid[3], const uint32_t group[3], const void *return_address)
{
    for (unsigned axis = 0; axis < 3; axis++) {
        uint64_t items = (uint64_t)grid[axis] * group[axis];
        if (MG_LIKELY(items <= UINT32_MAX) || group[axis] > LARGEST_WORKGROUP)
            continue;
        const void *caller = mg_caller_find(return_address);
        struct mg_finding finding;
        if (!mg_report_begin(&finding, MG_FINDING_GRID_OVERFLOW, (uintptr_t)caller, 0))
            return;
        mg_finding_say(&finding,
                       "a launch of %u workgroups of %u has %" PRIu64
                       " work-items along %c, which does not fit 32 bits",
                       grid[axis], group[axis], items, "xyz"[axis]);
        if ((uint32_t)items)
            mg_finding_note(&finding, "HIP either refuses it, or runs only the first %u work-items",
                            (uint32_t)items);
        else
            mg_finding_note(&finding, "HIP refuses it");
        mg_finding_add_site(&finding, mg_site_on_host("launched at", caller));
        mg_report_submit(&finding);
        return;
    }
}

/* A dim3 takes two registers. */
void mg_grid_check_arguments(const struct mg_hooked_call *call)
{
    struct sizes sizes;
    memcpy(sizes.grid, &call->numbers[1], sizeof sizes.grid);
    memcpy(sizes.group, &call->numbers[3], sizeof sizes.group);
    check(sizes.grid, sizes.group, call->return_address);
}

void mg_grid_check_configuration(const struct mg_hook *hook MG_UNUSED, const struct mg_hooked_call *call)
{
    const struct sizes *sizes = call->arguments[0];
    if (sizes)
        check(sizes->grid, sizes->group, call->return_address);
}

void mg_grid_check_node(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    const struct kernel_node *node = call->arguments[hook->parameters[0]];
    if (node)
        check(node->grid, node->group, call->return_address);
}

static void check_six_numbers(const struct mg_hook *hook MG_UNUSED, const struct mg_hooked_call *call)
{
    const uint64_t *numbers = call->numbers;
    struct sizes sizes = {{(uint32_t)numbers[1], (uint32_t)numbers[2], (uint32_t)numbers[3]},
                          {(uint32_t)numbers[4], (uint32_t)numbers[5], (uint32_t)call->on_stack[0]}};
    check(sizes.grid, sizes.group, call->return_address);
}

MG_HOOK(hipModuleLaunchKernel, check_six_numbers, 0)
MG_HOOK(hipDrvLaunchKernelEx, mg_grid_check_configuration, 0)
