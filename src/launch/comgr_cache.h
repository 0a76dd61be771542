/* The cache of ROCm's compiler, comgr, which HIP writes to when it builds its own kernels. */
#pragma once

/* LLVM ends the process when such a write fails. This turns the cache off, in this process's environment, if
 * its disk or the user's quota is nearly full. */
void mg_comgr_cache_avoid_full_disk(void);
