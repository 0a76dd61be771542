morgana_module(nic USES driver)

# Rows of the command tables leave out what does not apply.
target_compile_options(mg_nic PRIVATE -Wno-missing-field-initializers)
