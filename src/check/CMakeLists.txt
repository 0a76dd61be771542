morgana_module(check USES base isa wave link)

# Loops over the lanes of a wave must be vectorised.
target_compile_options(mg_check PRIVATE -O3)
