#pragma once

// Reads registry credentials in Docker's formats.

#include "api/references.h"
#include "runtime/images/credentials.h"

namespace podloop {

// A config.json, or with `legacy` a Secret's .dockercfg. An error never quotes the text.
Result<Keyring> ParseDockerConfig(std::string_view text, bool legacy);
Result<Keyring> ParsePullSecret(const DataObject& secret);
// The first config.json in the places where the kubelet looks. Blocks.
Result<Keyring> ReadNodeKeyring(const std::string& root_dir);

}  // namespace podloop
