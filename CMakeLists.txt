cmake_minimum_required(VERSION 3.22)
project(morgana VERSION 0.1.0 DESCRIPTION "emulator of AMD GPUs and of clusters of them" LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Assertions stay on, and -g1 is enough for profiles and backtraces.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

option(MORGANA_WERROR "Treat compiler warnings as errors" OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra $<$<BOOL:${MORGANA_WERROR}>:-Werror>)

include(cmake/Embed.cmake)
include(cmake/Libraries.cmake)
include(cmake/Modules.cmake)
include(cmake/Sanitizers.cmake)
foreach(module base json profile isa wave jit python finding link check inject rccl journal counters gpu bundle node quirks driver nic preload gateway sdk monitor timeline performance report launch doctor cli)
    add_subdirectory(src/${module})
endforeach()

include(cmake/Install.cmake)

if(NOT SKBUILD)
    enable_testing()
    add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
