#pragma once

// Who may use an image that is on the node. Pure functions.

#include <span>

#include "api/image_name.h"
#include "api/settings.h"
#include "runtime/cri_types.h"
#include "runtime/images/credentials.h"

namespace podloop {

// The names of a runtime's list, without any that is malformed.
std::vector<ImageName> ParseListed(const std::vector<std::string>& listed);
// Whether the runtime could list as `listed` what was asked for as `asked`. CRI-O resolves a short name in registries
// of its own choice.
bool IsSameRepository(const ImageName& asked, const ImageName& listed);
// Whether `image` has the tag or the digest of `asked`.
bool GoesBy(const cri::Image& image, const ImageName& asked);
// A pull leaves the registry's digest under the repository's name. An import leaves none there.
bool HasDigestIn(const cri::Image& image, const ImageName& repository);
bool LooksImported(const cri::Image& image, const ImageName& name);

// What is known of where one image came from.
struct PullEvidence {
  const PullRecord* record = nullptr;
  bool unreadable = false;              // There is a record that cannot be read.
  std::vector<ImageName> intents;       // Pulls that may have brought it, and that are not in the record yet.
  std::set<std::string> had_digest_in;  // The record's repositories in which it has been seen with a digest.
};

// Of an image under one of its names, from the most closed to the most open.
enum class Standing {
  kGuarded,        // Only for those whom the record names.
  kLooksImported,  // But so does an image for a moment, while the runtime names it after a pull or removes it.
  kPreloaded,      // No agent pulled it, or one that kept no records.
  kPublic,
};
Standing StandingOf(const cri::Image& image, const ImageName& name, const PullEvidence& evidence);

// The other repositories whose names `image` had before it was pulled for the first time, as `pulled`.
std::set<std::string> EarlierRepositories(const cri::Image& image, const ImageName& pulled,
                                          std::span<const ImageName> other_pulls);

// Whether the policy lets any pod use the repository, whoever pulled from it.
bool IsExempt(const ImageSettings& settings, const ImageName& name);
bool TrustsPreloaded(const ImageSettings& settings);

// The first of a pod's logins that `access` knows: by its hash, or else as a later content of the same Secret.
const Login* FindHolder(const Access& access, const Keyring& logins);

}  // namespace podloop
