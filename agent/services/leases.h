#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "base/json.h"

namespace podloop::services {

// Numbers, such as addresses or node ports, that stay with their names. One that is no longer asked for is kept for its
// name, and goes to another only when no other is left.
class Leases {
 public:
  static constexpr size_t kMaxIdle = 500;

  struct Pool {
    uint32_t first = 0;
    uint32_t size = 0;
    uint32_t reserved = 0;  // So many, from the first, are left for those who ask for one by number.
    std::function<bool(uint32_t)> may_choose;
  };
  struct Request {
    std::string name;
    std::string owner;  // Names of one owner may ask for the same number.
    std::optional<uint32_t> wanted{};
  };

  // Takes all that are in use. One gets nothing if its number is an earlier one's or outside the pool, or none is left.
  std::vector<std::optional<uint32_t>> Assign(std::span<const Request> requests, const Pool& pool);
  // Whether Assign has changed a number since the last call.
  bool TakeChanged() { return std::exchange(changed_, false); }

  json::object Encode() const;
  static Leases Decode(JsonView record);

 private:
  struct Lease {
    uint32_t number = 0;
    int64_t round = 0;  // The last in which it was asked for.
  };
  void Grant(const std::string& name, uint32_t number);
  std::optional<uint32_t> Choose(const std::string& name, const Pool& pool) const;
  void ForgetOldest();

  std::map<std::string, Lease, std::less<>> leases_;
  int64_t round_ = 0;
  bool changed_ = false;
};

}  // namespace podloop::services
