#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace podloop {

// What a request may show of a key, in DER. Older API servers take the first two, and newer ones the third.
struct KeyEvidence {
  std::string public_key;    // PKIX.
  std::string proof;         // A signature over the pod's uid.
  std::string stub_request;  // PKCS#10, with no subject and no extensions.
};

struct PodKey {
  std::string secret;  // PKCS#8 in PEM.
  KeyEvidence evidence;
};

// `type` is a podCertificate's keyType. Blocks, and for a slow type it may do so for seconds.
Result<PodKey> NewPodKey(std::string_view type, std::string_view pod_uid);
inline bool IsSlowToMake(std::string_view type) { return type.starts_with("RSA"); }

}  // namespace podloop
