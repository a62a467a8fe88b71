#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/net/url.h"

namespace podloop {

// What a kubeconfig gives either inline or as the name of a file, which may change while the agent runs.
struct InlineOrFile {
  std::string data;
  std::string path;

  bool empty() const { return data.empty() && path.empty(); }
  // Blocks.
  Result<std::string> Read() const;
};

// A program that prints an ExecCredential.
struct CredentialPlugin {
  std::vector<std::string> command;
  std::vector<std::string> environment;  // NAME=value, on top of the agent's own.
};

// The cluster and the user that a kubeconfig's current context selects.
struct Kubeconfig {
  Url server;
  InlineOrFile authority;  // Empty: the system's CAs.
  bool insecure = false;
  std::string server_name;
  std::optional<Url> proxy;

  InlineOrFile certificate;
  InlineOrFile key;
  InlineOrFile token;
  std::string basic_auth;  // user:password
  std::optional<CredentialPlugin> plugin;

  json::object cluster;  // As it was written, with an absolute path.
};

// Blocks. An error names the file, the line and the field, and never quotes a secret.
Result<Kubeconfig> LoadKubeconfig(const std::string& path);
// The text of a kubeconfig for the same cluster whose user is the certificate and key in one PEM file.
std::string KubeconfigWithCertificate(const Kubeconfig& from, const std::string& pem_path);
std::string AbsolutePath(const std::string& path);

}  // namespace podloop
