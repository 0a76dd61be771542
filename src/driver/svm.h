/* Shared virtual memory: ranges of the program's own memory that GPUs reach at the same addresses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct mg_process;

struct mg_svm {
    struct mg_svm_range *ranges; /* Sorted, and apart. */
    size_t count, capacity;
};

/* Drops whatever was registered in a range that has found another use. KFD hears of each munmap, and
 * this driver does not. Needs the process's lock. */
void mg_svm_forget(struct mg_process *process, uint64_t address, uint64_t size);
