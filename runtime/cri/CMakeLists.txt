set(Protobuf_USE_STATIC_LIBS ${PODLOOP_STATIC})
find_package(Protobuf REQUIRED GLOBAL)

add_custom_command(
  OUTPUT cri.pb.cc cri.pb.h
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR} runtime/cri/cri.proto
  DEPENDS cri.proto)
add_library(runtime_cri_wire STATIC cri.pb.cc)
target_link_libraries(runtime_cri_wire PUBLIC protobuf::libprotobuf-lite)
target_compile_options(runtime_cri_wire PRIVATE -w $<$<CONFIG:Release>:-Os>)

podloop_library(runtime_cri runtime base_rpc runtime_cri_wire)
