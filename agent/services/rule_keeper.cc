#include "agent/services/rule_keeper.h"

#include <algorithm>

#include "base/log.h"

namespace podloop::services {
namespace {

constexpr Duration kFirstRetry = 500ms;
constexpr Duration kLastRetry = 30s;
constexpr Duration kNftLimit = 10s;
// A firewall's reload is many transactions.
constexpr Duration kVerifyDelay = 50ms;
constexpr Duration kUnwatchedVerifyPeriod = 10s;

}  // namespace

RuleKeeper::RuleKeeper(Loop& loop, Network& network, Runner run, std::function<void()> on_outcome)
    : loop_(loop),
      network_(network),
      run_(std::move(run)),
      on_outcome_(std::move(on_outcome)),
      retry_(loop, [this] { TakeTurn(); }),
      verify_(loop, [this] { Doubt(); }),
      tried_(loop) {
  if (const auto rules = network_.RulesAtStart()) table_ = ReadTable(*rules);
}

void RuleKeeper::Want(Forwarding forwarding) {
  if (wanted_turn_ > 0 && forwarding == wanted_) return;
  wanted_ = std::move(forwarding);
  TakeTurn();
}

Task<Status> RuleKeeper::Settle(TimePoint deadline) {
  if (retry_.due()) TakeTurn();
  for (const uint64_t turn = wanted_turn_; tried_turn_ < turn;) {
    const bool in_time = co_await tried_.WaitUntil(deadline);
    if (!in_time) co_return Error{"nft takes too long to set the forwarding rules", Code::kTimeout};
  }
  co_return outcome_;
}

void RuleKeeper::TakeTurn() {
  ++wanted_turn_;
  if (working_.empty()) working_.Spawn(Work());
}

void RuleKeeper::Watch() {
  if (wanted_.forwards.empty()) {
    watch_.reset();
    verify_.Stop();
    return;
  }
  if (watch_) return;
  auto watch = network_.WatchRules([this] { verify_.StartNoLaterThan(loop_.Now() + kVerifyDelay); });
  if (watch) watch_ = std::move(*watch);
  // It may have changed while nobody watched.
  verify_.Start(watch_ ? kVerifyDelay : kUnwatchedVerifyPeriod);
}

Task<> RuleKeeper::Work() {
  while (IsBusy()) {
    Watch();
    retry_.Stop();
    const uint64_t turn = wanted_turn_;
    outcome_ = co_await Apply();
    tried_turn_ = turn;
    retry_delay_ = outcome_ ? 0s : std::clamp(2 * retry_delay_, kFirstRetry, kLastRetry);
    if (!outcome_) retry_.Start(retry_delay_);
    on_outcome_();
    tried_.Notify();
  }
  if (std::exchange(doubted_, false)) verify_.StartNoLaterThan(loop_.Now() + kVerifyDelay);
}

void RuleKeeper::Doubt() {
  doubted_ = true;
  if (verifying_.empty()) verifying_.Spawn(Verify());
}

// It runs beside Work, so that no change waits for a thread to read the table.
Task<> RuleKeeper::Verify() {
  while (!IsBusy() && std::exchange(doubted_, false)) {
    Watch();
    const uint64_t turn = wanted_turn_;
    const Result<std::vector<KernelRule>> rules = co_await network_.Rules();
    doubted_ |= turn != wanted_turn_;
    if (!rules || turn != wanted_turn_) continue;
    TableState found = ReadTable(*rules);
    if (found.Matches(table_)) continue;
    table_ = std::move(found);
    must_sweep_ = true;
    if (!outcome_) continue;  // The next try is due anyway.
    log::Warn("the nftables table {} was changed or removed; putting it back", kTableName);
    ++restorations_;
    TakeTurn();
  }
}

Task<Status> RuleKeeper::Apply() {
  TableText text = WriteTable(wanted_);
  std::vector<Forward> udp = UdpForwards(wanted_);
  if (!text.state.Matches(table_)) {
    const TimePoint began = loop_.Now();
    Status status = co_await RunNft(UpdateScript(text, table_));
    // The table may have gone, or hold what does not fit, such as another release's chains.
    if (status.Is(Code::kInvalid)) {
      status = co_await RunNft(ResetScript(text));
      must_sweep_ = true;
    }
    if (!status) {
      // A run that was killed may have had its effect.
      table_.stamp = 0;
      table_.chain_stamps.clear();
      ++failures_;
      co_return status;
    }
    durations_.Observe(loop_.Now() - began);
  }
  table_ = std::move(text.state);
  must_sweep_ |= udp != udp_applied_;
  udp_applied_ = std::move(udp);
  if (must_sweep_ && sweeping_.empty()) sweeping_.Spawn(SweepFlows());
  co_return Status();
}

Task<Status> RuleKeeper::RunNft(std::string script) {
  Command command{
      .arguments = {"nft", "-f", "-"}, .input = std::move(script), .timeout = kNftLimit, .capture_errors = true};
  const Result<CommandExit> ended = co_await run_(std::move(command));
  if (ended && ended->Succeeded()) co_return Status();
  constexpr std::string_view kFailure = "cannot set the forwarding rules: ";
  if (!ended) co_return Error{fmt::format("{}{}", kFailure, ended.error().message), Code::kUnavailable};
  const std::string_view said = Trim(ended->errors);
  const std::string cause = said.empty() ? Describe(*ended) : Printable(said.substr(0, said.find('\n')));
  co_return Error{fmt::format("{}nft: {}", kFailure, cause), Code::kInvalid};
}

Task<> RuleKeeper::SweepFlows() {
  while (std::exchange(must_sweep_, false)) {
    std::vector<Forward> before = std::exchange(udp_swept_, udp_applied_);
    if (before.empty() && udp_swept_.empty()) continue;
    const Status swept = co_await network_.ForgetFlows(
        [before = std::move(before), now = udp_swept_](const Flow& flow) { return IsStale(flow, before, now); });
    if (!swept) log::Warn("UDP flows may stay with pods that have left a Service: {}", swept.error().message);
  }
}

void RuleKeeper::WriteMetrics(MetricsWriter& writer) const {
  writer.Gauge("podloop_service_rules_failing", "1 while the forwarding rules cannot be set.").Add(outcome_ ? 0 : 1);
  writer.Counter("podloop_service_rule_failures_total", "Failed tries to set the forwarding rules.").Add(failures_);
  writer.Counter("podloop_service_rule_restorations_total", "Times that another program changed the forwarding rules.")
      .Add(restorations_);
  writer.Histograms("podloop_service_rule_update_duration_seconds", "How long nft took to set the forwarding rules.")
      .Add(durations_);
}

}  // namespace podloop::services
