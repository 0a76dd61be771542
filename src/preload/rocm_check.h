/* Names a ROCm that is too old for the profile, which would otherwise just show no GPU. */
#pragma once

/* `caller` is an address in the code that opened /dev/kfd. */
void mg_rocm_check_runtime(const void *caller);
