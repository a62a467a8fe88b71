#pragma once

#include "test/sim/apps/node/chart.h"
#include "test/sim/workloads.h"

namespace podloop {

// Writes one app's charts, each a random edit of the last good one. A part's strategy and Job rules never change.
class Author {
 public:
  Author(Dice& dice, std::string ns);

  Chart Good();
  // It can never become Ready: a part is deaf or crashes, its configuration is bad, or its hook fails.
  Chart Bad();
  // It is good once `image` is there.
  Chart Needing(std::string image);
  Chart Invalid() const;
  // For an app that is deleted, and whose Jobs may therefore run again.
  void BeginAfresh();

 private:
  Part NewServer(WorkloadKind kind, std::string name);
  Part NewJob(WorkloadKind kind, std::string name);
  void Edit(Chart& chart);

  Dice& dice_;
  Chart good_;
  int serial_ = 1;
};

}  // namespace podloop
