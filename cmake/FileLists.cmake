# Operators, methods and commands need no entry in a list: each of their files defines a function that is named for it.
# Adds to `target` a file that declares `TYPE NAME_SUFFIX()` for each file under `folders`, and then has `definition`, in
# which @rows@ stands for `row` with each NAME.
function(ingot_list_files target)
    cmake_parse_arguments(PARSE_ARGV 1 list "" "HEADER;NAMESPACE;TYPE;SUFFIX;ROW;DEFINITION" FILES)
    file(GLOB files CONFIGURE_DEPENDS ${list_FILES})
    list(TRANSFORM files REPLACE "^.*/([^/]*)\\.cpp$" "\\1")
    list(SORT files)
    foreach(name ${files})
        string(APPEND declarations "${list_TYPE} ${name}_${list_SUFFIX}();\n")
        string(REPLACE NAME ${name} row "${list_ROW}")
        string(APPEND rows "${row}\n")
    endforeach()
    string(MAKE_C_IDENTIFIER ${list_NAMESPACE} stem)
    file(CONFIGURE OUTPUT ${stem}.cpp CONTENT
        "#include \"${list_HEADER}\"\nnamespace ${list_NAMESPACE} {\n${declarations}${list_DEFINITION}\n}\n" @ONLY)
    target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/${stem}.cpp)
endfunction()

ingot_list_files(src_onnx FILES src/onnx/operators/*/*.cpp HEADER onnx/import/operator_table.h NAMESPACE ingot::onnx
    TYPE Operators SUFFIX operators ROW [[{"NAME", NAME_operators},]]
    DEFINITION "std::vector<Family> operator_families() { return {\n@rows@}; }")
ingot_list_files(tools_cli FILES tools/cli/commands/*.cpp HEADER tools/cli/command.h NAMESPACE ingot::cli
    TYPE Command SUFFIX command ROW "NAME_command(),"
    DEFINITION "std::vector<Command> all_commands() { return {\n@rows@}; }")
foreach(backend cpu gpu)
    ingot_list_files(src_backends FILES src/backends/${backend}/*/*.cpp HEADER backends/backends.h
        NAMESPACE ingot::${backend} TYPE Methods SUFFIX methods ROW "NAME_methods(),"
        DEFINITION "Methods all_methods() { return joined({\n@rows@}); }")
endforeach()
