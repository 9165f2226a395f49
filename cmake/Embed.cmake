# Makes a source file that holds what goes into libraries and their packages, as text. See src/support/embedded.h.
if(CMAKE_SCRIPT_MODE_FILE)
    set(rows "")
    file(READ ${LIST} files)
    string(STRIP "${files}" files)
    foreach(file ${files})
        file(READ ${file} text)
        string(APPEND rows "{\"${file}\", R\"ingot(${text})ingot\"sv},\n")
    endforeach()
    file(WRITE ${OUTPUT} "#include \"support/embedded.h\"
using namespace std::literals;  // counting the letters at compile time would exceed Clang's limit of steps
std::span<const ingot::EmbeddedFile> ingot::embedded_files() {
static constexpr EmbeddedFile kFiles[] = {\n${rows}};
return kFiles;
}\n")
    return()
endif()

function(ingot_embed result)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
        contract/*.h kernels/*.h kernels/*.cpp runtime/*.h runtime/*.cpp runtime/web/*
        tools/vision/library/* include/*.h cmake/ingotTarget.cmake)
    set(output ${PROJECT_BINARY_DIR}/embedded.cpp)
    set(list ${PROJECT_BINARY_DIR}/embedded.txt)  # too long for a command on Windows
    file(CONFIGURE OUTPUT ${list} CONTENT "${files}")
    add_custom_command(OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -DLIST=${list} -DOUTPUT=${output} -P cmake/Embed.cmake
        DEPENDS ${files} ${list} cmake/Embed.cmake
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
        VERBATIM)
    set(${result} ${output} PARENT_SCOPE)
endfunction()
