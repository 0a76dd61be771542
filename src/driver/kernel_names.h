/* Names a kernel from the code objects that ROCr has loaded, as a debugger would. */
#pragma once

#include "driver/process.h"

/* Looks for the program's own demangler. Workers must not, since that takes the loader's lock. */
void mg_kernel_names_prepare(void);

/* The name as the source has it, or the symbol itself. Release with free. */
char *mg_kernel_names_demangle(const char *symbol);

bool mg_kernel_names_find(struct mg_device *device, uint64_t kernel_object, char *name, size_t size);

/* The code object that holds a GPU address. */
bool mg_kernel_names_locate(struct mg_device *device, uint64_t address, struct mg_code_place *place);
