morgana_module(profile USES base json)

file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/profiles/*.json)
morgana_embed(mg_profile built_in.inc ${profiles})

# A profile that names its target also gets a row in targets.inc.
set(target_rows "")
foreach(path ${profiles})
    cmake_path(GET path STEM name)
    file(READ ${path} text)
    string(JSON target ERROR_VARIABLE has_none GET ${text} target)
    if(NOT has_none)
        string(APPEND target_rows "{\"${target}\", \"${name}\"},\n")
    endif()
endforeach()
file(CONFIGURE OUTPUT targets.inc CONTENT "@target_rows@" @ONLY)
