#pragma once

// Registry credentials, matched to an image by the kubelet's rules.

#include "api/image_name.h"
#include "runtime/images/pull_record.h"

namespace podloop {

struct Login {
  std::string server;  // Its key in the file.
  std::string username;
  std::string password;
  std::string email;
  std::string identity_token;
  std::string registry_token;
  // Whose it is. With neither it is the node's.
  std::optional<Coordinates> secret;
  std::optional<Coordinates> account;
};
using Keyring = std::vector<Login>;

// The kubelet's credentialHash.
std::string HashOf(const Login& login);
// Who may use an image that `login` has pulled.
Access AccessThrough(const Login& login);

// For an entry of a provider's matchImages.
bool MatchesImage(std::string_view pattern, const ImageName& image);
// The entries that apply to `image`, the most specific first.
Keyring Matching(const Keyring& keyring, const ImageName& image);

}  // namespace podloop
