morgana_module(check USES base isa wave link)
file(GLOB race_sources CONFIGURE_DEPENDS race/*.c)
target_sources(mg_check PRIVATE ${race_sources})

# Loops over the lanes of a wave must be vectorised.
target_compile_options(mg_check PRIVATE -O3)
