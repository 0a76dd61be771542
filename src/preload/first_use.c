/* Shows the check for missing GPU code each kernel and variable that a program gives to HIP.
 *
 * It must come before HIP's function, in which HIP 7.2 crashes. */
#include "driver/user_memory.h"
#include "preload/before.h"
#include "preload/grid_check.h"
#include "preload/target_check.h"

#define KERNEL_NODE_FUNCTION 24 /* offsetof(hipKernelNodeParams, func) */

static void add_symbol(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    mg_target_check_add_symbol(call->arguments[0], call->arguments[hook->parameters[0]], call->arguments[2]);
}

static void add_managed_variable(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    mg_target_check_add_managed_variable(call->arguments[0], call->arguments[hook->parameters[0]],
                                         call->arguments[3]);
}

static void launch(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    mg_target_check_launch(call->arguments[hook->parameters[0]]);
}

static void launch_with_sizes(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    launch(hook, call);
    mg_grid_check_arguments(call);
}

static void launch_with_configuration(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    launch(hook, call);
    mg_grid_check_configuration(hook, call);
}

static void use(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    mg_target_check_use(call->arguments[hook->parameters[0]]);
}

static void use_member(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    const void *address;
    if (mg_user_read((uintptr_t)call->arguments[hook->parameters[0]] + hook->parameters[1], &address,
                     sizeof address))
        mg_target_check_use(address);
}

static void use_kernel_node(const struct mg_hook *hook, const struct mg_hooked_call *call)
{
    use_member(hook, call);
    mg_grid_check_node(hook, call);
}

#include "preload/first_use.def"
