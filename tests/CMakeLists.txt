# The C tests. The target `tests` builds them and ctest runs them; a plain build leaves them out.
add_custom_target(tests)

# Tests can use any module but the two that would replace their libc and their main.
add_library(test_basis INTERFACE)
target_include_directories(test_basis INTERFACE unit)
target_compile_definitions(test_basis INTERFACE MG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_basis INTERFACE mg_launch mg_driver cmocka m pthread)

# morgana_test_program(<name> <source>...)
function(morgana_test_program name)
    add_executable(${name} ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${name} PRIVATE test_basis)
    add_dependencies(tests ${name})
endfunction()

# Each unit/test_*.c is a program; the other C files there are support that any of them may call.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB unit_support CONFIGURE_DEPENDS unit/*.c)
list(FILTER unit_support EXCLUDE REGEX "/test_[^/]*$")
add_library(unit_support STATIC ${unit_support})
target_link_libraries(unit_support PRIVATE test_basis)
foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    morgana_test_program(${name} ${source})
    target_link_libraries(${name} PRIVATE unit_support)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

# A monitor lasts as long as its process, so nothing frees one.
set_tests_properties(test_collectives PROPERTIES ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)

add_subdirectory(isa)
add_subdirectory(fuzz)
