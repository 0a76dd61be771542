/* Reads CPython's threads and frames from its memory.
 *
 * Its API for frames needs the GIL. Frameworks call HIP with the GIL released and their own locks held, so
 * taking it there could deadlock. A thread's frames do not change while it is in C code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the process is a CPython whose layout is known, and has not begun to shut down. */
bool mg_cpython_is_running(void);

struct mg_cpython_thread {
    uintptr_t state; /* Its PyThreadState, or 0. */
    bool is_foreign; /* It may be running, so its memory is read through Linux and cannot fault. */
};

struct mg_cpython_thread mg_cpython_own_thread(void);

/* Its neighbour in the interpreter's list. */
struct mg_cpython_thread mg_cpython_next_thread(struct mg_cpython_thread thread, bool older);

struct mg_cpython_frame {
    struct mg_cpython_thread thread;
    uintptr_t address, code;
    uintptr_t link; /* The word that points to it. */
};

/* Start with only `thread` set. Each call goes one frame outward, and returns false past the last. */
bool mg_cpython_next_frame(struct mg_cpython_frame *frame);

/* How far into its bytecode the frame is, and the line of that. */
int mg_cpython_offset(const struct mg_cpython_frame *frame);
int mg_cpython_line(const struct mg_cpython_frame *frame, int offset);

/* The word that changes when the frame goes on to another instruction. */
uintptr_t mg_cpython_instruction_word(const struct mg_cpython_frame *frame);

#define MG_CPYTHON_TEXT_BYTES 1024

/* The last characters of a string, each of `width` bytes, and then zeros up to a whole word. */
struct mg_cpython_text {
    size_t length, width;
    uint64_t words[MG_CPYTHON_TEXT_BYTES / 8 + 1];
};

bool mg_cpython_read_file_name(const struct mg_cpython_frame *frame, struct mg_cpython_text *text);
bool mg_cpython_read_function_name(const struct mg_cpython_frame *frame, struct mg_cpython_text *text);

/* Release with free. */
char *mg_cpython_to_utf8(const struct mg_cpython_text *text);
