cmake_minimum_required(VERSION 3.22)
project(ingot LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Threads REQUIRED)
include(cmake/Embed.cmake)
include(cmake/OperatorFamilies.cmake)

# Folding must give the bits that generated code gives: signed overflow wraps, and nothing is contracted.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-restrict -fwrapv -ffp-contract=off)

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER compiler_sources EXCLUDE REGEX "/src/(cli|provider)/")
ingot_embed(embedded_source)
ingot_list_operator_families(families_source)
add_library(ingot_compiler STATIC ${compiler_sources} ${embedded_source} ${families_source})
target_include_directories(ingot_compiler PUBLIC src .)
target_link_libraries(ingot_compiler PUBLIC Threads::Threads)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(ingot ${cli_sources})
target_link_libraries(ingot PRIVATE ingot_compiler ${CMAKE_DL_LIBS})

# The build tree's "site" folder is laid out like an installed wheel, so it can go on PYTHONPATH.
set(site ${CMAKE_BINARY_DIR}/site)
set_target_properties(ingot PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${site}/ingot/bin)
file(MAKE_DIRECTORY ${site}/ingot)
file(GLOB python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/python python/ingot/*.py)
foreach(file ${python_files})
    file(CREATE_LINK ${CMAKE_SOURCE_DIR}/python/${file} ${site}/${file} SYMBOLIC)
endforeach()
set(INGOT_ZIGLANG "" CACHE PATH "The folder of the ziglang package, for running Ingot from the build tree")
if(INGOT_ZIGLANG)
    file(CREATE_LINK ${INGOT_ZIGLANG} ${site}/ziglang SYMBOLIC)
endif()
