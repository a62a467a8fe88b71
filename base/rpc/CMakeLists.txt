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
