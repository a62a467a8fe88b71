#include "agent/server/journal_query.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "base/time.h"

namespace podloop {
namespace {

constexpr size_t kMostServices = 4;
constexpr int kMostTailLines = 100'000;
constexpr int kOldestBoot = -100;

bool IsUnitName(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_.:@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= 256 && std::ranges::all_of(name, allowed);
}

}  // namespace

Result<std::vector<std::string>> JournalCommand(const Query& query) {
  std::vector<std::string> command{"journalctl", "--utc", "--no-pager", "--output=short-precise"};
  const std::vector<std::string> services = query.All("query");
  if (services.empty() || services.size() > kMostServices)
    return Error{fmt::format("query must name one file, or 1 to {} services", kMostServices)};
  for (const std::string& service : services) {
    if (!IsUnitName(service)) return Error{"a service's name may hold only letters, digits and -_.:@"};
    command.push_back("--unit=" + service);
  }
  for (const auto& [name, option] : {std::pair("sinceTime", "since"), std::pair("untilTime", "until")}) {
    if (!query.Find(name)) continue;
    const std::optional<WallTime> time = ParseTime(query.Get(name));
    if (!time) return Error{fmt::format("{} must be an RFC 3339 time", name)};
    command.push_back(fmt::format("--{}=@{}", option, std::max<int64_t>(time->time_since_epoch() / 1s, 0)));
  }
  const std::optional<int> lines = query.Find("tailLines") ? ParseNumber<int>(query.Get("tailLines")) : kMostTailLines;
  if (!lines || *lines < 0 || *lines > kMostTailLines)
    return Error{fmt::format("tailLines must be from 0 to {}", kMostTailLines)};
  if (query.Find("tailLines")) command.push_back(fmt::format("--lines={}", *lines));
  if (query.Find("boot")) {
    const std::optional<int> boot = ParseNumber<int>(query.Get("boot"));
    if (!boot || *boot > 0 || *boot < kOldestBoot) return Error{fmt::format("boot must be from {} to 0", kOldestBoot)};
    command.push_back(fmt::format("--boot={}", *boot));
  }
  if (const std::string_view pattern = query.Get("pattern"); !pattern.empty()) {
    if (pattern.find('\0') != std::string_view::npos) return Error{"pattern must not hold a NUL"};
    command.push_back(fmt::format("--grep={}", pattern));
  }
  return command;
}

}  // namespace podloop
