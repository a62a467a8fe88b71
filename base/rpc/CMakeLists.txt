pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET GLOBAL grpc++_unsecure)
set(Protobuf_USE_STATIC_LIBS ${PODLOOP_STATIC})
find_package(Protobuf REQUIRED GLOBAL)

podloop_library(base_rpc base_net)
# Batches of their own, so that a program with no server links none of gRPC's.
set_target_properties(base_rpc PROPERTIES UNITY_BUILD_MODE GROUP)
file(GLOB sources *.cc)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP client)
set_source_files_properties(server.cc server_call.cc service.cc PROPERTIES UNITY_GROUP server)

if(PODLOOP_STATIC)
  # Debian's .pc files leave out what gRPC's archives need from other packages.
  set(archives ${GRPC_STATIC_LIBRARIES} address_sorting upb re2 cares z)
  list(REMOVE_DUPLICATES archives)
  list(REMOVE_ITEM archives atomic rt pthread)
  list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.a")
  target_link_libraries(base_rpc PRIVATE -Wl,--start-group ${archives} -Wl,--end-group atomic)
else()
  target_link_libraries(base_rpc PRIVATE PkgConfig::GRPC)
endif()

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
