morgana_room(check USES base isa wave)

# Loops over the lanes of a wave must be vectorised.
target_compile_options(mg_check PRIVATE -O3)
