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
# The build type Dev is for working on Ingot: quick to compile, and warnings are errors.
set(CMAKE_CXX_FLAGS_DEV -O1)
# The build type Sanitized needs Clang. It has AddressSanitizer, UndefinedBehaviorSanitizer and the fuzzers.
set(CMAKE_CXX_FLAGS_SANITIZED
    "-O1 -w -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function \
    -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS")
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_package(Threads REQUIRED)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/FileLists.cmake)

# Folding must give the bits that generated code gives: signed overflow wraps, and nothing is contracted.
add_compile_options(-Wall -Wextra $<$<CONFIG:Dev>:-Werror> -Wno-missing-field-initializers
    $<IF:$<CXX_COMPILER_ID:GNU>,-Wno-restrict,-Wno-potentially-evaluated-expression> -fwrapv -ffp-contract=off)

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER compiler_sources EXCLUDE REGEX "/src/(cli|provider)/")
ingot_embed(embedded_source)
ingot_list_operator_families(families_source)
add_library(ingot_compiler STATIC ${compiler_sources} ${embedded_source} ${families_source})
target_include_directories(ingot_compiler PUBLIC src .)
target_link_libraries(ingot_compiler PUBLIC ingot_dependencies Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
ingot_list_commands(commands_source)
add_executable(ingot ${cli_sources} ${commands_source})
target_link_libraries(ingot PRIVATE ingot_compiler)
if(WIN32)
    target_link_options(ingot PRIVATE LINKER:--stack,8388608)  # what the other systems give
endif()

find_package(GTest QUIET)
file(GLOB test_sources CONFIGURE_DEPENDS tests/cpp/*_test.cpp)
if(GTest_FOUND AND test_sources)
    add_executable(ingot_tests EXCLUDE_FROM_ALL ${test_sources})
    target_link_libraries(ingot_tests PRIVATE ingot_compiler GTest::gtest_main)
endif()

include(cmake/Package.cmake)
if(CMAKE_BUILD_TYPE STREQUAL Sanitized)
    include(cmake/Fuzzers.cmake)
endif()
