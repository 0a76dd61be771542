morgana_module(cli USES base isa_unpack wave jit sdk report launch doctor)

add_executable(morgana main.c)
target_link_libraries(morgana PRIVATE mg_cli)
add_dependencies(morgana morgana_preload)

morgana_embed(mg_cli completion_scripts.inc completion/bash completion/zsh completion/fish)
