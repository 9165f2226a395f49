#   cmake -S examples/cpp -B out -Dingot_DIR="$(ingot --cmake-dir)" && cmake --build out
#   out/classify examples/digits/seven.pgm
cmake_minimum_required(VERSION 3.22)
project(classify LANGUAGES CXX)

find_package(ingot REQUIRED)
if(digits_DIR)
    # A library that `ingot compile` has made already, through the package that came with it.
    find_package(digits REQUIRED)
    set(model digits::digits)
else()
    ingot_add_model(digits ../digits/digits.onnx)
    set(model digits)
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE ${model} ingot::cpp)
