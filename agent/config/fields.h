#pragma once

// Every field of a v1beta1 KubeletConfiguration, every flag of the kubelet, and podloop's own flags.

#include <span>
#include <string_view>

namespace podloop::config {

enum class Type {
  kBool,
  kInt,
  kCount,  // A whole number where 0 stands for the default, as 0s and "" do below.
  kDuration,
  kDurationOrOff,  // Off when it is negative, or 0 in a flag.
  kText,
  kPath,  // Relative to the file that names it.
  kPathOrNone,
  kList,
  kMap,
  kGates,
  kHeaders,
  kTaints,
  kNodeAmounts,  // Resources by NUMA node.
  kAny,
};

enum class Support {
  kHonoured,
  kCarried,  // Named in a warning unless it has its default value.
  kRefused,  // Stops start-up unless it has its default value.
};

struct Field {
  std::string_view name;  // Dotted where it is nested; empty for what is only a flag.
  std::string_view flag;  // With its dashes; empty if there is none.
  Type type;
  Support support;
  std::string_view fallback;  // The default, spelled as a flag's value.
  std::string_view help;

  std::string_view key() const { return name.empty() ? flag : name; }
};

std::span<const Field> Fields();
// By key; null if there is none.
const Field* FindField(std::string_view key);

}  // namespace podloop::config
