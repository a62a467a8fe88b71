#pragma once

// Where gRPC's threads meet the loop. gRPC's headers are slow to compile, so only this folder's sources include this.

#include <grpcpp/completion_queue.h>
#include <grpcpp/support/byte_buffer.h>

#include <memory>
#include <string>

#include "base/loop/async.h"
#include "base/loop/uv_loop.h"

namespace podloop::rpc {

// Starts gRPC, once. It then runs until the process ends, so an exit waits for none of its threads.
void StartLibrary();
// The queue of every client's calls.
grpc::CompletionQueue& ClientQueue();

// Stands for one gRPC operation at a time, and learns on the loop how it ended.
class Completion {
 public:
  Completion(UvLoop& loop, Condition& changed) : inbox_(loop.inbox()), changed_(changed) {}

  // The tag of the next operation. gRPC uses an operation's memory until it ends, even if its task was cancelled, so
  // `owner`, which holds that memory and this object, is kept until then.
  void* Tag(std::shared_ptr<void> owner);
  bool pending() const { return pending_; }
  // Whether the operation succeeded.
  Task<bool> Wait();
  // For a tag that gRPC will never return. Its queue must have been drained.
  void Abandon() { owner_.reset(); }

  // A thread's whole work: does gRPC's I/O and posts each completion to its loop, until the queue is shut down.
  static void Forward(grpc::CompletionQueue& queue);

 private:
  std::shared_ptr<UvLoop::Inbox> inbox_;
  Condition& changed_;
  std::shared_ptr<void> owner_;
  bool pending_ = false;
  bool ok_ = false;
};

grpc::ByteBuffer ToBuffer(const std::string& bytes);
// Leaves the buffer with no message.
std::string TakeBytes(grpc::ByteBuffer& buffer);

}  // namespace podloop::rpc
