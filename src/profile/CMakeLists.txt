morgana_room(profile USES base)

# Static, so that the command also runs inside the SDK, which need not have the library.
find_library(JANSSON_LIBRARY libjansson.a REQUIRED)
target_link_libraries(mg_profile PUBLIC ${JANSSON_LIBRARY})

# Each built-in profile becomes one initialiser in built_in.inc: its name and its text. One that
# names its target also gets a row in targets.inc.
file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/profiles/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
set(rows "")
set(target_rows "")
foreach(path ${profiles})
    cmake_path(GET path STEM name)
    file(READ ${path} text HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text ${text})
    string(APPEND rows "{\"${name}\", \"${text}\"},\n")

    file(READ ${path} text)
    string(JSON target ERROR_VARIABLE has_none GET ${text} target)
    if(NOT has_none)
        string(APPEND target_rows "{\"${target}\", \"${name}\"},\n")
    endif()
endforeach()
file(CONFIGURE OUTPUT targets.inc CONTENT "@target_rows@" @ONLY)
file(CONFIGURE OUTPUT built_in.inc CONTENT "@rows@" @ONLY)
target_include_directories(mg_profile PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
