# A module is one folder of src/, built as the static library mg_<module>.

# morgana_module(<module> [USES <module>...])
# Headers are reached through a link that only the module and its users have on their include path,
# and a module can use only modules already defined, so an include against the order does not compile.
function(morgana_module module)
    cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
    set(include_root ${PROJECT_BINARY_DIR}/include/${module})
    file(MAKE_DIRECTORY ${include_root})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${module} SYMBOLIC)

    file(GLOB sources CONFIGURE_DEPENDS *.c)
    add_library(mg_${module} STATIC ${sources})
    target_include_directories(mg_${module} PUBLIC ${include_root})
    foreach(used ${ARG_USES})
        if(NOT TARGET mg_${used})
            message(FATAL_ERROR "module ${module} cannot use ${used}, which does not come before it")
        endif()
        target_link_libraries(mg_${module} PUBLIC mg_${used})
    endforeach()
endfunction()
