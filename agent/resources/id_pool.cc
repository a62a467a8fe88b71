#include "agent/resources/id_pool.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kPoolOwner = "kubelet";
// The last id is no valid one.
constexpr uint64_t kEndOfIds = UINT32_MAX;

using Fields = std::vector<std::string_view>;

std::vector<Fields> LinesOfAccount(std::string_view text, std::string_view name, std::string_view number = "") {
  std::vector<Fields> lines;
  for (const std::string_view line : Split(text, '\n')) {
    Fields fields = Split(Trim(line), ':');
    if (fields.size() >= 3 && (fields[0] == name || (!number.empty() && fields[0] == number)))
      lines.push_back(std::move(fields));
  }
  return lines;
}

}  // namespace

Result<IdPool> PoolOf(const AccountFiles& files, uint32_t block_size) {
  const std::vector<Fields> account = LinesOfAccount(files.passwd, kPoolOwner);
  if (account.empty()) return IdPool{block_size, static_cast<uint32_t>(kEndOfIds / block_size - 1), block_size};
  const std::vector<Fields> users = LinesOfAccount(files.subuid, kPoolOwner, account[0][2]);
  const std::vector<Fields> groups = LinesOfAccount(files.subgid, kPoolOwner, account[0][2]);
  if (users.size() != 1 || groups.size() != 1 || users[0][1] != groups[0][1] || users[0][2] != groups[0][2])
    return Error{"the user kubelet must have one range in /etc/subuid, and the same in /etc/subgid", Code::kInvalid};
  const uint32_t first = ParseNumber<uint32_t>(users[0][1]).value_or(0);
  const uint32_t count = ParseNumber<uint32_t>(users[0][2]).value_or(0);
  if (first == 0 || count == 0 || first % block_size != 0 || count % block_size != 0) {
    return Error{
        fmt::format("the start and length of kubelet's range in /etc/subuid must be multiples of {}, and not 0",
                    block_size),
        Code::kInvalid};
  }
  return IdPool{first, static_cast<uint32_t>(std::min<uint64_t>(count, kEndOfIds - first) / block_size), block_size};
}

std::optional<cri::IdRange> FindFreeBlock(const IdPool& pool, std::span<const cri::IdRange> taken, uint64_t seed) {
  for (uint64_t step = 0; step < pool.blocks; ++step) {
    const uint64_t first = pool.first + (seed % pool.blocks + step) % pool.blocks * pool.block_size;
    const auto overlaps = [&](const cri::IdRange& other) {
      return other.first < first + pool.block_size && first < uint64_t{other.first} + other.count;
    };
    if (std::ranges::none_of(taken, overlaps)) return cri::IdRange{static_cast<uint32_t>(first), pool.block_size};
  }
  return std::nullopt;
}

}  // namespace podloop
