# cmake -S . -B build -Ddetector_DIR=FOLDER, where FOLDER holds what `ingot compile -o detector.dll` made.
cmake_minimum_required(VERSION 3.21)
project(detect LANGUAGES CXX)

find_package(detector CONFIG REQUIRED)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

add_executable(detect detect.cpp)
target_compile_features(detect PRIVATE cxx_std_17)
target_include_directories(detect SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(detect PRIVATE detector::detector)

if(MINGW)
    target_link_options(detect PRIVATE -static) # so that the program needs none of MinGW's DLLs
endif()
if(WIN32)
    add_custom_command(TARGET detect POST_BUILD
        COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:detector::detector> $<TARGET_FILE_DIR:detect>)
endif()
