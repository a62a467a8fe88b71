#pragma once

// Registry credentials in Docker's formats, matched to an image by the kubelet's rules.

#include "api/image_name.h"
#include "api/references.h"
#include "runtime/cri_types.h"

namespace podloop {

// Each entry's `server` is its key in the file.
using Keyring = std::vector<cri::Credentials>;

// A config.json, or with `legacy` a Secret's .dockercfg. An error never quotes the text.
Result<Keyring> ParseDockerConfig(std::string_view text, bool legacy);
Result<Keyring> ParsePullSecret(const DataObject& secret);
// The first config.json in the places where the kubelet looks. Blocks.
Result<Keyring> ReadNodeKeyring(const std::string& root_dir);

// The entries that apply to `image`, the most specific first.
Keyring Matching(const Keyring& keyring, const ImageName& image);

}  // namespace podloop
