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
