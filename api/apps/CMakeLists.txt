podloop_library(api_apps api_schema)

# For time zones. It comes with gRPC, which needs it too.
pkg_check_modules(ABSL_TIME REQUIRED IMPORTED_TARGET GLOBAL absl_time)
if(PODLOOP_STATIC)
  set(archives ${ABSL_TIME_STATIC_LIBRARIES})
  list(FILTER archives INCLUDE REGEX "^absl_")
  list(REMOVE_DUPLICATES archives)
  list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.a")
  # As one item, so that CMake does not merge it with gRPC's group.
  list(JOIN archives "," archives)
  target_link_libraries(api_apps PRIVATE -Wl,--start-group,${archives},--end-group)
else()
  target_link_libraries(api_apps PRIVATE PkgConfig::ABSL_TIME)
endif()
