morgana_module(driver USES gpu node quirks)

# Rows of the ioctl tables leave out what does not apply.
target_compile_options(mg_driver PRIVATE -Wno-missing-field-initializers)
