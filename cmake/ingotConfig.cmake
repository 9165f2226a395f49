# For projects that use Ingot. Configure with -Dingot_DIR="$(ingot --cmake-dir)", and then:
#
#   find_package(ingot REQUIRED)
#   ingot_add_model(NAME model.onnx [STATIC] [OPTIONS flag...] [DEPENDS file...])
#   target_link_libraries(app PRIVATE NAME ingot::cpp)
#
# NAME is the prefix of the C functions too. The model is compiled during the build, and again when it changes.
# On Windows the DLL is copied beside each program that links to it. For iOS the library is always static.
# `ingot::cpp` gives <ingot/ingot.hpp>.
if(TARGET ingot::cpp)
    return()
endif()

get_filename_component(_ingot_package "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
add_executable(ingot::compiler IMPORTED GLOBAL)
if(CMAKE_HOST_WIN32)
    set_target_properties(ingot::compiler PROPERTIES IMPORTED_LOCATION "${_ingot_package}/bin/ingot.exe")
else()
    set_target_properties(ingot::compiler PROPERTIES IMPORTED_LOCATION "${_ingot_package}/bin/ingot")
endif()
add_library(ingot::cpp INTERFACE IMPORTED GLOBAL)
target_include_directories(ingot::cpp INTERFACE "${_ingot_package}/include")
target_compile_features(ingot::cpp INTERFACE cxx_std_17)
target_link_libraries(ingot::cpp INTERFACE ${CMAKE_DL_LIBS})
unset(_ingot_package)

include("${CMAKE_CURRENT_LIST_DIR}/ingotTarget.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ingotPlacement.cmake")

function(ingot_add_model name model)
    cmake_parse_arguments(PARSE_ARGV 2 given "STATIC" "" "OPTIONS;DEPENDS")
    if(given_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "ingot_add_model does not know ${given_UNPARSED_ARGUMENTS}; put flags after OPTIONS")
    endif()
    get_filename_component(model "${model}" ABSOLUTE)
    file(GLOB external_data "${model}.data" "${model}_data")

    _ingot_target(target known)
    if(NOT known)
        message(FATAL_ERROR "Ingot cannot compile ${name} for ${target}. `ingot compile --help` lists the targets.")
    endif()
    set(extension_SHARED so)
    set(extension_STATIC a)
    if(WIN32)
        set(extension_SHARED dll)
        set(extension_STATIC lib)
    elseif(APPLE)
        set(extension_SHARED dylib)
    endif()
    set(kind SHARED)
    if(given_STATIC OR target MATCHES "^ios")
        set(kind STATIC)
    endif()
    set(prefix "")
    if(target MATCHES "^android")
        set(prefix lib)  # or the APK's installer skips it
    endif()

    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}-model")
    set(library "${folder}/${prefix}${name}.${extension_${kind}}")
    set(outputs "${library}" "${folder}/${name}.h")
    file(MAKE_DIRECTORY "${folder}")
    add_library(${name} ${kind} IMPORTED GLOBAL)
    set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${library}" INTERFACE_INCLUDE_DIRECTORIES "${folder}")
    set(placing "")
    if(WIN32 AND NOT given_STATIC)
        _ingot_placing_command(${name} "${library}" placing)
        list(APPEND outputs "${folder}/${name}.lib")
        set_target_properties(${name} PROPERTIES IMPORTED_IMPLIB "${folder}/${name}.lib")
    elseif(target MATCHES "^linux" AND given_STATIC)
        target_link_libraries(${name} INTERFACE pthread ${CMAKE_DL_LIBS})
    elseif(target MATCHES "^android" AND given_STATIC)
        target_link_libraries(${name} INTERFACE dl)
    endif()

    # The folder is this function's own, and holds a file of another kind once STATIC has changed.
    add_custom_command(OUTPUT ${outputs}
        COMMAND ingot::compiler compile "${model}" -o "${library}" --name ${name} --target ${target} --force
            ${given_OPTIONS}
        DEPENDS "${model}" ${external_data} ${given_DEPENDS} "$<TARGET_FILE:ingot::compiler>"
        COMMENT "Compiling the model ${name}"
        VERBATIM)
    add_custom_target(${name}_compile ${placing} DEPENDS ${outputs} VERBATIM)
    add_dependencies(${name} ${name}_compile)
endfunction()
