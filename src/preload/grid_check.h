/* Explains a launch whose grid has more work-items along an axis than a dispatch packet can hold. */
#pragma once

#include "preload/before.h"

/* The second and third arguments are the grid's and the workgroup's dim3. */
void mg_grid_check_arguments(const struct mg_hooked_call *call);

/* The first argument points to a hipLaunchConfig_t or a HIP_LAUNCH_CONFIG. */
void mg_grid_check_configuration(const struct mg_hook *hook, const struct mg_hooked_call *call);

/* The argument that the hook's first parameter names points to a hipKernelNodeParams. */
void mg_grid_check_node(const struct mg_hook *hook, const struct mg_hooked_call *call);
