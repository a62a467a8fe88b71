#include "agent/config/credential_providers.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "api/document/document.h"
#include "api/schema/formats.h"
#include "base/files.h"
#include "base/text.h"

namespace podloop::config {
namespace {

constexpr std::string_view kProvidersFlag = "--image-credential-provider-config";
constexpr std::string_view kProgramsFlag = "--image-credential-provider-bin-dir";
constexpr std::string_view kProviderVersion = "credentialprovider.kubelet.k8s.io/v1";

using Choices = std::initializer_list<std::string_view>;

bool IsFolder(const std::string& path) {
  struct stat there{};
  return stat(path.c_str(), &there) == 0 && S_ISDIR(there.st_mode);
}

// A value with its place in the file.
struct Spot {
  JsonView value;
  std::string path;

  Spot operator[](std::string_view key) const {
    return {value[key], fmt::format("{}{}{}", path, path.empty() ? "" : ".", key)};
  }
};

// No message quotes an argument or a variable's value, which may be secret.
class ProviderFileReader {
 public:
  ProviderFileReader(const std::string& file, const Document& document, Values& values)
      : file_(file), document_(document), values_(values) {}

  void AddTo(std::vector<CredentialProvider>& providers) {
    const Spot root{document_.value, ""};
    if (!CheckFields(root, {"apiVersion", "kind", "providers"})) return;
    OneOf(root["kind"], {"CredentialProviderConfig"});
    OneOf(root["apiVersion"],
          {"kubelet.config.k8s.io/v1", "kubelet.config.k8s.io/v1beta1", "kubelet.config.k8s.io/v1alpha1"});
    for (const Problem& duplicate : document_.duplicates) values_.Report(duplicate);
    for (const Spot& entry : Items(root["providers"], /*required=*/true)) {
      if (!CheckFields(
              entry, {"name", "matchImages", "defaultCacheDuration", "apiVersion", "args", "env", "tokenAttributes"})) {
        continue;
      }
      CredentialProvider provider = ReadProvider(entry);
      if (!provider.name.empty() && std::ranges::count(providers, provider.name, &CredentialProvider::name) > 0) {
        Report(entry["name"], fmt::format("another provider is named \"{}\" too", provider.name));
      }
      providers.push_back(std::move(provider));
    }
  }

 private:
  CredentialProvider ReadProvider(const Spot& entry) {
    CredentialProvider provider{
        .name = RequiredText(entry["name"]),
        .default_cache_duration = CacheDuration(entry["defaultCacheDuration"]),
        .api_version = OneOf(entry["apiVersion"], {kProviderVersion, "credentialprovider.kubelet.k8s.io/v1beta1",
                                                   "credentialprovider.kubelet.k8s.io/v1alpha1"})};
    if (!provider.name.empty()) provider.program = ProgramOf(entry["name"]);
    for (const Spot& pattern : Items(entry["matchImages"], /*required=*/true)) {
      provider.match_images.push_back(ImagePattern(pattern));
    }
    for (const Spot& argument : Items(entry["args"])) provider.args.push_back(Text(argument));
    for (const Spot& variable : Items(entry["env"])) {
      if (!CheckFields(variable, {"name", "value"})) continue;
      provider.env.push_back(RequiredText(variable["name"]) + "=" + Text(variable["value"]));
    }
    if (const Spot token = entry["tokenAttributes"]; token.value) {
      if (provider.api_version != kProviderVersion) Report(token, fmt::format("needs apiVersion {}", kProviderVersion));
      provider.token = ReadTokenAttributes(token);
    }
    return provider;
  }

  CredentialProvider::TokenAttributes ReadTokenAttributes(const Spot& spot) {
    if (!CheckFields(spot, {"serviceAccountTokenAudience", "cacheType", "requireServiceAccount",
                            "requiredServiceAccountAnnotationKeys", "optionalServiceAccountAnnotationKeys"})) {
      return {};
    }
    const Spot require = spot["requireServiceAccount"];
    std::set<std::string> keys;
    CredentialProvider::TokenAttributes token{
        .audience = RequiredText(spot["serviceAccountTokenAudience"]),
        .cache_by_token = OneOf(spot["cacheType"], {"Token", "ServiceAccount"}) == "Token",
        .require_account = require.value.Bool(),
        .required_annotations = AnnotationKeys(spot["requiredServiceAccountAnnotationKeys"], keys),
        .optional_annotations = AnnotationKeys(spot["optionalServiceAccountAnnotationKeys"], keys)};
    if (!require.value.OptionalBool()) {
      Report(require, "must be true or false");
    } else if (!token.require_account && !token.required_annotations.empty()) {
      Report(require, "must be true when there are requiredServiceAccountAnnotationKeys");
    }
    return token;
  }

  std::vector<std::string> AnnotationKeys(const Spot& list, std::set<std::string>& seen) {
    std::vector<std::string> keys;
    for (const Spot& item : Items(list)) {
      const std::string& key = keys.emplace_back(Text(item));
      if (const std::string_view fault = SyntaxFault(Syntax::kAnnotationKey, key); !fault.empty()) {
        Report(item, std::string(fault));
      } else if (!seen.insert(key).second) {
        Report(item, fmt::format("\"{}\" is listed twice", key));
      }
    }
    return keys;
  }

  std::string ProgramOf(const Spot& name) {
    if (name.value.Text().find_first_of("/ ") != std::string_view::npos) {
      Report(name, fmt::format("must be the name of a file in {}, with no slash or space", kProgramsFlag));
      return "";
    }
    const std::string folder = values_.Text(kProgramsFlag);
    std::string program = folder + "/" + name.value.String();
    // A missing folder has been reported.
    if (!IsFolder(folder)) return program;
    if (IsFolder(program)) {
      Report(name, program + " is a folder; it must be the provider's program");
    } else if (const int number = access(program.c_str(), X_OK) == 0 ? 0 : errno; number != 0) {
      Report(name, SystemError("cannot run " + program, number).message);
    }
    return program;
  }

  std::string ImagePattern(const Spot& spot) {
    std::string pattern = RequiredText(spot);
    const std::string_view host = std::string_view(pattern).substr(0, pattern.find('/'));
    const size_t colon = host.ends_with(']') ? std::string_view::npos : host.rfind(':');
    const bool bad_port =
        colon != std::string_view::npos && host.find_first_not_of("0123456789", colon + 1) != std::string_view::npos;
    if (bad_port || host.find_first_of(" \t\r\n") != std::string_view::npos) {
      Report(spot, fmt::format("must be like *.example.com:5000/team, with * only in the host, got \"{}\"", pattern));
    } else if (pattern.find("://") != std::string::npos || pattern.find('*', host.size()) != std::string::npos) {
      Report(spot, "matches no image: leave out the scheme, and use * only in the host", Severity::kWarning);
    }
    return pattern;
  }

  Duration CacheDuration(const Spot& spot) {
    const std::optional<Duration> duration = ParseDuration(spot.value.Text());
    if (!duration || *duration < 0s) Report(spot, "must be a duration such as 12h, or 0s for no caching");
    return duration.value_or(0s);
  }

  // False if it is no map at all. A misspelt field is an error, as for the kubelet: it could widen who gets a login.
  bool CheckFields(const Spot& spot, Choices known) {
    if (!spot.value || !spot.value.Value().is_object()) {
      Report(spot, fmt::format("must be a map, with fields such as {}", *known.begin()));
      return false;
    }
    for (const auto& member : spot.value.Members()) {
      const std::string_view key = member.key();
      if (std::ranges::count(known, key) > 0) continue;
      const std::string hint = DidYouMean(key, known);
      Report(spot[key], hint.empty() ? "unknown field" : "unknown field; " + hint);
    }
    return true;
  }

  std::vector<Spot> Items(const Spot& list, bool required = false) {
    if (list.value && !list.value.Value().is_array()) {
      Report(list, "must be a list");
    } else if (required && list.value.Items().empty()) {
      Report(list, "needs at least one entry");
    }
    std::vector<Spot> items;
    for (const JsonView item : list.value.Items())
      items.push_back({item, fmt::format("{}[{}]", list.path, items.size())});
    return items;
  }

  std::string Text(const Spot& spot) {
    if (spot.value && !spot.value.Value().is_string()) Report(spot, "must be text; put it in quotes");
    return spot.value.String();
  }

  std::string RequiredText(const Spot& spot) {
    if (!spot.value || spot.value.Value() == "") Report(spot, "is required");
    return Text(spot);
  }

  std::string OneOf(const Spot& spot, Choices choices) {
    if (std::ranges::count(choices, spot.value.Text()) == 0) {
      Report(spot, fmt::format("must be {}", fmt::join(choices, " or ")));
    }
    return spot.value.String();
  }

  void Report(const Spot& spot, std::string message, Severity severity = Severity::kError) {
    values_.Report({file_, std::max(document_.LineOf(spot.path), 1), spot.path, std::move(message), severity});
  }

  const std::string& file_;
  const Document& document_;
  Values& values_;
};

Result<std::vector<std::string>> ProviderFiles(const std::string& path) {
  if (!IsFolder(path)) return std::vector{path};
  const auto names = ListFolder(path);
  if (!names) return names.error();
  std::vector<std::string> files;
  for (const std::string& name : *names) {
    std::string file = fmt::format("{}/{}", path, name);
    const bool named = name.ends_with(".json") || name.ends_with(".yaml") || name.ends_with(".yml");
    if (named && !IsFolder(file)) files.push_back(std::move(file));
  }
  if (files.empty()) return Error{path + " holds no .json, .yaml or .yml file"};
  return files;
}

void ReadProviderFile(const std::string& file, Values& values, std::vector<CredentialProvider>& providers) {
  const auto bytes = ReadFile(file, kMaxFileBytes);
  if (!bytes) return values.Reject(kProvidersFlag, bytes.error().message);
  const Documents read = ReadDocuments(*bytes, file);
  if (read.error) return values.Report(*read.error);
  if (read.documents.empty()) {
    return values.Report({.file = file, .message = "is empty; it must hold a CredentialProviderConfig"});
  }
  ProviderFileReader(file, read.documents.front(), values).AddTo(providers);
  if (read.documents.size() > 1) {
    values.Report({.file = file,
                   .line = read.documents[1].LineOf(),
                   .message = "only the first document is read; name a folder, with a file for each",
                   .severity = Severity::kWarning});
  }
}

}  // namespace

std::vector<CredentialProvider> ReadCredentialProviders(Values& values) {
  const std::string path = values.Text(kProvidersFlag);
  const std::string programs = values.Text(kProgramsFlag);
  if (path.empty()) {
    if (!programs.empty()) values.Warn(kProgramsFlag, fmt::format("has no effect without {}", kProvidersFlag));
    return {};
  }
  if (programs.empty()) {
    values.Reject(kProvidersFlag, fmt::format("needs {}, the folder of the providers' programs", kProgramsFlag));
  } else if (!IsFolder(programs)) {
    values.Reject(kProgramsFlag, "there is no folder " + programs);
  }
  const auto files = ProviderFiles(path);
  if (!files) {
    values.Reject(kProvidersFlag, files.error().message);
    return {};
  }
  std::vector<CredentialProvider> providers;
  for (const std::string& file : *files) ReadProviderFile(file, values, providers);
  return providers;
}

}  // namespace podloop::config
