#pragma once

// The host's ids that pods' user namespaces are made of. Pure.

#include <span>

#include "base/result.h"
#include "runtime/cri_types.h"

namespace podloop {

struct IdPool {
  uint32_t first = 0;
  uint32_t blocks = 0;
  uint32_t block_size = 0;
  bool operator==(const IdPool&) const = default;
};

// The texts of these files in /etc.
struct AccountFiles {
  std::string passwd;
  std::string subuid;
  std::string subgid;
};

// The subordinate ids of the user "kubelet" if there is one, and otherwise all ids above the first block.
Result<IdPool> PoolOf(const AccountFiles& files, uint32_t block_size);
// The search begins at a block that `seed` picks.
std::optional<cri::IdRange> FindFreeBlock(const IdPool& pool, std::span<const cri::IdRange> taken, uint64_t seed);

}  // namespace podloop
