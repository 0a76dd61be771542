/* The layouts of CPython 3.9 to 3.15 on x86-64, as their headers give them. */
#include "python/cpython.h"

#include <iconv.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/text.h"

/* The dynamic linker leaves these null in a process that is not Python. None needs the GIL. */
#define OF_PYTHON __attribute__((weak, visibility("default")))
extern char PyCode_Type[] OF_PYTHON;
const char *Py_GetVersion(void) OF_PYTHON;
int Py_IsInitialized(void) OF_PYTHON;
uintptr_t PyGILState_GetThisThreadState(void) OF_PYTHON;
int PyCode_Addr2Line(uintptr_t code, int offset) OF_PYTHON;

/* Offsets that all versions share. A free-threaded build has a longer object header, and so shows no code. */
enum {
    THREAD_NEWER = 0,
    THREAD_OLDER = 8,
    OBJECT_TYPE = 8,
    STRING_LENGTH = 16,
    STRING_STATE = 32,

    STRING_IS_COMPACT = 0x20,
    STRING_IS_ASCII = 0x40,
    REFERENCE_TAG_BITS = 3,
};

struct layout {
    const char *version;
    struct {
        uint8_t frame;
        bool is_indirect; /* That field leads to a _PyCFrame, */
        uint8_t c_frame;  /* in which this one leads to the frame. */
    } thread;
    struct {
        uint8_t previous, code, instruction;
        uint8_t index_unit; /* `instruction` is an int that counts so many bytes. 0 if it is a pointer. */
    } frame;
    struct {
        uint8_t file, name, bytecode;
    } code;
    struct {
        uint8_t ascii, other;
    } characters;
};

// clang-format off
static const struct layout layouts[] = {
    /* version, thread,        frame,            code,            characters */
    {"3.9.",  {24, false, 0}, {24, 32, 104, 1}, {104, 112, 0},   {48, 72}},
    {"3.10.", {24, false, 0}, {24, 32, 96, 2},  {104, 112, 0},   {48, 72}},
    {"3.11.", {56, true, 8},  {48, 32, 56, 0},  {112, 120, 184}, {48, 72}},
    {"3.12.", {56, true, 0},  {8, 0, 56, 0},    {112, 120, 192}, {40, 56}},
    {"3.13.", {72, false, 0}, {8, 0, 56, 0},    {112, 120, 200}, {40, 56}},
    {"3.14.", {72, false, 0}, {8, 0, 56, 0},    {112, 120, 208}, {40, 56}},
    {"3.15.", {72, false, 0}, {8, 0, 56, 0},    {112, 120, 208}, {40, 56}},
};
// clang-format on

static _Atomic(const struct layout *) layout;

static void find_layout(void)
{
    const char *version = Py_GetVersion();
    for (size_t i = 0; i < MG_COUNT(layouts) && !strstr(version, "free-threading"); i++)
        if (mg_text_starts_with(version, layouts[i].version))
            layout = &layouts[i];
}

bool mg_cpython_is_running(void)
{
    static atomic_flag has_looked = ATOMIC_FLAG_INIT;
    if (!Py_IsInitialized || !Py_IsInitialized())
        return false;
    if (!layout && !atomic_flag_test_and_set(&has_looked))
        find_layout();
    return layout;
}

static bool peek(struct mg_cpython_thread thread, uintptr_t address, void *to, size_t size)
{
    void *from = (void *)address; // NOLINT(performance-no-int-to-ptr)
    if (!thread.is_foreign)
        return memcpy(to, from, size);
    return process_vm_readv(getpid(), &(struct iovec){to, size}, 1, &(struct iovec){from, size}, 1, 0) ==
           (ssize_t)size;
}

/* 0 if there is no object, or it cannot be read. */
static uintptr_t field(struct mg_cpython_thread thread, uintptr_t object, size_t offset)
{
    uintptr_t value = 0;
    return object && peek(thread, object + offset, &value, sizeof value) ? value : 0;
}

struct mg_cpython_thread mg_cpython_own_thread(void)
{
    return (struct mg_cpython_thread){.state = PyGILState_GetThisThreadState()};
}

struct mg_cpython_thread mg_cpython_next_thread(struct mg_cpython_thread thread, bool older)
{
    thread.is_foreign = true;
    thread.state = field(thread, thread.state, older ? THREAD_OLDER : THREAD_NEWER);
    return thread;
}

static uintptr_t first_link(struct mg_cpython_thread thread)
{
    if (!layout->thread.is_indirect)
        return thread.state + layout->thread.frame;
    uintptr_t c_frame = field(thread, thread.state, layout->thread.frame);
    return c_frame ? c_frame + layout->thread.c_frame : 0;
}

bool mg_cpython_next_frame(struct mg_cpython_frame *frame)
{
    /* Where C calls Python there is a frame without code, but never many in a row. */
    for (unsigned skipped = 0; skipped < 8; skipped++) {
        frame->link = frame->address ? frame->address + layout->frame.previous : first_link(frame->thread);
        if (!(frame->address = field(frame->thread, frame->link, 0)))
            break;
        frame->code =
            field(frame->thread, frame->address, layout->frame.code) & ~(uintptr_t)REFERENCE_TAG_BITS;
        if (field(frame->thread, frame->code, OBJECT_TYPE) == (uintptr_t)PyCode_Type)
            return true;
    }
    return false;
}

uintptr_t mg_cpython_instruction_word(const struct mg_cpython_frame *frame)
{
    return frame->address + layout->frame.instruction;
}

int mg_cpython_offset(const struct mg_cpython_frame *frame)
{
    uintptr_t instruction = field(frame->thread, mg_cpython_instruction_word(frame), 0);
    return layout->frame.index_unit ? (int)instruction * layout->frame.index_unit
                                    : (int)(instruction - frame->code - layout->code.bytecode);
}

int mg_cpython_line(const struct mg_cpython_frame *frame, int offset)
{
    return PyCode_Addr2Line(frame->code, offset);
}

static bool read_text(const struct mg_cpython_frame *frame, size_t offset, struct mg_cpython_text *text)
{
    uintptr_t string = field(frame->thread, frame->code, offset);
    uintptr_t state = field(frame->thread, string, STRING_STATE);
    text->width = mg_bits(state, 4, 2);
    if (!(state & STRING_IS_COMPACT) || !text->width || text->width > sizeof(wchar_t))
        return false;
    size_t length = field(frame->thread, string, STRING_LENGTH);
    text->length = mg_min(length, MG_CPYTHON_TEXT_BYTES / text->width);
    text->words[text->length * text->width / 8] = 0;
    uintptr_t start =
        string + (state & STRING_IS_ASCII ? layout->characters.ascii : layout->characters.other);
    return peek(frame->thread, start + (length - text->length) * text->width, text->words,
                text->length * text->width);
}

bool mg_cpython_read_file_name(const struct mg_cpython_frame *frame, struct mg_cpython_text *text)
{
    return read_text(frame, layout->code.file, text);
}

bool mg_cpython_read_function_name(const struct mg_cpython_frame *frame, struct mg_cpython_text *text)
{
    return read_text(frame, layout->code.name, text);
}

char *mg_cpython_to_utf8(const struct mg_cpython_text *text)
{
    size_t unread = text->length * sizeof(wchar_t), unwritten = unread;
    MG_AUTO_FREE wchar_t *wide = mg_alloc(unread + 1);
    for (size_t i = 0; i < text->length; i++)
        memcpy(&wide[i], (const char *)text->words + i * text->width, text->width);
    char *result = mg_alloc(unwritten + 1);
    iconv_t converter = iconv_open("UTF-8//IGNORE", "WCHAR_T");
    iconv(converter, &(char *){(char *)wide}, &unread, &(char *){result}, &unwritten);
    iconv_close(converter);
    return result;
}
