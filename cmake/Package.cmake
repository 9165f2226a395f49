# The Python package around the executable. The build tree's "site" folder is laid out like an installed wheel, with
# links to the sources, so it can go on PYTHONPATH.
set(site ${PROJECT_BINARY_DIR}/site)
set_target_properties(ingot PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<1:${site}/ingot/bin>)
install(TARGETS ingot DESTINATION ingot/bin)

function(ingot_package_files destination)
    file(GLOB files CONFIGURE_DEPENDS ${ARGN})
    install(FILES ${files} DESTINATION ${destination})
    file(MAKE_DIRECTORY ${site}/${destination})
    foreach(file ${files})
        get_filename_component(name ${file} NAME)
        file(CREATE_LINK ${file} ${site}/${destination}/${name} SYMBOLIC COPY_ON_ERROR)
    endforeach()
endfunction()

ingot_package_files(. python/_ingot_command.py)
ingot_package_files(ingot python/ingot/*.py python/ingot/py.typed)
ingot_package_files(ingot/include/ingot include/ingot/*)
ingot_package_files(ingot/cmake cmake/ingot*.cmake)

set(INGOT_ZIGLANG "" CACHE PATH "The folder of the ziglang package, for running Ingot from the build tree")
if(INGOT_ZIGLANG)
    file(CREATE_LINK ${INGOT_ZIGLANG} ${site}/ziglang SYMBOLIC)
endif()
