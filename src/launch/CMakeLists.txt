morgana_room(launch USES base sdk)
target_compile_definitions(mg_launch PUBLIC MG_VERSION="${PROJECT_VERSION}")
