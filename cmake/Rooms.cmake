# A room is one folder of src/, built as the static library mg_<room>.

# morgana_room(<room> [USES <room>...])
# Headers are reached through a link that only the room and its users have on their include path,
# and a room can use only rooms already defined, so an include against the order does not compile.
function(morgana_room room)
    cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
    set(include_root ${PROJECT_BINARY_DIR}/include/${room})
    file(MAKE_DIRECTORY ${include_root})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${room} SYMBOLIC)

    file(GLOB sources CONFIGURE_DEPENDS *.c)
    add_library(mg_${room} STATIC ${sources})
    target_include_directories(mg_${room} PUBLIC ${include_root})
    foreach(used ${ARG_USES})
        if(NOT TARGET mg_${used})
            message(FATAL_ERROR "room ${room} cannot use ${used}, which does not come before it")
        endif()
        target_link_libraries(mg_${room} PUBLIC mg_${used})
    endforeach()
endfunction()
