cmake_minimum_required(VERSION 3.25)
project(podloop VERSION 0.1.0 DESCRIPTION "A small node agent that stands in for the kubelet" LANGUAGES CXX)

option(PODLOOP_STATIC "Link gRPC, protobuf and the C++ runtime statically, which saves resident memory" ON)
option(PODLOOP_FUZZ "Build the libFuzzer targets" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
if(PODLOOP_STATIC)
  add_link_options(-static-libstdc++ -static-libgcc)
endif()
include_directories(${PROJECT_SOURCE_DIR} SYSTEM ${PROJECT_BINARY_DIR})

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Most code runs seldom, and there its size counts. These run for every probe and every call.
set(hot_libraries base base_loop base_net base_rpc probes probes_transport)

# Parsing the headers that nearly every file includes would take a quarter of the build. More may follow the name.
function(podloop_precompiled name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE Boost::json)
  target_precompile_headers(${name} PRIVATE <algorithm> <array> <chrono> <coroutine> <deque> <filesystem> <functional>
                            <list> <map> <memory> <optional> <ranges> <set> <span> <string> <variant> <vector>
                            <fmt/format.h> <boost/json/serialize.hpp> <boost/json/value.hpp> ${ARGN})
endfunction()
podloop_precompiled(common_headers)

# The calling folder's sources, less any main.cc, as one library that links the targets named after it.
function(podloop_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc *.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PUBLIC ${ARGN})
  if(name IN_LIST hot_libraries)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O2>)
  else()
    target_precompile_headers(${name} REUSE_FROM common_headers)
  endif()
endfunction()

# The calling folder's main.cc as a program at the top of the build folder.
function(podloop_program name)
  add_executable(${name} main.cc)
  target_link_libraries(${name} PRIVATE ${ARGN})
  target_precompile_headers(${name} REUSE_FROM common_headers)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

# Builds every header that protoc makes.
add_custom_target(messages)

# The messages of the calling folder's <stem>.proto as a library.
function(podloop_messages name stem)
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h
    COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${stem}.proto
    DEPENDS ${stem}.proto)
  add_library(${name} STATIC ${stem}.pb.cc)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf-lite)
  target_compile_options(${name} PRIVATE -w $<$<CONFIG:Release>:-Os>)
  add_dependencies(messages ${name})
endfunction()

function(podloop_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

enable_testing()
podloop_subfolders()
