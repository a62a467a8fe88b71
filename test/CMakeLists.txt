find_package(Catch2 REQUIRED)
add_custom_target(tests)
podloop_precompiled(test_headers support/catch.h)
target_link_libraries(test_headers PRIVATE Catch2::Catch2)
target_compile_options(test_headers PRIVATE -O0 -U_FORTIFY_SOURCE)

# The calling folder's *_test.cc and helpers as one Catch2 program. It links only the targets named, so a call
# against the layering fails to link. Test programs are built by the `tests` target.
function(podloop_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN} test_main)
  # Optimising Catch2's macros takes longer than running them.
  target_compile_options(${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_precompile_headers(${name} REUSE_FROM test_headers)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(tests ${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# The hidden cases of PART_test that carry this tag, as a test of their own, since they may have to be skipped.
function(podloop_tagged_test part tag)
  add_test(NAME ${part}_${tag}_test COMMAND ${part}_test [${tag}] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${part}_${tag}_test PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

podloop_subfolders()
