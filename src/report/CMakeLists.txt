morgana_module(report USES base json timeline performance)

# Each file of assets/ becomes the bytes of an initialiser, in NAME.inc.
file(GLOB assets CONFIGURE_DEPENDS assets/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
foreach(path ${assets})
    cmake_path(GET path FILENAME name)
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
    file(CONFIGURE OUTPUT ${name}.inc CONTENT "@bytes@" @ONLY)
endforeach()
target_include_directories(mg_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
