#pragma once

// Where a pod's CPUs, memory and devices are to be. Pure functions.

#include "agent/resources/numa_devices.h"
#include "agent/resources/pinning/shares.h"
#include "agent/resources/pinning/stock.h"

namespace podloop::pinning {

size_t CpusWantedBy(const Stock& stock, const Pod& pod, const Container& container);
Bytes MemoryWantedBy(const Stock& stock, const Pod& pod, const Container& container);

struct PodPlan {
  Shares shares;
  AllowedDevices devices{};
};

// Keeps what the pod has in `held` where that still fits, and finds the rest. A pod that runs is refused only if there
// is too little: it is aligned as well as can be. Errors have kSmtAlignmentError, kTopologyAffinityError or, for a
// shortage, kUnexpectedAdmissionError. They are kInvalid if no other pod's end would help.
Result<PodPlan> PlanPod(const Stock& stock, const SharesByPod& held, const Pod& pod, Occasion occasion,
                        std::vector<UnitPool> devices = {});

// What the containers without CPUs of their own run on. It is never empty under the static policy.
IdSet SharedCpus(const Stock& stock, const SharesByPod& held);

}  // namespace podloop::pinning
