/* The libraries beside HIP and ROCr whose functions are hooked, by a part of their paths. */
#pragma once

#define MG_LIBRARY_RCCL "librccl"
#define MG_LIBRARY_MPI "libmpi"
