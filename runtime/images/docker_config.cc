#include "runtime/images/docker_config.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kLargestDockerConfig = 10 << 20;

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

}  // namespace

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

}  // namespace podloop
