morgana_module(launch USES base profile node driver gateway sdk json monitor timeline performance)
target_compile_definitions(mg_launch PUBLIC MG_VERSION="${PROJECT_VERSION}")
target_link_libraries(mg_launch PRIVATE ${CMAKE_DL_LIBS})
