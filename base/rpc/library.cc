#include "base/rpc/library.h"

#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "base/log.h"

namespace podloop::rpc {
namespace {

// Orders the making of a tag before its use. So does gRPC, but out of ThreadSanitizer's sight.
std::atomic<uint64_t> tags_made;

// A peer can make gRPC log at will, and what matters of that also comes back as a call's status.
void LogFromLibrary(gpr_log_func_args* record) {
  if (std::string_view(record->message).starts_with("assertion failed")) {
    log::Error("gRPC: {}:{}: {}", record->file, record->line, record->message);
  } else {
    log::Debug("gRPC: {}", record->message);
  }
}

}  // namespace

void StartLibrary() {
  static std::once_flag started;
  std::call_once(started, [] {
    gpr_set_log_function(LogFromLibrary);
    // Debian builds Abseil with its deadlock detector on, which walks a graph at every lock.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc_init();
    // gRPC starts a thread pool with its first channel and joins it with its last, which would hold up the loop at
    // each reconnection. A channel that leads nowhere keeps the pool.
    [[gnu::used]] static grpc_channel* const keeper = grpc_lame_client_channel_create("", GRPC_STATUS_UNAVAILABLE, "");
  });
}

grpc::CompletionQueue& ClientQueue() {
  static grpc::CompletionQueue* const queue = [] {
    StartLibrary();
    auto* made = new grpc::CompletionQueue;
    std::thread(Completion::Forward, std::ref(*made)).detach();
    return made;
  }();
  return *queue;
}

void* Completion::Tag(std::shared_ptr<void> owner) {
  owner_ = std::move(owner);
  pending_ = true;
  tags_made.fetch_add(1, std::memory_order_release);
  return this;
}

Task<bool> Completion::Wait() {
  while (pending_) co_await changed_.Wait();
  co_return ok_;
}

void Completion::Forward(grpc::CompletionQueue& queue) {
  pthread_setname_np(pthread_self(), "rpc");
  void* tag = nullptr;
  bool ok = false;
  while (queue.Next(&tag, &ok)) {
    tags_made.load(std::memory_order_acquire);
    auto* completion = static_cast<Completion*>(tag);
    const std::shared_ptr<UvLoop::Inbox> inbox = completion->inbox_;
    inbox->Post([completion, ok, owner = std::move(completion->owner_)] {
      completion->pending_ = false;
      completion->ok_ = ok;
      completion->changed_.Notify();
    });
  }
}

grpc::ByteBuffer ToBuffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

std::string TakeBytes(grpc::ByteBuffer& buffer) {
  std::string bytes;
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) return bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  buffer.Clear();
  return bytes;
}

}  // namespace podloop::rpc
