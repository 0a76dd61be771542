/* What is worked out about a kernel once, for all its launches. */
#pragma once

#include "finding/site.h"

enum mg_kernel_author {
    MG_AUTHOR_OTHER,
    MG_AUTHOR_RUNTIME,   /* HIP or ROCr, which copy and fill with kernels. */
    MG_AUTHOR_FRAMEWORK, /* PyTorch, or the rocPRIM in it. */
};

struct mg_kernel_facts {
    enum mg_kernel_author author;
    bool is_chosen;     /* --check-kernels does not leave it out. */
    bool may_lack_wait; /* --check wait is on, and only a run can tell. */
};

/* `start` is where its waves begin. */
struct mg_kernel_facts mg_kernel_facts_of(const struct mg_kernel *kernel, uint64_t start, struct mg_tlb *tlb);

/* At exit: says if --check-kernels named none, so that a misspelt name does not pass for a clean run. */
void mg_kernels_conclude(void);
