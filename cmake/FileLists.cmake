# Makes the list of the files in src/onnx/operators. See src/onnx/operator_table.h.
function(ingot_list_operator_families result)
    file(GLOB files CONFIGURE_DEPENDS src/onnx/operators/*.cpp)
    foreach(file ${files})
        get_filename_component(name ${file} NAME_WE)
        string(APPEND declarations "Operators ${name}_operators();\n")
        string(APPEND rows "{\"${name}\", ${name}_operators},\n")
    endforeach()
    file(CONFIGURE OUTPUT operator_families.cpp CONTENT "#include \"onnx/operator_table.h\"
namespace ingot::onnx {\n${declarations}std::vector<Family> operator_families() { return {\n${rows}}; }\n}\n")
    set(${result} ${PROJECT_BINARY_DIR}/operator_families.cpp PARENT_SCOPE)
endfunction()

# Makes the list of the files in src/cli/commands. See src/cli/command.h.
function(ingot_list_commands result)
    file(GLOB files CONFIGURE_DEPENDS src/cli/commands/*.cpp)
    foreach(file ${files})
        get_filename_component(name ${file} NAME_WE)
        string(APPEND declarations "Command ${name}_command();\n")
        string(APPEND rows "${name}_command(),\n")
    endforeach()
    file(CONFIGURE OUTPUT commands.cpp CONTENT "#include \"cli/command.h\"
namespace ingot::cli {\n${declarations}std::vector<Command> all_commands() { return {\n${rows}}; }\n}\n")
    set(${result} ${PROJECT_BINARY_DIR}/commands.cpp PARENT_SCOPE)
endfunction()
