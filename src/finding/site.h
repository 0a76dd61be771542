/* A place in a program's code, on a GPU or on the host, and who was there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "finding/origin.h"
#include "wave/space.h"

#define MG_KERNEL_NAME_SIZE 8192

/* A line of Python, in a form that can be sent to the monitor. */
struct mg_python_place {
    char file[256], function[64];
    uint32_t line; /* 0 if there is none. */
};

/* An address in an ELF image, for a symbolizer. */
struct mg_code_place {
    char image[512]; /* A path, or a URI of ROCr's loader. Empty if unknown. */
    uint64_t address;
    int32_t pid;                   /* Of the process that has the image, or 0 for the one that tells of it. */
    struct mg_python_place python; /* On the host, the user's line that led there. */
};

struct mg_site {
    char role[64]; /* The words that lead up to it: "in", "freed at". */
    struct mg_code_place place;
    bool on_host;

    /* On a GPU. */
    int32_t rank, gpu; /* The rank may be -1. */
    bool is_copy;      /* By a copy engine or a NIC, which `kernel` names. It has none of the rest. */
    char kernel[MG_KERNEL_NAME_SIZE];
    struct mg_python_place launch;
    char instruction[128];
    uint64_t pc, entry; /* `pc` is 0 if unknown. */
    uint32_t workgroup[3];
    int32_t wave, lane; /* -1 if unknown. */
};

/* What the driver knows of the code on one GPU. Either function may be NULL. */
struct mg_code_index {
    unsigned gpu;
    void *driver;
    bool (*name_kernel)(void *driver, uint64_t kernel_object, char *name, size_t size);
    bool (*locate_code)(void *driver, uint64_t address, struct mg_code_place *place);
};

struct mg_kernel {
    const struct mg_code_index *index;
    uint64_t object, entry;
    unsigned lanes;
    struct mg_origin origin;
};

/* Where a wave is, in few bytes. */
struct mg_position {
    struct mg_kernel kernel;
    uint64_t pc;
    uint32_t workgroup[3];
    int32_t wave, lane;
};

void mg_site_name_kernel(const struct mg_kernel *kernel, char name[MG_KERNEL_NAME_SIZE]);

/* Fills in `instruction`, unless the bytes are none. */
void mg_site_disassemble(struct mg_site *site, enum mg_target target, unsigned lanes, const uint8_t *bytes,
                         size_t size);

/* The instruction is read through `tlb`, which has entered the GPU's space. */
struct mg_site mg_site_on_gpu(const char *role, const struct mg_position *position, struct mg_tlb *tlb);

/* `caller` is from mg_caller_find, or a plain return address. */
struct mg_site mg_site_on_host(const char *role, const void *caller);

/* Returns whether it lies in the program itself, and not in a library. */
bool mg_site_locate_call(const void *caller, struct mg_code_place *place);

/* `line` may be NULL. */
struct mg_python_place mg_site_python_place(const struct mg_python_line *line);

/* Such as "train.py:12", or NULL if there is no line. Release with free. */
char *mg_site_python_text(const struct mg_python_place *place);

/* Adds a line that says where a kernel was launched, if that is known. */
void mg_site_append_launch(char **text, const char *indent, const struct mg_python_place *launch);

/* `source`, or if that is NULL then the line of Python or such as "app+0x1a2b". Release with free. */
char *mg_site_place_text(const struct mg_code_place *place, const char *source);

/* Such as "entry + 0x3c". A function that the kernel calls may lie before it. Release with free. */
char *mg_site_offset_text(const struct mg_site *site);

/* Adds a line or two to a report. `source` is such as "scale.hip:14", or NULL. */
void mg_site_append_text(char **text, const char *indent, const struct mg_site *site, const char *source);

/* Their last part: the workgroup, wave and lane, and below them the instruction. */
void mg_site_append_position(char **text, const char *indent, const struct mg_site *site);
