#pragma once

#include <optional>
#include <string_view>

namespace podloop {

struct StopSignal {
  int number;      // The kernel's.
  int cri_number;  // In CRI's enum.
};

// By the name in lifecycle.stopSignal, such as SIGQUIT or SIGRTMIN+3.
std::optional<StopSignal> FindStopSignal(std::string_view name);

}  // namespace podloop
