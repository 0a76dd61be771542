# What an installation holds, and the .deb. The places under the prefix are fixed, because the command finds
# the rest from its own (src/launch/installation.c).

# pip unpacks a wheel's data into the prefix of the environment.
if(SKBUILD)
    set(prefix ${SKBUILD_DATA_DIR}/)
endif()
set(share ${prefix}share)

install(TARGETS morgana RUNTIME DESTINATION ${prefix}bin)
install(TARGETS morgana_preload LIBRARY DESTINATION ${prefix}lib/morgana)

install(DIRECTORY examples DESTINATION ${share}/morgana USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/morgana)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/share/morgana/examples SYMBOLIC)

set(pages ${PROJECT_BINARY_DIR}/share/man/man1)
add_custom_command(
    OUTPUT ${pages}/morgana.1
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${pages}
    COMMAND morgana manual ${pages}
    DEPENDS morgana
    COMMENT "Writing the man pages"
    VERBATIM)
add_custom_target(manual ALL DEPENDS ${pages}/morgana.1)
install(DIRECTORY ${pages} DESTINATION ${share}/man)

install(FILES src/cli/completion/bash DESTINATION ${share}/bash-completion/completions RENAME morgana)
install(FILES src/cli/completion/zsh DESTINATION ${share}/zsh/site-functions RENAME _morgana)
install(FILES src/cli/completion/fish DESTINATION ${share}/fish/vendor_completions.d RENAME morgana.fish)

install(DIRECTORY docs/ DESTINATION ${share}/doc/morgana)
install(FILES LICENSE DESTINATION ${share}/doc/morgana RENAME copyright)
foreach(library jansson zstd)
    install(FILES /usr/share/doc/lib${library}-dev/copyright DESTINATION ${share}/doc/morgana
            RENAME copyright.${library} OPTIONAL)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The morgana authors")
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/DebianLayout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "bubblewrap, mmdebstrap, gpg, debian-archive-keyring, gcc | clang")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "podman | docker.io")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "morgana runs unmodified ROCm programs, from one kernel to a job of many ranks,\non a machine with no GPU.")
include(CPack)
