pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET GLOBAL grpc++_unsecure)
find_package(Protobuf REQUIRED GLOBAL)

# Link rpc_libraries for gRPC's own headers, and rpc_messages for protobuf's.
add_library(rpc_libraries INTERFACE)
add_library(rpc_messages INTERFACE)
podloop_library(base_rpc base)
target_link_libraries(base_rpc PRIVATE rpc_libraries)

if(PODLOOP_STATIC)
  # Debian's .pc files leave out what gRPC's archives need from other packages.
  set(archives ${GRPC_STATIC_LIBRARIES} address_sorting upb re2 cares z)
  list(REMOVE_DUPLICATES archives)
  list(REMOVE_ITEM archives atomic rt pthread)
  list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.a")
  target_link_libraries(rpc_libraries INTERFACE -Wl,--start-group ${archives} -Wl,--end-group atomic)
  target_link_libraries(rpc_messages INTERFACE -l:libprotobuf-lite.a)

  # trim_grpc.cc depends on gRPC's internals, so any other version is linked whole.
  if(GRPC_VERSION MATCHES "^1\\.51\\.")
    set_source_files_properties(trim_grpc.cc PROPERTIES COMPILE_DEFINITIONS PODLOOP_TRIM_GRPC
                                                        SKIP_UNITY_BUILD_INCLUSION ON)
    target_link_options(base_rpc INTERFACE LINKER:--undefined=gpr_cpu_num_cores)
  endif()
else()
  target_link_libraries(rpc_libraries INTERFACE PkgConfig::GRPC)
  target_link_libraries(rpc_messages INTERFACE protobuf::libprotobuf-lite)
endif()
