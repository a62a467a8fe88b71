#include "test/fakecsi/fake_csi_driver.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace podloop::csi {
namespace {

template <class Reply>
Task<rpc::Answer<Reply>> AnswerWith(Reply reply) {
  co_return reply;
}

Task<> Notified(Condition& condition) { co_await condition.Wait(); }

std::string CheckAccess(const wire::Access& access) {
  if (access.access_mode().mode() == 0) return "it has no access mode";
  return access.has_block() || access.has_mount() ? "" : "it has no access type";
}

bool IsInline(const std::string& volume) { return volume.starts_with("csi-"); }

}  // namespace

struct FakeDriver::Pending {
  explicit Pending(Loop& loop) : ended(loop) {}
  std::optional<Answer> answer;
  Condition ended;
};

class FakeDriver::Local final : public Channel {
 public:
  explicit Local(FakeDriver& driver) : driver_(driver) {}

  Task<rpc::Answer<std::string>> Call(std::string_view method, std::string request, Duration timeout) override {
    Loop& loop = driver_.loop_;
    co_await Sleep(loop, 1ms);
    if (!driver_.up_) co_return Error{"connection refused", Code::kUnavailable};
    std::string reply;
    auto call = driver_.service_.Dispatch(std::string(method), std::move(request),
                                          [&reply](const std::string& bytes) { reply = bytes; });
    const auto ended = co_await WithTimeout(loop, timeout, Unless(loop, Notified(driver_.went_down_), std::move(call)));
    if (!ended) co_return Error{"the driver did not answer", Code::kTimeout};
    if (!*ended) co_return Error{"connection reset", Code::kUnavailable};
    if (!**ended) co_return (*ended)->failure();
    co_return reply;
  }

 private:
  FakeDriver& driver_;
};

FakeDriver::FakeDriver(Loop& loop, std::string name) : loop_(loop), name_(std::move(name)), went_down_(loop) {
  using enum Verb;
  info.set_node_id("machine");
  service_.Add(kGetInfo, [this](const rpc::Empty&) { return AnswerWith(info); });
  service_.Add(kGetCapabilities, [this](const rpc::Empty&) {
    wire::Capabilities reply;
    for (const Capability capability : capabilities)
      reply.add_capabilities()->mutable_call()->set_type(static_cast<int>(capability));
    return AnswerWith(reply);
  });
  service_.Add(csi::kStage, [this](const wire::Stage& request) {
    return Serve({kStage, request.volume_id(), request.staging_path()}, [this, request] { return Stage(request); });
  });
  service_.Add(csi::kPublish, [this](const wire::Publish& request) {
    return Serve({kPublish, request.volume_id(), request.target_path()}, [this, request] { return Publish(request); });
  });
  service_.Add(csi::kUnpublish, [this](const wire::Undo& request) {
    return Serve({kUnpublish, request.volume_id(), request.path()}, [this, request] { return Unpublish(request); });
  });
  service_.Add(csi::kUnstage, [this](const wire::Undo& request) {
    return Serve({kUnstage, request.volume_id(), request.path()}, [this, request] { return Unstage(request); });
  });
  service_.Add(csi::kExpand, [this](const wire::Expand& request) {
    return Serve({kExpand, request.volume_id(), request.path()}, [this, request] { return Expand(request); });
  });
  service_.Add(csi::kMeasure, [this](const wire::Measure& request) { return Measure(request); });
}

std::unique_ptr<Channel> FakeDriver::InProcess() { return std::make_unique<Local>(*this); }

std::string_view FakeDriver::NameOf(Verb verb) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"Stage", "Publish", "Unpublish", "Unstage", "Expand", "Measure"});
  return kNames.at(static_cast<size_t>(verb));
}

void FakeDriver::SetUp(bool up) {
  up_ = up;
  if (up) return;
  work_.Cancel();
  busy_.clear();
  went_down_.Notify();
}

void FakeDriver::Reboot() {
  SetUp(false);
  staged.clear();
  published.clear();
}

Task<FakeDriver::Answer> FakeDriver::Serve(Work work, Effect effect) {
  calls.emplace_back(NameOf(work.verb));
  if (!busy_.insert(work.volume).second)
    co_return rpc::Failure{rpc::StatusCode::kAborted, {"an operation is under way for " + work.volume}};
  const auto pending = std::make_shared<Pending>(loop_);
  const Fault met = fault ? fault(work) : Fault();
  work_.Spawn(Carry(std::move(work), std::move(effect), met, pending));
  while (!pending->answer || met.hangs) co_await pending->ended.Wait();
  co_return *pending->answer;
}

Task<> FakeDriver::Carry(Work work, Effect effect, Fault met, std::shared_ptr<Pending> pending) {
  co_await Sleep(loop_, met.delay);
  if (met.done_anyway || (!met.failure && !met.hangs)) {
    if (on_work) on_work(work);
    const std::string wrong = work.volume.empty() || !work.path.starts_with('/') ? "a field is missing" : effect();
    if (!wrong.empty()) met.failure = rpc::Failure{rpc::StatusCode::kFailedPrecondition, {wrong}};
    if (!wrong.empty() && breach.empty()) breach = fmt::format("{} of {}: {}", NameOf(work.verb), work.volume, wrong);
  }
  busy_.erase(work.volume);
  pending->answer = met.failure ? Answer(*met.failure) : Answer(rpc::Empty());
  pending->ended.Notify();
}

std::string FakeDriver::Stage(const wire::Stage& request) {
  last_stage = request;
  if (!capabilities.contains(Capability::kStage) || IsInline(request.volume_id())) return "it is not to be staged";
  if (staged.try_emplace(request.volume_id(), request.staging_path()).first->second != request.staging_path())
    return "it is staged elsewhere";
  return CheckAccess(request.access());
}

std::string FakeDriver::Publish(const wire::Publish& request) {
  last_publish = request;
  if (capabilities.contains(Capability::kStage) && !IsInline(request.volume_id())) {
    const auto at = staged.find(request.volume_id());
    if (at == staged.end() || at->second != request.staging_path()) return "it is not staged there";
  }
  if (published.try_emplace(request.target_path(), request.volume_id()).first->second != request.volume_id())
    return "another volume is there";
  return CheckAccess(request.access());
}

std::string FakeDriver::Unpublish(const wire::Undo& request) {
  const auto there = published.extract(request.path());
  return there && there.mapped() != request.volume_id() ? "another volume is there" : "";
}

std::string FakeDriver::Unstage(const wire::Undo& request) {
  if (!capabilities.contains(Capability::kStage)) return "this driver does not stage";
  if (std::ranges::any_of(published, [&](const auto& entry) { return entry.second == request.volume_id(); }))
    return "it is still published";
  const auto at = staged.extract(request.volume_id());
  return at && at.mapped() != request.path() ? "it is staged elsewhere" : "";
}

std::string FakeDriver::Expand(const wire::Expand& request) {
  last_expand = request;
  if (!capabilities.contains(Capability::kExpand)) return "this driver does not expand";
  return published.contains(request.path()) && request.range().required_bytes() > 0 ? "" : "it is not published there";
}

Task<rpc::Answer<wire::Usage>> FakeDriver::Measure(wire::Measure request) {
  if (!capabilities.contains(Capability::kMeasure)) breach = "this driver does not measure";
  const Fault met = fault ? fault({Verb::kMeasure, request.volume_id(), request.path()}) : Fault();
  if (met.hangs) co_await Condition(loop_).Wait();
  if (met.failure) co_return *met.failure;
  if (!published.contains(request.path())) co_return Error{"it is not published there", Code::kNotFound};
  wire::Usage usage;
  wire::Usage::Figures& bytes = *usage.add_figures();
  bytes.set_unit(static_cast<int>(Unit::kBytes));
  bytes.set_total(1000);
  bytes.set_used(300);
  bytes.set_available(650);
  co_return usage;
}

}  // namespace podloop::csi
