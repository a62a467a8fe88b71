#include "agent/cluster/transport/kubeconfig.h"

#include <fmt/core.h>

#include <filesystem>

#include "api/document/document.h"
#include "base/files.h"
#include "base/text.h"

namespace podloop {
namespace {

// A part of the file, with its path for messages.
struct Section {
  JsonView fields;
  std::string path;
  JsonView operator[](std::string_view key) const { return fields[key]; }
};

// Keeps the first error and reads on, so that each step need not be checked.
class KubeconfigReader {
 public:
  KubeconfigReader(const Document& document, std::string file)
      : document_(document), root_{document.value, ""}, file_(std::move(file)) {}

  Result<Kubeconfig> Read() {
    const Section context = Named("context", root_, "current-context");
    ReadCluster(Named("cluster", context, "cluster"));
    if (!context["user"].Text().empty()) ReadUser(Named("user", context, "user"));
    if (error_) return *error_;
    return std::move(config_);
  }

 private:
  void Fail(const Section& section, std::string_view key, std::string_view problem) {
    const std::string field = section.path + std::string(key);
    if (!error_)
      error_ = {fmt::format("{}:{}: {}: {}", file_, document_.LineOf(field), field, problem), Code::kInvalid};
  }

  // The entry of the list "<kind>s" that `from[key]` names.
  Section Named(const std::string& kind, const Section& from, std::string_view key) {
    const std::string_view name = from[key].Text();
    const json::array& entries = root_[kind + "s"].Items();
    for (size_t i = 0; i < entries.size(); ++i) {
      const JsonView entry(entries[i]);
      if (entry["name"].Text() == name) return {entry[kind], fmt::format("{}s[{}].{}.", kind, i, kind)};
    }
    Fail(from, key, name.empty() ? "must name a " + kind : fmt::format("there is no {} named \"{}\"", kind, name));
    return {};
  }

  std::string BesideFile(const std::string& path) const {
    return path.empty() || path.starts_with('/') ? path : AbsolutePath(ParentOf(file_) + "/" + path);
  }

  InlineOrFile Pem(const Section& section, const std::string& key) {
    std::string encoded = section[key + "-data"].String();
    std::erase_if(encoded, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
    if (encoded.empty()) return {.path = BesideFile(section[key].String())};
    const std::optional<std::string> data = DecodeBase64(encoded);
    if (!data) Fail(section, key + "-data", "is not base64");
    return {.data = data.value_or("")};
  }

  Url UrlAt(const Section& section, std::string_view key) {
    const std::string text = section[key].String();
    const Result<Url> url = ParseUrl(text.find("://") == std::string::npos ? "https://" + text : text);
    if (!url) Fail(section, key, text.empty() ? "is missing" : url.error().message);
    return url ? *url : Url();
  }

  void ReadCluster(const Section& cluster) {
    config_.server = UrlAt(cluster, "server");
    config_.authority = Pem(cluster, "certificate-authority");
    config_.insecure = cluster["insecure-skip-tls-verify"].Bool();
    if (config_.insecure && !config_.authority.empty()) {
      Fail(cluster, "insecure-skip-tls-verify", "cannot be used together with a certificate authority");
    }
    config_.server_name = cluster["tls-server-name"].String();
    if (const std::string_view proxy = cluster["proxy-url"].Text(); proxy.starts_with("http://")) {
      config_.proxy = UrlAt(cluster, "proxy-url");
    } else if (!proxy.empty()) {
      Fail(cluster, "proxy-url", "must start with http://; podloop supports no other kind of proxy");
    }
    config_.cluster = cluster.fields.Members();
    if (!config_.authority.path.empty()) config_.cluster["certificate-authority"] = config_.authority.path;
  }

  void ReadUser(const Section& user) {
    config_.certificate = Pem(user, "client-certificate");
    config_.key = Pem(user, "client-key");
    if (!config_.certificate.empty() && config_.key.empty()) Fail(user, "client-key", "is needed with a certificate");
    config_.token.path = BesideFile(user["tokenFile"].String());
    if (config_.token.path.empty()) config_.token.data = user["token"].String();
    if (!user["username"].Text().empty())
      config_.basic_auth = user["username"].String() + ":" + user["password"].String();
    if (user["exec"]) ReadPlugin({user["exec"], user.path + "exec."});
    if (user["auth-provider"]) Fail(user, "auth-provider", "is not supported; use an exec plugin");
    if (!user["as"].Text().empty()) Fail(user, "as", "impersonation is not supported");
  }

  void ReadPlugin(const Section& exec) {
    const std::string program = exec["command"].String();
    if (program.empty()) Fail(exec, "command", "is missing");
    if (!exec["apiVersion"].Text().starts_with("client.authentication.k8s.io/v1")) {
      Fail(exec, "apiVersion", "must be client.authentication.k8s.io/v1 or v1beta1");
    }
    if (exec["interactiveMode"].Text() == "Always") Fail(exec, "interactiveMode", "an agent has no terminal");
    CredentialPlugin& plugin = config_.plugin.emplace();
    plugin.command = exec["args"].Strings();
    plugin.command.insert(plugin.command.begin(),
                          program.find('/') == std::string::npos ? program : BesideFile(program));
    for (const JsonView variable : exec["env"].Items()) {
      plugin.environment.push_back(variable["name"].String() + "=" + variable["value"].String());
    }
    json::object spec{{"interactive", false}};
    if (exec["provideClusterInfo"].Bool()) spec["cluster"] = ClusterInfo();
    const json::object info{{"kind", "ExecCredential"}, {"apiVersion", exec["apiVersion"].Text()}, {"spec", spec}};
    plugin.environment.push_back("KUBERNETES_EXEC_INFO=" + json::serialize(info));
  }

  json::object ClusterInfo() const {
    json::object info = config_.cluster;
    const json::value extensions = info["extensions"];
    for (const JsonView extension : JsonView(extensions).Items()) {
      if (extension["name"].Text() == "client.authentication.k8s.io/exec")
        info["config"] = extension["extension"].Value();
    }
    info.erase("extensions");
    info.erase("certificate-authority");
    if (const auto pem = config_.authority.Read(); pem && !pem->empty()) {
      info["certificate-authority-data"] = EncodeBase64(*pem);
    }
    return info;
  }

  const Document& document_;
  Section root_;
  std::string file_;
  Kubeconfig config_;
  std::optional<Error> error_;
};

}  // namespace

Result<std::string> InlineOrFile::Read() const {
  if (path.empty()) return data;
  return ReadFile(path, 1 << 20);
}

Result<Kubeconfig> LoadKubeconfig(const std::string& path) {
  const Result<std::string> bytes = ReadFile(path, kMaxFileBytes);
  if (!bytes) return bytes.error();
  const Documents read = ReadDocuments(*bytes, path);
  if (read.error) return Error{Describe(*read.error), Code::kInvalid};
  if (read.documents.empty()) return Error{path + " is empty", Code::kInvalid};
  return KubeconfigReader(read.documents.front(), path).Read();
}

std::string KubeconfigWithCertificate(const Kubeconfig& from, const std::string& pem_path) {
  // JSON values are valid YAML, and need no quoting rules of their own.
  std::string cluster;
  for (const auto& [key, value] : from.cluster) {
    cluster += fmt::format("    {}: {}\n", std::string_view(key),
                           key == "server" ? from.server.Text() : json::serialize(value));
  }
  return fmt::format(R"(apiVersion: v1
kind: Config
clusters:
- name: default-cluster
  cluster:
{0}users:
- name: default-auth
  user:
    client-certificate: {1}
    client-key: {1}
contexts:
- name: default-context
  context:
    cluster: default-cluster
    namespace: default
    user: default-auth
current-context: default-context
)",
                     cluster, json::serialize(json::value(pem_path)));
}

std::string AbsolutePath(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored).string();
}

}  // namespace podloop
