#include "probes/probe_worker.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kRecentRuns = 24;
constexpr size_t kMostMessageBytes = 1024;
constexpr int kTriesOnError = 3;
// Starting an exec is what costs. One that hangs gives up its turn after this, so that it cannot hold up other pods.
constexpr Duration kLongestExecTurn = 500ms;

void Shorten(std::string& text) {
  if (!text.empty()) text = ValidUtf8(std::string_view(text).substr(0, kMostMessageBytes));
}

std::string_view VerdictName(Health health) { return health == Health::kPassing ? "passing" : "failing"; }

}  // namespace

const std::optional<Probe>& ProbeOf(const Container& container, ProbeKind kind) {
  if (kind == ProbeKind::kLiveness) return container.liveness;
  return kind == ProbeKind::kReadiness ? container.readiness : container.startup;
}

ProbeWorker::ProbeWorker(ProbeServices& services, const ProbeSubject& subject, ProbeKind kind, Health verdict,
                         ProbeCounts& counts, std::function<void(ProbeKind)> on_change)
    : services_(services),
      subject_(subject),
      kind_(kind),
      counts_(counts),
      on_change_(std::move(on_change)),
      tally_{.verdict = verdict},
      timer_(services.loop, [this] { OnTimer(); }) {}

void ProbeWorker::Start(TimePoint not_before) {
  if (stopped_ || slot_ || IsSettled(kind_, verdict())) return;
  const TimePoint now = services_.loop.Now();
  TimePoint begin = std::max(subject_.running_since + spec().initial_delay, not_before);
  if (verdict() != Health::kPassing) trying_since_ = begin = std::max(begin, now);
  slot_ = regular_due_ = services_.grid.Book(kind_, spec(), std::max(begin + spec().period, now));
  timer_.StartAt(trying_since_.value_or(regular_due_));
}

void ProbeWorker::Stop() {
  if (slot_) services_.grid.Release(spec(), *slot_);
  slot_.reset();
  stopped_ = true;
  timer_.Stop();
  running_.Cancel();
}

void ProbeWorker::OnTimer() {
  if (ended_) return Conclude(*std::exchange(ended_, std::nullopt));
  running_.Spawn(Perform());
}

Task<> ProbeWorker::Perform() {
  Loop& loop = services_.loop;
  Semaphore::Permit turn;
  Timer turn_end(loop, [&turn] { turn.reset(); });
  const bool is_exec = std::holds_alternative<ExecAction>(spec().handler);
  if (is_exec) {
    turn = co_await services_.exec_turns.Acquire();
    turn_end.Start(kLongestExecTurn);
  }
  const bool routine = verdict() == Health::kPassing && tally_.passes > 0 && spec().failure_threshold > 1;
  Run run{.early = loop.Now() < regular_due_};
  bool node_troubled = false;
  for (int tries = run.early ? 1 : kTriesOnError; tries > 0; --tries) {
    run.began = loop.Now();
    const std::string address = subject_.pod_ip;
    run.outcome =
        co_await services_.prober.RunProbe({subject_.pod, subject_.container, &spec().handler, subject_.id, address,
                                            spec().timeout, routine, is_exec ? &expanded_command_ : nullptr});
    // What an address says that the pod has lost meanwhile is not about the pod.
    if (address != subject_.pod_ip) {
      run.outcome = {ProbeOutcome::Kind::kError, "the pod's address changed during the probe"};
      continue;
    }
    if (run.outcome.kind != ProbeOutcome::Kind::kError) break;
    // A runtime that has just come back may still refuse one call.
    node_troubled |= run.outcome.blame == ProbeBlame::kNode;
    if (node_troubled) run.outcome.blame = ProbeBlame::kNode;
  }
  run.took = loop.Now() - run.began - run.outcome.unread;
  ended_ = std::move(run);
  // Concluding may destroy this worker, which cannot be done from inside its task.
  timer_.StartFirst();
}

void ProbeWorker::Conclude(Run run) {
  Shorten(run.outcome.message);
  Shorten(run.outcome.detail);
  const ProbeFinding finding = FindingOf(run.outcome, kind_);
  const Health before = verdict();
  const bool was_unrunnable = unrunnable();
  tally_ = Advance(tally_, finding, run.early, spec());
  if (kind_ == ProbeKind::kLiveness) tally_ = NoteRunnability(tally_, run.outcome, spec());
  Remember(run);
  Schedule(run, finding);

  if (const std::optional<Event> event = EventOf(run)) services_.recorder.Send(subject_.pod.get(), *event);
  if (verdict() != before) return Announce(kind_, VerdictName(verdict()), run);
  if (unrunnable() == was_unrunnable) return;
  Announce(ProbeKind::kReadiness, was_unrunnable ? "running again" : "impossible to run, so the container is not ready",
           run);
}

void ProbeWorker::Announce(ProbeKind affected, std::string_view state, const Run& run) {
  const std::string why = FindingOf(run.outcome, kind_) == ProbeFinding::kPassed ? "" : ": " + run.outcome.message;
  services_.recorder.Send(subject_.pod.get(), {Event::Kind::kProbe, std::string(Name(kind_)),
                                               fmt::format("{} probe is {}{}", Name(kind_), state, why),
                                               subject_.container->name, run.took});
  const auto on_change = on_change_;  // A copy, which outlives the worker.
  on_change(affected);
}

void ProbeWorker::Schedule(const Run& run, ProbeFinding finding) {
  if (IsSettled(kind_, verdict())) return Stop();
  if (!run.early) regular_due_ = NextRegularRun(*slot_, spec().period, run.began, finding);
  if (finding == ProbeFinding::kPassed) trying_since_.reset();
  const TimePoint now = services_.loop.Now();
  const std::optional<Duration> pause = trying_since_ ? EarlyPause(spec(), now - *trying_since_) : std::nullopt;
  timer_.StartAt(pause ? std::min(now + *pause, regular_due_) : regular_due_);
}

void ProbeWorker::Remember(const Run& run) {
  const bool passed = FindingOf(run.outcome, kind_) == ProbeFinding::kPassed;
  const bool early_miss = run.early && !passed;
  const WallTime at = services_.loop.WallNow() - std::chrono::duration_cast<WallTime::duration>(run.took);
  if (early_miss && last_was_early_miss_) recent_.pop_back();
  if (recent_.size() == kRecentRuns) recent_.erase(recent_.begin());
  recent_.reserve(kRecentRuns);
  recent_.push_back({at, run.took, run.outcome.kind});
  last_was_early_miss_ = early_miss;

  if (passed) {
    bad_runs_ = 0;
    ++counts_.successful;
    counts_.durations.Observe(run.took);
    return;
  }
  if (bad_runs_++ == 0) bad_since_ = at;
  last_bad_ = run.outcome;
  if (!run.early) ++(FindingOf(run.outcome, kind_) == ProbeFinding::kFailed ? counts_.failed : counts_.unknown);
}

std::optional<Event> ProbeWorker::EventOf(const Run& run) const {
  const ProbeFinding finding = FindingOf(run.outcome, kind_);
  const auto event = [&](const char* reason, std::string_view what) {
    return Event{Event::Kind::kWarning, reason, fmt::format("{} probe {}: {}", Name(kind_), what, run.outcome.message),
                 subject_.container->name};
  };
  if (run.outcome.kind == ProbeOutcome::Kind::kWarning) return event("ProbeWarning", "warning");
  if (finding == ProbeFinding::kPassed || run.early) return std::nullopt;
  Event unhealthy =
      event("Unhealthy", finding == ProbeFinding::kFailed ? "failed" : "errored and resulted in unknown state");
  unhealthy.failed_probe = kind_;
  return unhealthy;
}

ProbeReport ProbeWorker::Report() const {
  return {.container = subject_.container->name,
          .kind = kind_,
          .health = verdict(),
          .recent = recent_,
          .counted_failures = tally_.failures,
          .bad_runs = bad_runs_,
          .unrunnable = unrunnable(),
          .bad_since = bad_since_,
          .last_bad = last_bad_,
          .next_run = timer_.due()};
}

}  // namespace podloop
