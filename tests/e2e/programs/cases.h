// Lets one test program hold many named cases, because each program costs seconds to compile.
//
//   program            runs every CASE
//   program NAME...    runs those, and prints "NAME ok" after each
#pragma once

#include <cstring>
#include <vector>

#include "hip_check.h"

struct Case {
    const char *name;
    void (*run)();
    bool by_name_only;
};

inline std::vector<Case> cases;

#define DEFINE_CASE(name, by_name_only)                                                        \
    static void name();                                                                        \
    static const bool name##_is_listed = (cases.push_back({#name, name, by_name_only}), true); \
    static void name()

// Checks itself, on a node with two GPUs, and may share its process with other cases.
#define CASE(name) DEFINE_CASE(name, false)
// Needs something of its caller: its own process, a setting, or a look at its output.
#define SCENARIO(name) DEFINE_CASE(name, true)

#define EXPECT(condition) ((condition) ? void() : call_failed(__FILE__, __LINE__, #condition, "it is false"))
#define EXPECT_EQUAL(actual, expected) expect_equal(actual, expected, #actual, __FILE__, __LINE__)
// Also clears HIP's record of the last error.
#define EXPECT_ERROR(call, error)  \
    do {                           \
        EXPECT_EQUAL(call, error); \
        (void)hipGetLastError();   \
    } while (0)

inline void expect_equal(long long actual, long long expected, const char *what, const char *file, int line)
{
    if (actual != expected) {
        std::fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what, actual, expected);
        std::exit(EXIT_FAILURE);
    }
}

inline void run_case(const Case &entry)
{
    entry.run();
    std::printf("%s ok\n", entry.name);
    std::fflush(stdout);
}

inline const Case &case_named(const char *name)
{
    for (const Case &entry : cases)
        if (std::strcmp(entry.name, name) == 0)
            return entry;
    std::fprintf(stderr, "there is no case named '%s'\n", name);
    std::exit(2);
}

inline int run_cases(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        run_case(case_named(argv[i]));
    for (const Case &entry : cases)
        if (argc == 1 && !entry.by_name_only)
            run_case(entry);
    return EXIT_SUCCESS;
}
