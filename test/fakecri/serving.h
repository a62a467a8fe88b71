#pragma once

// How the fake serves a call; shared by its source files only.

#include "test/fakecri/fake_runtime.h"

namespace podloop {

inline Error RuntimeIsDown() { return {"the fake runtime is down", Code::kUnavailable}; }

// Holds a name while its sandbox or container is being made.
class FakeRuntime::Reservation {
 public:
  Reservation(FakeRuntime& fake, std::string name, std::string id)
      : fake_(fake), name_(std::move(name)), id_(std::move(id)) {
    held_ = fake_.names_.emplace(name_, id_).second;
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() {
    if (held_) fake_.names_.erase(name_);
  }

  explicit operator bool() const { return held_; }
  void Keep() { held_ = false; }
  Error Conflict(const std::string& kind) const {
    if (fake_.is_crio()) {
      const std::string noun = kind == "sandbox" ? "pod" : "ctr";
      return {"error reserving " + noun + " name k8s_" + name_ + " for id " + id_ + ": name is reserved",
              Code::kAlreadyExists};
    }
    return {"failed to reserve " + kind + " name \"" + name_ + "\": name \"" + name_ + "\" is reserved for \"" +
                fake_.names_[name_] + "\"",
            Code::kAlreadyExists};
  }

 private:
  FakeRuntime& fake_;
  std::string name_;
  std::string id_;
  bool held_ = false;
};

class FakeRuntime::AwaitedCall {
 public:
  AwaitedCall(std::list<FakeCall>& list, const FakeCall& call) : list_(list), place_(list.insert(list.end(), call)) {}
  AwaitedCall(const AwaitedCall&) = delete;
  AwaitedCall& operator=(const AwaitedCall&) = delete;
  ~AwaitedCall() { list_.erase(place_); }

 private:
  std::list<FakeCall>& list_;
  std::list<FakeCall>::iterator place_;
};

template <class T>
struct FakeReply {
  // Runs when the work ends, and also when it is abandoned.
  struct MarkEnded {
    void operator()(FakeReply* reply) const {
      reply->ended = true;
      reply->ready.Notify();
    }
  };
  explicit FakeReply(Loop& loop) : ready(loop) {}

  static Task<> Fill(std::shared_ptr<FakeReply> reply, Task<T> work) {
    const std::unique_ptr<FakeReply, MarkEnded> on_exit(reply.get());
    reply->value.emplace(co_await work);
  }

  std::optional<T> value;
  bool ended = false;
  Condition ready;
};

template <class T, class Work>
Task<T> FakeRuntime::Serve(FakeCall call, Work work) {
  ++calls_[static_cast<size_t>(call.operation)];
  if (!up_) {
    co_await Sleep(loop_, latency);
    co_return RuntimeIsDown();
  }
  const FakeFault plan = fault ? fault(call) : FakeFault{};
  std::optional<AwaitedCall> awaited;
  if (ChangesPod(call.operation)) awaited.emplace(awaited_changes_, call);
  if (!frozen_shims_.empty()) {
    co_await AwaitShim(ShimOf(call));
    if (!up_) co_return RuntimeIsDown();
  }
  if (!plan.lose_reply && (plan.hang || plan.error)) {
    if (!plan.hang && !co_await went_down_.WaitFor(latency + plan.delay)) co_return *plan.error;
    if (plan.hang) co_await went_down_.Wait();
    co_return RuntimeIsDown();
  }
  const auto reply = std::make_shared<FakeReply<T>>(loop_);
  work_.Spawn(FakeReply<T>::Fill(reply, work(latency + plan.delay)));
  // Even a refusal takes time, so that a caller that retries at once cannot stop the simulated clock.
  if (reply->ended) {
    co_await Sleep(loop_, latency);
  } else {
    co_await reply->ready.Wait();
  }
  if (plan.hang && reply->value && up_) co_await went_down_.Wait();
  if (plan.hang || !reply->value) co_return RuntimeIsDown();
  if (plan.reply_delay > 0s) co_await Sleep(loop_, plan.reply_delay);
  if (plan.lose_reply) co_return plan.error.value_or(Error{"the reply was lost", Code::kUnavailable});
  co_return std::move(*reply->value);
}

template <class T, class Work>
Task<T> CallAfter(Loop& loop, Duration delay, Work work) {
  Condition never(loop);
  co_await never.WaitFor(delay);
  co_return work();
}

template <class T, class Work>
Task<T> FakeRuntime::Answer(FakeCall call, Work work) {
  return Serve<T>(std::move(call), [this, work = std::move(work)](Duration takes) mutable {
    return CallAfter<T>(loop_, takes, std::move(work));
  });
}

std::string ReservedName(const cri::SandboxMetadata& pod, int attempt);

}  // namespace podloop
