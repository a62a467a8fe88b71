#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/ids.h"

namespace podloop::dra {

struct ClaimName {
  std::string ns;
  std::string name;
  auto operator<=>(const ClaimName&) const = default;
  std::string Text() const { return ns + "/" + name; }
};

// A device as its driver has prepared it.
struct Device {
  std::string pool;
  std::string name;
  std::vector<std::string> requests{};  // Empty: it serves them all.
  std::vector<std::string> cdi_devices{};
  std::optional<std::string> share_id{};
  bool operator==(const Device&) const = default;
};

// What is known of one driver's work on a claim.
enum class Preparation {
  kNone,        // It was never asked, or has unprepared the claim.
  kPossible,    // A call may have been carried out, wholly or in part.
  kRemembered,  // An earlier agent had it prepared. A reboot may have undone that.
  kDone,
};

struct DriverPart {
  Preparation preparation = Preparation::kNone;
  std::vector<Device> devices{};
  bool operator==(const DriverPart&) const = default;
};

// Each device that the scheduler has allocated, as driver/pool/name, and whether the claim has it to itself.
using Allocation = std::map<std::string, bool>;

struct Claim {
  std::string uid;
  std::set<PodUid> users{};
  std::map<std::string, DriverPart> parts{};  // By driver.
  std::optional<Allocation> allocation{};     // The kubelet does not record it.
  bool operator==(const Claim&) const = default;
};

using Claims = std::map<ClaimName, Claim>;

inline std::string DevicePath(const std::string& driver, const std::string& pool, const std::string& name) {
  return driver + "/" + pool + "/" + name;
}

}  // namespace podloop::dra
