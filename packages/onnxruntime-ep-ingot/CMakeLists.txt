# The ONNX Runtime plugin. It holds none of the compiler, which it runs as a child process.
cmake_minimum_required(VERSION 3.22)
project(onnxruntime_ep_ingot LANGUAGES CXX)
get_filename_component(root ../.. ABSOLUTE)
if(APPLE)
    message(FATAL_ERROR "The ONNX Runtime plugin is for Linux and Windows. On macOS, use ingot-compiler by itself.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_package(Threads REQUIRED)
include(${root}/cmake/Dependencies.cmake)
# No wheel has these headers, and no stable release of Debian. The API only grows, so any from 1.24 on will do.
ingot_require(onnxruntime_ep_c_api.h libonnxruntime-dev microsoft/onnxruntime
    releases/download/v1.24.2/onnxruntime-linux-x64-1.24.2.tgz
    43725474ba5663642e17684717946693850e2005efbd724ac72da278fead25e6 "unstable experimental")

file(GLOB sources CONFIGURE_DEPENDS ${root}/tools/provider/*.cpp)
set(shared_with_compiler
    ir/expr/types.cpp onnx/file/node_order.cpp host/library_file.cpp support/basics.cpp support/files.cpp support/sha256.cpp
    support/system_posix.cpp support/system_windows.cpp support/cache.cpp support/text.cpp machine/target.cpp
    machine/gpu_options.cpp)
list(TRANSFORM shared_with_compiler PREPEND ${root}/src/)

add_library(onnxruntime_ep_ingot MODULE ${sources} ${shared_with_compiler})
target_include_directories(onnxruntime_ep_ingot PRIVATE ${root}/src ${root})
target_link_libraries(onnxruntime_ep_ingot PRIVATE ingot_dependencies Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(onnxruntime_ep_ingot PRIVATE -Wall -Wextra $<$<CONFIG:Dev>:-Werror>
    -Wno-missing-field-initializers $<IF:$<CXX_COMPILER_ID:GNU>,-Wno-restrict,-Wno-potentially-evaluated-expression>
    -ffunction-sections)

# Most of the time goes into the standard headers, so the files are compiled as one, but for those that bring macros.
set_target_properties(onnxruntime_ep_ingot PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(${root}/src/support/basics.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS -O2)  # it hashes every weight

# The host may have another C++ library, so this one is linked in and kept out of sight.
if(WIN32)
    set_source_files_properties(${root}/src/support/system_windows.cpp ${root}/tools/provider/own_path.cpp
        PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    set_target_properties(onnxruntime_ep_ingot PROPERTIES PREFIX "")
    target_compile_options(onnxruntime_ep_ingot PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wa,-mbig-obj>)
    target_link_options(onnxruntime_ep_ingot PRIVATE $<$<CXX_COMPILER_ID:GNU>:-static>)
else()
    target_link_options(onnxruntime_ep_ingot PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/exports.map
        LINKER:-z,defs $<$<CXX_COMPILER_ID:GNU>:-static-libstdc++ -static-libgcc>)
endif()
target_link_options(onnxruntime_ep_ingot PRIVATE LINKER:--gc-sections)

set(package onnxruntime_ep_ingot)
install(TARGETS onnxruntime_ep_ingot DESTINATION ${package})
if(SKBUILD)  # pyproject.toml cannot name files outside its own folder
    install(FILES ${root}/LICENSE ${root}/THIRD-PARTY-NOTICES.txt DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()

set(INGOT_SITE "" CACHE PATH "A folder for PYTHONPATH, in which to lay out the package as it would be installed")
if(INGOT_SITE)
    set_target_properties(onnxruntime_ep_ingot PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${INGOT_SITE}/${package}>)
    file(MAKE_DIRECTORY ${INGOT_SITE}/${package})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${package}/__init__.py ${INGOT_SITE}/${package}/__init__.py SYMBOLIC)
endif()
