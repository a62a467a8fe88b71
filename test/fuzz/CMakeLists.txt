if(NOT PODLOOP_FUZZ)
  return()
endif()

# Each NAME_fuzz.cc is one libFuzzer program, which starts from seeds/NAME. It links api_schema, test_support and
# the targets on its "// Links:" line if it has one.
add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM program)
  string(REGEX REPLACE "_fuzz$" "" name ${program})
  file(STRINGS ${source} links REGEX "^// Links: ")
  string(REPLACE "// Links: " "" links "${links}")
  separate_arguments(links)

  add_executable(${program} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${program} PRIVATE api_schema test_support ${links})
  target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(fuzzers ${program})

  # libFuzzer adds what it finds to the first folder.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/found/${name})
  add_test(NAME ${program} COMMAND ${program} -max_total_time=10 -timeout=20 found/${name}
                                   ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
  set_tests_properties(${program} PROPERTIES LABELS fuzz)
endforeach()
