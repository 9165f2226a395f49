# Gives src/text the tables of the Unicode Character Database that it reads, without their comments and names. They come
# from the same places as the libraries do.
function(ingot_read_unicode file sha256 result)
    foreach(source ${INGOT_DEPENDENCY_SOURCES})
        set(home ${ingot_downloads}/${source}/unicode-data)
        set(path ${home}/usr/share/unicode/${file})
        if(source STREQUAL bundled)
            cmake_path(GET file FILENAME name)
            set(path ${ingot_bundled}/unicode/${name})
        elseif(source STREQUAL installed)
            file(GLOB path /usr/share/unicode/${file} /usr/share/unicode/ucd/${file})
        elseif(source STREQUAL debian AND NOT EXISTS ${path} AND EXISTS /etc/debian_version)
            message(STATUS "Fetching Debian's unicode-data")
            execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/debian-unpack.sh ${home} "" unicode-data)
        elseif(source STREQUAL upstream)
            ingot_download(https://www.unicode.org/Public/15.0.0/ucd/${file} ${sha256} path)
        endif()
        if(EXISTS "${path}")
            ingot_bundle(unicode ${path})
            file(READ ${path} text)
            string(REGEX REPLACE " *#[^\n]*" "" text "${text}")
            set(${result} "${text}" PARENT_SCOPE)
            return()
        endif()
    endforeach()
    message(FATAL_ERROR "Cannot find Unicode's ${file}, or fetch it intact. Install unicode-data.")
endfunction()

ingot_read_unicode(extracted/DerivedGeneralCategory.txt
    fe29a45c0882500e591140aaa5c4f5067e6a5d746806148af34400c48b9c06f9 categories)
ingot_read_unicode(Scripts.txt cca85d830f46aece2e7c1459ef1249993dca8f2e46d51e869255be140d7ea4b0 scripts)
ingot_read_unicode(CaseFolding.txt cdd49e55eae3bbf1f0a3f6580c974a0263cb86a6a08daa10fbf705b4808a56f7 foldings)
ingot_read_unicode(UnicodeData.txt 806e9aed65037197f1ec85e12be6e8cd870fc5608b4de0fffd990f689f376a73 letters)
ingot_read_unicode(DerivedAge.txt 7570877e0fa197c45338f7c41a02636da4e14c8dba6a3611a01cd30bf329d5ca ages)
ingot_read_unicode(CompositionExclusions.txt
    3b019c0a33c3140cbc920c078f4f9af2680ba4f71869c8d4de5190667c70b6a3 exclusions)
ingot_read_unicode(auxiliary/GraphemeBreakProperty.txt
    5a0f8748575432f8ff95e1dd5bfaa27bda1a844809e17d6939ee912bba6568a1 graphemes)
ingot_read_unicode(emoji/emoji-data.txt 29071dba22c72c27783a73016afb8ffaeb025866740791f9c2d0b55cc45a3470 emoji)
# A line keeps its code point, its upper case and its lower case, and goes if it has neither.
string(REGEX REPLACE "([0-9A-F]+);[^\n]*;([0-9A-F]*);([0-9A-F]*);[0-9A-F]*\n" "\\1;\\2;\\3\n" cases "${letters}")
string(REGEX REPLACE "[0-9A-F]+;;\n" "" cases "${cases}")
# Likewise with its combining class and its decomposition.
string(REGEX REPLACE "([0-9A-F]+);[^;]*;[^;]*;([0-9]+);[^;]*;([^;]*);[^\n]*\n" "\\1;\\2;\\3\n" forms "${letters}")
string(REGEX REPLACE "[0-9A-F]+;0;\n" "" forms "${forms}")
string(REGEX REPLACE "<[a-zA-Z]+>" "<>" forms "${forms}")

set(ingot_unicode_source ${PROJECT_BINARY_DIR}/unicode_tables.cpp)
file(CONFIGURE OUTPUT ${ingot_unicode_source} @ONLY CONTENT [[#include "text/unicode_tables.h"
namespace ingot::unicode {
const char* const kCategoryTable = R"(@categories@)";
const char* const kScriptTable = R"(@scripts@)";
const char* const kFoldingTable = R"(@foldings@)";
const char* const kCaseTable = R"(@cases@)";
const char* const kAgeTable = R"(@ages@)";
const char* const kGraphemeTable = R"(@graphemes@@emoji@)";
const char* const kNormalizationTable = R"(@forms@)";
const char* const kExclusionTable = R"(@exclusions@)";
}
]])
target_sources(src_text PRIVATE ${ingot_unicode_source})
