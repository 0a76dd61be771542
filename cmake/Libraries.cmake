# The command's libraries are static, so that it also runs in the SDK and in users' containers, and so that
# a package needs nothing but libc.
find_library(JANSSON_LIBRARY libjansson.a)
find_library(ZSTD_LIBRARY libzstd.a)
if(NOT JANSSON_LIBRARY OR NOT ZSTD_LIBRARY)
    message(FATAL_ERROR "morgana needs the static libraries of jansson and zstd. "
                        "On Debian and Ubuntu: sudo apt install libjansson-dev libzstd-dev")
endif()
