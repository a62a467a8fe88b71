#include "runtime/images/credentials.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/net/sha256.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kLargestDockerConfig = 10 << 20;

// A registry key or a repository, taken apart.
struct Place {
  std::string host;
  std::string port;
  std::string path;  // Without a leading slash.
  auto operator<=>(const Place&) const = default;
};

Place PlaceOf(std::string_view registry, std::string_view path) {
  const size_t colon = registry.ends_with(']') ? std::string_view::npos : registry.rfind(':');
  Place place{.host = Lower(registry.substr(0, colon)), .path = std::string(path)};
  if (colon != std::string_view::npos) place.port = registry.substr(colon + 1);
  if (place.host == "index.docker.io" || place.host == "registry-1.docker.io") place.host = "docker.io";
  return place;
}

Place PlaceOfKey(std::string_view key) {
  if (const size_t scheme = key.find("://"); scheme != std::string_view::npos) key.remove_prefix(scheme + 3);
  const std::string_view registry = key.substr(0, key.find('/'));
  std::string_view path = key.substr(std::min(registry.size() + 1, key.size()));
  if (path.starts_with("v1/") || path.starts_with("v2/")) path.remove_prefix(3);
  return PlaceOf(registry, path);
}

bool Covers(const Place& key, const Place& image) {
  const auto label_matches = [](std::string_view pattern, std::string_view label) {
    return pattern == label || fnmatch(std::string(pattern).c_str(), std::string(label).c_str(), 0) == 0;
  };
  return key.port == image.port && image.path.starts_with(key.path) &&
         std::ranges::equal(Split(key.host, '.'), Split(image.host, '.'), label_matches);
}

Result<Login> ParseEntry(std::string_view server, JsonView entry) {
  Login credentials{.server = std::string(server),
                    .username = entry["username"].String(),
                    .password = entry["password"].String(),
                    .email = entry["email"].String(),
                    .identity_token = entry["identitytoken"].String(),
                    .registry_token = entry["registrytoken"].String()};
  std::string auth(Trim(entry["auth"].Text()));
  if (auth.empty()) return credentials;
  auth.append((4 - auth.size() % 4) % 4, '=');
  const std::string pair = DecodeBase64(auth).value_or("");
  const size_t colon = pair.find(':');
  if (colon == std::string::npos) {
    return Error{fmt::format("the auth field of \"{}\" must be base64 of username:password", server), Code::kInvalid};
  }
  credentials.username = pair.substr(0, colon);
  credentials.password = pair.substr(colon + 1);
  return credentials;
}

// Go writes these characters as escapes too.
std::string AsGoWritesIt(const json::object& object) {
  constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {
      {"<", "\\u003c"}, {">", "\\u003e"}, {"&", "\\u0026"}, {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}};
  const std::string plain = json::serialize(object);
  std::string text;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto* escape = std::ranges::find_if(kEscapes, [&](const auto& row) { return rest.starts_with(row.first); });
    const bool found = escape != std::end(kEscapes);
    text += found ? escape->second : rest.substr(0, 1);
    rest.remove_prefix(found ? escape->first.size() : 1);
  }
  return text;
}

}  // namespace

std::string HashOf(const Login& login) {
  const std::pair<const char*, const std::string&> fields[] = {{"username", login.username},
                                                               {"password", login.password},
                                                               {"email", login.email},
                                                               {"identitytoken", login.identity_token},
                                                               {"registrytoken", login.registry_token}};
  json::object set;
  for (const auto& [key, value] : fields) {
    if (!value.empty()) set[key] = value;
  }
  return Sha256Hex(AsGoWritesIt(set));
}

Access AccessThrough(const Login& login) {
  if (login.secret) return {.secrets = {{*login.secret, HashOf(login)}}};
  if (login.account) return {.accounts = {*login.account}};
  return {.everyone = true};
}

Result<Keyring> ParseDockerConfig(std::string_view text, bool legacy) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const auto config = ParseJson(text);
  if (!config || !config->is_object()) return Error{"not a JSON object", Code::kInvalid};
  Keyring keyring;
  for (const auto& [server, entry] : (legacy ? JsonView(*config) : JsonView(*config)["auths"]).Members()) {
    auto credentials = ParseEntry(server, entry);
    if (!credentials) return credentials.error();
    // Docker leaves an empty entry for a login that it keeps in a credential helper.
    if (credentials->username.empty() && credentials->identity_token.empty() && credentials->registry_token.empty()) {
      continue;
    }
    keyring.push_back(std::move(*credentials));
  }
  return keyring;
}

Result<Keyring> ParsePullSecret(const DataObject& secret) {
  const bool legacy = secret.type == "kubernetes.io/dockercfg";
  if (!legacy && secret.type != "kubernetes.io/dockerconfigjson") {
    return Error{"its type must be kubernetes.io/dockerconfigjson or kubernetes.io/dockercfg", Code::kInvalid};
  }
  const std::string key = legacy ? ".dockercfg" : ".dockerconfigjson";
  const auto text = secret.data.find(key);
  if (text == secret.data.end()) return Error{"it has no key " + key, Code::kInvalid};
  return ParseDockerConfig(text->second, legacy);
}

Result<Keyring> ReadNodeKeyring(const std::string& root_dir) {
  // systemd sets no HOME for a service unless it names a user.
  const char* variable = std::getenv("HOME");
  const std::string home = variable != nullptr ? variable : "/root";
  const std::string paths[] = {root_dir + "/config.json", "config.json", home + "/.docker/config.json",
                               "/.docker/config.json"};
  for (const std::string& path : paths) {
    if (!PathExists(path)) continue;
    const auto text = ReadFile(path, kLargestDockerConfig);
    if (!text) return text.error();
    auto keyring = ParseDockerConfig(*text, /*legacy=*/false);
    if (!keyring) return Error{path + ": " + keyring.error().message, Code::kInvalid};
    return keyring;
  }
  return Keyring();
}

bool MatchesImage(std::string_view pattern, const ImageName& image) {
  const std::string_view registry = pattern.substr(0, pattern.find('/'));
  return Covers(PlaceOf(registry, pattern.substr(std::min(registry.size() + 1, pattern.size()))),
                PlaceOf(image.registry, image.path));
}

Keyring Matching(const Keyring& keyring, const ImageName& image) {
  const Place wanted = PlaceOf(image.registry, image.path);
  Keyring found;
  std::ranges::copy_if(keyring, std::back_inserter(found),
                       [&](const Login& entry) { return Covers(PlaceOfKey(entry.server), wanted); });
  // Reverse order puts a longer path before its prefix, and a name before a glob.
  std::ranges::sort(found, std::greater(), [](const Login& entry) { return PlaceOfKey(entry.server); });
  return found;
}

}  // namespace podloop
