# The header-only libraries that Ingot uses, as the target `ingot_dependencies`. Each comes from the first place that has
# it: the sdist, the installed package, Debian's package unpacked into the build tree (which needs no privileges), or
# upstream.
set(INGOT_DEPENDENCY_SOURCES "bundled;installed;debian;upstream" CACHE STRING "Where to look for the libraries, in order")
set(ingot_downloads ${PROJECT_BINARY_DIR}/dependencies)
get_filename_component(ingot_bundled ${CMAKE_CURRENT_LIST_DIR}/../third_party ABSOLUTE)

# While an sdist is made, puts files and folders where pyproject.toml takes its third_party/`folder` from.
function(ingot_bundle folder)
    if(SKBUILD_STATE STREQUAL "sdist")
        file(COPY ${ARGN} DESTINATION ${ingot_downloads}/bundled/${folder})
    endif()
endfunction()

# Sets `result` to a file that has the hash, or else says why there is none and clears it.
function(ingot_download url sha256 result)
    get_filename_component(name ${url} NAME)
    string(SUBSTRING ${sha256} 0 8 prefix)
    set(file ${ingot_downloads}/files/${prefix}/${name})
    set(${result} ${file} PARENT_SCOPE)
    if(EXISTS ${file})
        return()
    endif()
    message(STATUS "Fetching ${url}")
    file(DOWNLOAD ${url} ${file}.part TLS_VERIFY ON INACTIVITY_TIMEOUT 60 STATUS status)
    list(POP_FRONT status failed)
    if(NOT failed)
        file(SHA256 ${file}.part actual)
        if(actual STREQUAL sha256)
            file(RENAME ${file}.part ${file})
            return()
        endif()
        set(status "its SHA-256 is ${actual}, not ${sha256}")
    endif()
    message(WARNING "Cannot fetch ${url}: ${status}. Ingot's sdist builds without it.")
    set(${result} "" PARENT_SCOPE)
endfunction()

# Unpacks only what matches the pattern. The rest has links and long paths, at which Windows may balk.
function(ingot_unpack url sha256 folder pattern)
    ingot_download(${url} ${sha256} archive)
    if(archive AND NOT EXISTS ${folder})
        file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder} PATTERNS ${pattern})
    endif()
endfunction()

# Each of these four sets `found` to the header's path, if it can.
macro(ingot_find_bundled)
    file(GLOB found ${ingot_bundled}/include/${header})
endmacro()

function(ingot_find_installed)
    find_file(path ${header} PATHS /usr/local/include /usr/include PATH_SUFFIXES ${stem} NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    set(found ${path} PARENT_SCOPE)
endfunction()

macro(ingot_find_debian)
    if(NOT EXISTS ${home} AND EXISTS /etc/debian_version)
        message(STATUS "Fetching Debian's ${package}")
        execute_process(COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../scripts/debian-unpack.sh ${home} "${suites}" ${package})
    endif()
    file(GLOB found ${home}/usr/include/${header} ${home}/usr/include/${stem}/${header})
endmacro()

macro(ingot_find_upstream)
    ingot_unpack(https://github.com/${repository}/${archive} ${sha256} ${home} "*/${stem}*.h*")
    file(GLOB found ${home}/*/${header} ${home}/*/include/${header} ${home}/*/source/${header})
endmacro()

# A last argument names the suites of Debian to look in, if the system's own will not do.
function(ingot_require header package repository archive sha256)
    set(suites "${ARGN}")
    string(REGEX MATCH "^[A-Za-z0-9]+" stem ${header})
    foreach(source ${INGOT_DEPENDENCY_SOURCES})
        set(home ${ingot_downloads}/${source}/${package})
        cmake_language(CALL ingot_find_${source})
        if(found)
            string(REGEX REPLACE "/${header}$" "" folder ${found})
            if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
                # Only this library's part is copied, so that a cross compiler never sees the host's C library.
                # Debian installs some of these folders as links, which would lead nowhere in the copy.
                file(REAL_PATH ${found} found)
                string(REGEX REPLACE "/${header}$" "" folder ${found})
                file(GLOB parts ${folder}/${stem} ${folder}/${stem}[_.]*)
                file(COPY ${parts} DESTINATION ${ingot_downloads}/include)
                ingot_bundle(include ${parts})
                target_include_directories(ingot_dependencies SYSTEM INTERFACE ${ingot_downloads}/include)
            endif()
            return()
        endif()
        file(REMOVE_RECURSE ${home})
    endforeach()
    message(FATAL_ERROR "Cannot find <${header}>, or fetch it intact. Install ${repository} (${package} in Debian).")
endfunction()

add_library(ingot_dependencies INTERFACE)
ingot_require(CLI/CLI.hpp libcli11-dev CLIUtils/CLI11 archive/v2.1.2.tar.gz
    26291377e892ba0e5b4972cdfd4a2ab3bf53af8dac1f4ea8fe0d1376b625c8cb)
ingot_require(fmt/core.h libfmt-dev fmtlib/fmt archive/9.1.0.tar.gz
    5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2)
ingot_require(nlohmann/json.hpp nlohmann-json3-dev nlohmann/json archive/v3.11.2.tar.gz
    d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273)
ingot_require(protozero/pbf_reader.hpp libprotozero-dev mapbox/protozero archive/v1.7.1.tar.gz
    27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99)
ingot_require(stb_image.h libstb-dev nothings/stb archive/8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55.tar.gz
    c47cf5abe21e1d620afccd159c23fe71dfa86eb270015a7646a4f79e9bfd5503)
ingot_require(utf8/unchecked.h libutfcpp-dev nemtrif/utfcpp archive/v3.2.3.tar.gz
    3ba9b0dbbff08767bdffe8f03b10e596ca351228862722e4c9d4d126d2865250)
ingot_require(xxhash.h libxxhash-dev Cyan4973/xxHash archive/v0.8.1.tar.gz
    3bb6b7d6f30c591dd65aaaff1c8b7a5b94d81687998ca9400082c739a690436c)
