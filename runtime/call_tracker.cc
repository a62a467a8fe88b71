#include "runtime/call_tracker.h"

#include <fmt/core.h>

#include <array>

#include "api/redaction.h"
#include "runtime/deadlines.h"

namespace podloop {
namespace {

// The kubelet's: from 5 ms, each 2.5 times the last.
constexpr auto kOperationBounds = [] {
  std::array<double, 14> bounds{0.005};
  for (size_t i = 1; i < bounds.size(); ++i) bounds[i] = bounds[i - 1] * 2.5;
  return bounds;
}();

constexpr size_t kFullIdLength = 64;
constexpr size_t kShortIdLength = 13;

}  // namespace

CallTracker::Call::Call(CallTracker& tracker, PodPtr pod, CallTerms terms)
    : tracker_(tracker),
      terms_(std::move(terms)),
      entry_(tracker.in_flight_.insert(
          tracker.in_flight_.end(),
          CallInFlight{terms_.operation, std::move(pod), std::move(terms_.target), tracker.loop_.Now()})) {}

Duration CallTracker::Call::TimeLimit() const {
  return TimeLimitOf(terms_.operation, tracker_.request_timeout_, terms_.asked_wait);
}

Error CallTracker::Call::TimeoutError() const {
  return {fmt::format("the runtime did not answer {} within {}", Name(terms_.operation), FormatDuration(TimeLimit())),
          Code::kTimeout};
}

void CallTracker::Call::End(const Error* error) {
  const Operation operation = terms_.operation;
  // An absent image is an answer.
  if (error != nullptr && operation == Operation::kImageStatus && error->code == Code::kNotFound) error = nullptr;
  if (error != nullptr && operation == Operation::kUpdateSandbox && error->code == Code::kUnimplemented) return;
  const Duration took = tracker_.loop_.Now() - entry_->since;
  const auto count = [&](Tally& tally) {
    tally.durations.Observe(took);
    if (error != nullptr) ++tally.errors;
  };
  auto tally = tracker_.by_operation_.find(operation);
  if (tally == tracker_.by_operation_.end()) {
    tally = tracker_.by_operation_.emplace(operation, Tally{Histogram(kOperationBounds)}).first;
  }
  count(tally->second);
  if (operation == Operation::kRunSandbox) count(tracker_.sandboxes_by_handler_[terms_.handler]);
  if (entry_->pod && !terms_.quiet && (error != nullptr || !OnlyReads(operation))) Record(error, took);
}

void CallTracker::Call::Record(const Error* error, Duration took) {
  std::string message = entry_->target;
  if (message.size() == kFullIdLength && message.find_first_not_of("0123456789abcdef") == std::string::npos) {
    message.resize(kShortIdLength);
  }
  if (error != nullptr) {
    Redaction text(error->message);
    text.HideCommand(terms_.command);
    message += (message.empty() ? "failed: " : " failed: ") + text.Text();
  }
  tracker_.recorder_.Send(entry_->pod.get(), {.kind = Event::Kind::kCall,
                                              .reason = std::string(Name(entry_->operation)),
                                              .message = std::move(message),
                                              .took = took});
}

void CallTracker::WriteMetrics(MetricsWriter& writer) const {
  const auto label = [](Operation operation) { return kOperations[static_cast<size_t>(operation)].label; };
  writer.Counter("kubelet_runtime_operations_total", "Runtime calls that have ended, by operation.");
  for (const auto& [operation, tally] : by_operation_) {
    writer.Add(tally.durations.count(), {{"operation_type", label(operation)}});
  }
  writer.Counter("kubelet_runtime_operations_errors_total", "Runtime calls that have failed, by operation.");
  for (const auto& [operation, tally] : by_operation_) writer.Add(tally.errors, {{"operation_type", label(operation)}});
  writer.Histograms("kubelet_runtime_operations_duration_seconds", "Time that runtime calls took, by operation.");
  for (const auto& [operation, tally] : by_operation_) {
    writer.Add(tally.durations, {{"operation_type", label(operation)}});
  }
  writer.Histograms("kubelet_run_podsandbox_duration_seconds", "Time that starting a sandbox took, by handler.");
  for (const auto& [handler, tally] : sandboxes_by_handler_)
    writer.Add(tally.durations, {{"runtime_handler", handler}});
  writer.Counter("kubelet_run_podsandbox_errors_total", "Sandboxes that failed to start, by handler.");
  for (const auto& [handler, tally] : sandboxes_by_handler_) writer.Add(tally.errors, {{"runtime_handler", handler}});
}

}  // namespace podloop
