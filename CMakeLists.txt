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
include(cmake/WebP.cmake)
include(cmake/Embed.cmake)

if(CMAKE_BUILD_TYPE STREQUAL Dev)
    add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-unknown-pragmas
        $<IF:$<CXX_COMPILER_ID:GNU>,-Wno-restrict,-Wno-potentially-evaluated-expression>)
endif()
# Folding must give the bits that generated code gives: signed overflow wraps, and nothing is contracted.
add_compile_options(-fwrapv -ffp-contract=off)

include(cmake/Folders.cmake)
include(cmake/FileLists.cmake)
include(cmake/Unicode.cmake)
ingot_embed(embedded_source)
target_sources(src_support PRIVATE ${embedded_source})
target_sources(src_chat PRIVATE kernels/chat/render.cpp)  # the compiler tries each template out
target_link_libraries(src_support PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(src_host PRIVATE ingot_webp)
# These bring macros, or names of the runtime's, that their neighbours must not see.
set_source_files_properties(src/support/basics.cpp src/support/system_windows.cpp src/host/stb_image.cpp
    src/host/library_survey.cpp src/machine/usable_cores.cpp tools/cli/main.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

add_executable(ingot tools/cli/main.cpp)
target_link_libraries(ingot PRIVATE tools_cli)
if(WIN32)
    target_link_options(ingot PRIVATE LINKER:--stack,8388608)  # what the other systems give
endif()
if(CMAKE_BUILD_TYPE STREQUAL Release)
    include(cmake/QuickRelease.cmake)
endif()

find_package(GTest QUIET)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*_test.cpp)
if(GTest_FOUND AND test_sources)
    add_executable(ingot_tests EXCLUDE_FROM_ALL ${test_sources})
    set_target_properties(ingot_tests PROPERTIES UNITY_BUILD ON)
    target_link_libraries(ingot_tests PRIVATE src_driver GTest::gtest_main)
endif()

if(CMAKE_BUILD_TYPE STREQUAL Dev)
    add_executable(render_templates tests/src/chat/render_templates.cpp)
    target_link_libraries(render_templates PRIVATE src_chat)
    add_executable(tokenizer_probe tests/src/tokenizer/probe.cpp)
    target_link_libraries(tokenizer_probe PRIVATE src_tokenizer)
endif()

include(cmake/Package.cmake)
if(CMAKE_BUILD_TYPE STREQUAL Sanitized)
    include(cmake/Fuzzers.cmake)
endif()
