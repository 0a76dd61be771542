# Builds for `make sanitize` and `make fuzz`. Only the C tests work in them: libmorgana.so may link nothing but libc.
set(MORGANA_SANITIZE "" CACHE STRING "The argument of -fsanitize, such as address,undefined or thread")
option(MORGANA_FUZZ "Build the targets of tests/fuzz for libFuzzer, with clang" OFF)

if(MORGANA_SANITIZE)
    # Each handler of the interpreter ends in a tail call, which -O1 alone would not make.
    set(CMAKE_C_FLAGS_RELEASE "-O1 -g1 -foptimize-sibling-calls")
    add_compile_options(-fsanitize=${MORGANA_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${MORGANA_SANITIZE})
endif()
if(MORGANA_SANITIZE STREQUAL thread AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    add_compile_options(-Wno-tsan) # It ignores fences, which order only what GPU code does.
endif()
if(MORGANA_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
