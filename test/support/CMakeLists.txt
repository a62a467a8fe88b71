podloop_library(test_support api_schema)
add_library(test_main STATIC EXCLUDE_FROM_ALL main.cc)
target_link_libraries(test_main PUBLIC test_support Catch2::Catch2)
target_compile_options(test_main PRIVATE -O0 -U_FORTIFY_SOURCE)
