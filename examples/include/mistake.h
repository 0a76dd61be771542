// A program of named mistakes, each with its corrected twin.
//
//   program NAME...            makes those mistakes
//   program --fixed NAME...    runs their twins
#pragma once

#include <map>
#include <string>

#include "hip_check.h"

inline std::map<std::string, void (*)(bool)> mistakes;

#define MISTAKE(name)                                                    \
    static void name(bool fixed);                                        \
    static const bool name##_is_listed = (mistakes[#name] = name, true); \
    static void name(bool fixed)

inline int make_mistakes(int argc, char **argv)
{
    bool fixed = argc > 1 && argv[1] == std::string("--fixed");
    bool are_known = argc > 1 + fixed;
    for (int i = 1 + fixed; i < argc; i++)
        are_known &= mistakes.count(argv[i]) != 0;
    if (!are_known) {
        std::fprintf(stderr, "usage: %s [--fixed] NAME...\n", argv[0]);
        for (const auto &[name, run] : mistakes)
            std::fprintf(stderr, "  %s\n", name.c_str());
        return 2;
    }
    for (int i = 1 + fixed; i < argc; i++) {
        mistakes[argv[i]](fixed);
        std::printf("%s ended\n", argv[i]);
        std::fflush(stdout);
    }
    return EXIT_SUCCESS;
}
