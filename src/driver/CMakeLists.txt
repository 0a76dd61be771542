if(NOT TARGET mg_gpu)
    morgana_room(driver USES node)
    set_property(TARGET mg_driver PROPERTY SOURCES identity.c sysfs.c topology.c tree.c)
    return()
endif()
morgana_room(driver USES gpu node)

# Rows of the ioctl tables leave out what does not apply.
target_compile_options(mg_driver PRIVATE -Wno-missing-field-initializers)
