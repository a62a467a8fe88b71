#pragma once

#include "agent/services/network.h"
#include "base/loop/async.h"
#include "base/metrics.h"
#include "base/process/command.h"

namespace podloop::services {

using Runner = std::function<Task<Result<CommandExit>>(Command)>;

// Keeps podloop's table as it is wanted: after a change, a failure of nft, or a firewall's reload. It leaves the table
// alone until the first Want.
class RuleKeeper {
 public:
  // `on_outcome` is called when table() or outcome() has changed.
  RuleKeeper(Loop& loop, Network& network, Runner run, std::function<void()> on_outcome);

  // Changes that come while nft runs share one more run.
  void Want(Forwarding forwarding);
  // Waits until all that has been wanted so far has been tried. A failure is not waited out, but tried once more.
  Task<Status> Settle(TimePoint deadline);

  const Forwarding& wanted() const { return wanted_; }
  bool IsBusy() const { return tried_turn_ < wanted_turn_; }
  // At first, what an earlier agent has left.
  const TableState& table() const { return table_; }
  const Status& outcome() const { return outcome_; }
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  void TakeTurn();
  void Watch();
  Task<> Work();
  void Doubt();
  Task<> Verify();
  Task<Status> Apply();
  Task<Status> RunNft(std::string script);
  Task<> SweepFlows();

  Loop& loop_;
  Network& network_;
  Runner run_;
  std::function<void()> on_outcome_;
  Forwarding wanted_;
  TableState table_;
  Status outcome_;
  uint64_t wanted_turn_ = 0;
  uint64_t tried_turn_ = 0;
  bool doubted_ = false;  // The table is to be verified once no change is under way.
  Duration retry_delay_{};

  std::vector<Forward> udp_applied_;
  std::vector<Forward> udp_swept_;
  bool must_sweep_ = false;

  uint64_t failures_ = 0;
  uint64_t restorations_ = 0;
  Histogram durations_;

  Subscription watch_;
  Timer retry_;
  Timer verify_;
  Condition tried_;
  TaskGroup sweeping_;
  TaskGroup verifying_;
  TaskGroup working_;
};

}  // namespace podloop::services
