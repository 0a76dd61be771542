morgana_room(cli USES base sdk launch)
set_property(TARGET mg_cli APPEND PROPERTY LINK_LIBRARIES $<TARGET_NAME_IF_EXISTS:mg_isa>)

add_executable(morgana main.c)
target_link_libraries(morgana PRIVATE mg_cli)
