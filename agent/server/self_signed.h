#pragma once

#include <string>
#include <vector>

#include "base/net/tls.h"

namespace podloop {

// The pair in kubelet.crt and kubelet.key of `folder`. It is made if there is none, and made again if it is podloop's
// own and has expired or does not cover `node_name` and `hosts`. Any other may be the operator's, and stays. Blocks.
Result<KeyPair> LoadOrMakeSelfSigned(const std::string& folder, const std::string& node_name,
                                     const std::vector<std::string>& hosts, WallTime now);

// Blocks.
Result<KeyPair> ReadKeyPair(const std::string& certificate_path, const std::string& key_path);

}  // namespace podloop
