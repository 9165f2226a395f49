# Shortens the build that `pip install .` makes, for which a user waits.

# Ingot's own share of a model's compile time goes into walking the graph and packing the weights.
# Clang is no quicker at -O1 than at -O2.
set(hot_folders src_support src_ir src_optimize src_plan src_backends)
get_property(folders GLOBAL PROPERTY INGOT_COMPILED_FOLDERS)
foreach(folder ${folders})
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT folder IN_LIST hot_folders)
        target_compile_options(${folder} PRIVATE -O1)
    endif()
endforeach()
target_compile_options(ingot PRIVATE -O0)  # it only parses the command line, with a large library of templates

# Only here: in other builds it would defeat ccache, and hide a missing #include.
target_precompile_headers(src_support PRIVATE <algorithm> <array> <chrono> <cmath> <filesystem> <fmt/core.h>
    <functional> <map> <memory> <numeric> <optional> <ranges> <set> <span> <string> <unordered_map> <unordered_set>
    <variant> <vector>)
list(REMOVE_ITEM folders src_support)
foreach(folder ${folders})
    target_precompile_headers(${folder} REUSE_FROM src_support)
endforeach()
