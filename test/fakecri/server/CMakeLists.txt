# The fake serves with Google's gRPC, so that the client is tested against another implementation.
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++_unsecure)

podloop_library(fakecri_server fakecri runtime_cri)
podloop_program(podloop-fakecri fakecri_server)

if(PODLOOP_STATIC)
  # Debian's .pc files leave out what gRPC's archives need from other packages.
  set(archives ${GRPC_STATIC_LIBRARIES} address_sorting upb re2 cares z)
  list(REMOVE_DUPLICATES archives)
  list(REMOVE_ITEM archives atomic rt pthread)
  list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.a")
  target_link_libraries(fakecri_server PRIVATE -Wl,--start-group ${archives} -Wl,--end-group atomic)
else()
  target_link_libraries(fakecri_server PRIVATE PkgConfig::GRPC)
endif()
