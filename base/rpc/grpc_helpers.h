#pragma once

// Includes gRPC, which is slow to compile: only for files that already do.

#include <grpcpp/completion_queue.h>
#include <grpcpp/support/byte_buffer.h>

#include <string>
#include <vector>

namespace podloop::rpc {

// gRPC does its I/O inside this call, which test/rpc/tsan.supp names.
inline bool AwaitCompletion(grpc::CompletionQueue& queue, void*& tag, bool& ok) { return queue.Next(&tag, &ok); }

inline grpc::ByteBuffer ToBuffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

inline std::string TakeBytes(grpc::ByteBuffer& buffer) {
  std::string bytes;
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) return bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  buffer.Clear();
  return bytes;
}

}  // namespace podloop::rpc
