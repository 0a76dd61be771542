/* How the driver answers a GPU. The `driver` argument is the struct mg_device. */
#pragma once

#include "gpu/gpu.h"

extern const struct mg_gpu_callbacks mg_driver_callbacks;
