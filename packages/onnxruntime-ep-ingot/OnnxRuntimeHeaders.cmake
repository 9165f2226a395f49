# Sets ONNXRUNTIME_INCLUDE_DIR to a folder with the two headers of the C API, which no wheel has. Unless it is given, they
# are fetched into the build tree, from the sources of Dependencies.cmake. The API only ever grows, and the plugin uses
# version 24 of it whichever headers it is built with.
set(ONNXRUNTIME_INCLUDE_DIR "" CACHE PATH "The folder of onnxruntime_c_api.h and onnxruntime_ep_c_api.h, of 1.24 or later")
set(onnxruntime_headers onnxruntime_c_api.h onnxruntime_ep_c_api.h)

# Each of these two sets `folder` to one below `scratch` that may hold the headers.
function(ingot_fetch_onnxruntime_debian)
    set(folder ${scratch}/usr/include/onnxruntime PARENT_SCOPE)
    if(EXISTS /etc/debian_version)  # no stable release has the API of plugins yet
        execute_process(COMMAND ${root}/scripts/debian-unpack.sh ${scratch} "unstable experimental" libonnxruntime-dev)
    endif()
endfunction()

function(ingot_fetch_onnxruntime_upstream)
    set(folder ${scratch} PARENT_SCOPE)
    foreach(header ${onnxruntime_headers})
        file(DOWNLOAD
            https://raw.githubusercontent.com/microsoft/onnxruntime/v1.24.2/include/onnxruntime/core/session/${header}
            ${scratch}/${header} TLS_VERIFY ON INACTIVITY_TIMEOUT 60 STATUS status)
        if(NOT status MATCHES "^0;")
            file(REMOVE ${scratch}/${header})
        endif()
    endforeach()
endfunction()

function(ingot_has_onnxruntime_headers folder result)
    set(version 0)
    if(EXISTS ${folder}/onnxruntime_c_api.h AND EXISTS ${folder}/onnxruntime_ep_c_api.h)
        file(STRINGS ${folder}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION ")
        string(REGEX MATCH "[0-9]+" version "${line}")
    endif()
    set(${result} FALSE PARENT_SCOPE)
    if(version GREATER_EQUAL 24)
        set(${result} TRUE PARENT_SCOPE)
    endif()
endfunction()

function(ingot_fetch_onnxruntime_headers destination)
    set(scratch ${destination}-package)
    ingot_has_onnxruntime_headers(${destination} found)
    foreach(source ${INGOT_DEPENDENCY_SOURCES})
        if(NOT found AND COMMAND ingot_fetch_onnxruntime_${source})
            message(STATUS "Fetching the headers of ONNX Runtime: ${source}")
            cmake_language(CALL ingot_fetch_onnxruntime_${source})
            ingot_has_onnxruntime_headers(${folder} found)
            if(found)
                file(GLOB headers ${folder}/onnxruntime_*c_api.h)
                file(COPY ${headers} DESTINATION ${destination})
            endif()
            file(REMOVE_RECURSE ${scratch})
        endif()
    endforeach()
endfunction()

if(NOT ONNXRUNTIME_INCLUDE_DIR)
    set(ONNXRUNTIME_INCLUDE_DIR ${PROJECT_BINARY_DIR}/dependencies/onnxruntime)
    ingot_fetch_onnxruntime_headers(${ONNXRUNTIME_INCLUDE_DIR})
endif()
ingot_has_onnxruntime_headers(${ONNXRUNTIME_INCLUDE_DIR} found)
if(NOT found)
    message(FATAL_ERROR "Cannot find or fetch the headers of ONNX Runtime 1.24 or later. Set ONNXRUNTIME_INCLUDE_DIR.")
endif()
