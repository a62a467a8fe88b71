#include "api/schema/validation.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/schema/annotations.h"
#include "api/schema/pod_codec.h"
#include "api/schema/support.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kMaxAnnotationBytes = 256 << 10;
constexpr size_t kMaxDataBytes = 1 << 20;

size_t TotalBytes(const StringMap& map, bool with_keys) {
  size_t bytes = 0;
  for (const auto& [key, value] : map) bytes += value.size() + (with_keys ? key.size() : 0);
  return bytes;
}

void ValidateAnnotationSize(const Cursor& annotations) {
  annotations.FailIf(TotalBytes(annotations.Map(), true) > kMaxAnnotationBytes, "must be at most 256 KiB in all");
}

void ValidateDns(const Cursor& spec) {
  const Cursor servers = spec["dnsConfig"]["nameservers"];
  servers.FailIf(!servers && spec["dnsPolicy"].Text() == "None", "is required when dnsPolicy is None");
  servers.FailIf(servers.Items().size() > 3, "must have at most 3 servers");
  const Cursor searches = spec["dnsConfig"]["searches"];
  searches.FailIf(searches.Items().size() > 32, "must have at most 32 domains");
  searches.FailIf(Join(searches.Strings(), " ").size() > 2048, "must be at most 2048 characters in all");
}

void ValidateHostnameOverride(const Cursor& spec) {
  const Cursor name = spec["hostnameOverride"];
  name.FailIf(name.Text().size() > 64, "must be at most 64 characters");
  if (spec["hostNetwork"].Bool()) name.Forbid("cannot be used with hostNetwork");
  if (spec["setHostnameAsFQDN"].Bool()) name.Forbid("cannot be used with setHostnameAsFQDN");
}

void ValidatePodAnnotations(const Cursor& pod) {
  const Cursor annotations = pod["metadata"]["annotations"];
  ValidateAnnotationSize(annotations);
  if (!pod["spec"]["nodeName"]) annotations["kubernetes.io/config.mirror"].Forbid("needs spec.nodeName");
  if (const Cursor cost = annotations["controller.kubernetes.io/pod-deletion-cost"]) {
    cost.FailIf(!ParseNumber<int32_t>(cost.Text()) || (cost.Text().starts_with('0') && cost.Text() != "0"),
                "must be a 32-bit whole number");
  }
  if (const Cursor old = annotations["scheduler.alpha.kubernetes.io/tolerations"]; !old.Text().empty()) {
    const Result<json::value> list = ParseJson(old.Text());
    old.FailIf(!list || !(list->is_array() || list->is_null()), "must be a JSON list of tolerations");
  }
  CheckPodloopAnnotations(annotations);
}

// The agent makes such a folder as root with mode 0755, and fsGroup does not apply to it.
void WarnOfUnwritableFolders(const Cursor& spec) {
  std::map<std::string_view, std::string_view> created;
  for (const JsonView volume : spec["volumes"].Items()) {
    if (volume["hostPath"]["type"].Text() == "DirectoryOrCreate") {
      created.emplace(volume["name"].Text(), volume["hostPath"]["path"].Text());
    }
  }
  for (const Cursor& container : ContainersOf(spec)) {
    const auto effective = [&](std::string_view key) {
      const JsonView own = container.view()["securityContext"][key];
      return own ? own : spec.view()["securityContext"][key];
    };
    const bool is_root = effective("runAsUser") ? effective("runAsUser").Int() == 0 : !effective("runAsNonRoot").Bool();
    for (const Cursor& mount : container["volumeMounts"].Each()) {
      const auto folder = created.find(mount["name"].Text());
      if (is_root) {
        // It may be an init container that hands the folder over.
        if (folder != created.end() && container.path().find("initContainers") != std::string::npos)
          created.erase(folder);
      } else if (folder != created.end() && !mount["readOnly"].Bool()) {
        mount.Warn(
            fmt::format("DirectoryOrCreate makes {} owned by root, so this non-root container cannot write to "
                        "it; create it with the right owner and use type: Directory",
                        Quoted(folder->second)));
      }
    }
  }
}

void ValidateSecretType(const Cursor& secret, const DataObject& data) {
  const Cursor place = secret[secret["stringData"] ? "stringData" : "data"];
  const auto require = [&](bool present, std::string_view what) {
    if (!present) place.Fail(fmt::format("a Secret of type {} needs {}", data.type, what));
  };
  const auto has = [&](std::string_view key) { return data.data.contains(key); };
  if (data.type == "kubernetes.io/dockercfg" || data.type == "kubernetes.io/dockerconfigjson") {
    const std::string key = "." + data.type.substr(data.type.find('/') + 1);
    const Result<json::value> config = ParseJson(has(key) ? data.data.at(key) : "");
    require(config && (config->is_object() || config->is_null()), "a JSON object under the key " + key);
  } else if (data.type == "kubernetes.io/basic-auth") {
    require(has("username") || has("password"), "the key username or password");
  } else if (data.type == "kubernetes.io/ssh-auth") {
    require(has("ssh-privatekey") && !data.data.at("ssh-privatekey").empty(), "the key ssh-privatekey");
  } else if (data.type == "kubernetes.io/tls") {
    require(has("tls.crt") && has("tls.key"), "the keys tls.crt and tls.key");
  } else if (data.type == "kubernetes.io/service-account-token") {
    const Cursor account = secret["metadata"]["annotations"]["kubernetes.io/service-account.name"];
    account.FailIf(account.Text().empty(), "is required for a service account token");
  }
}

}  // namespace

void ValidateMetadata(const Cursor& metadata) {
  metadata["name"].FailIf(!metadata["name"], "is required");
  ValidateAnnotationSize(metadata["annotations"]);
  int controllers = 0;
  for (const Cursor& owner : metadata["ownerReferences"].Each()) {
    owner.FailIf(owner["controller"].Bool() && ++controllers > 1, "only one owner may be the controller");
  }
  const std::vector<std::string> finalizers = metadata["finalizers"].Strings();
  metadata["finalizers"].FailIf(
      std::ranges::count(finalizers, "orphan") > 0 && std::ranges::count(finalizers, "foregroundDeletion") > 0,
      "cannot hold both orphan and foregroundDeletion");
  for (const Cursor& finalizer : metadata["finalizers"].Each()) {
    const std::string_view name = finalizer.Text();
    const bool standard = name == "kubernetes" || name == "orphan" || name == "foregroundDeletion";
    finalizer.FailIf(!standard && name.find('/') == std::string_view::npos, "needs a prefix such as example.com/");
  }
}

void ValidatePod(const Cursor& pod) {
  ValidateMetadata(pod["metadata"]);
  RequireSyntax(pod["metadata"]["uid"], Syntax::kFolderName);
  ValidatePodTemplate(pod);
  const Cursor spec = pod["spec"];
  for (const Refusal& refusal : FindGaps(spec.view(), Source::kFile).refusals) {
    spec.findings().Warn(spec.path() + "." + refusal.path, refusal.reason + "; the pod will be held back",
                         Problem::Kind::kHeldBack);
  }
}

void ValidatePodTemplate(const Cursor& pod) {
  const Cursor spec = pod["spec"];
  ValidatePodAnnotations(pod);
  ValidateVolumes(spec);
  ValidateContainers(spec);
  ValidateResources(spec);
  ValidateSecurity(pod);
  ValidateDns(spec);
  ValidateHostnameOverride(spec);
  ValidateScheduling(spec);
  RequireSyntax(spec["serviceAccountName"], Syntax::kDnsSubdomain);
  spec["ephemeralContainers"].Forbid("can only be added to a running pod in a cluster, with kubectl debug");
  WarnOfUnwritableFolders(spec);
}

void ValidateData(const Cursor& object, DataKind kind) {
  ValidateMetadata(object["metadata"]);
  const Result<DataPtr> decoded = DecodeDataObject(object.view(), kind);
  if (!decoded) return;  // The schema has reported the bad base64.
  const DataObject& data = **decoded;
  object["data"].FailIf(TotalBytes(data.data, false) + TotalBytes(data.binary_data, false) > kMaxDataBytes,
                        "must be at most 1 MiB in all");
  for (const auto& entry : data.binary_data) {
    object["binaryData"][entry.first].FailIf(data.data.contains(entry.first), "is also a key of data");
  }
  ValidateSecretType(object, data);
}

bool HoldsTwoObjects(const Cursor& object) {
  for (const char* key : {"kind", "metadata", "items"}) {
    const Cursor field = object[key];
    if (!object.findings().IsRepeated(field.path())) continue;
    field.Fail(fmt::format("is given twice; if this is another object, {}",
                           object.path().empty() ? "put a line \"---\" before it" : "start it with \"- \""));
    object.findings().DropDuplicates(object.path());
    return true;
  }
  return false;
}

std::vector<Cursor> ContainersOf(const Cursor& spec) {
  std::vector<Cursor> containers = spec["initContainers"].Each();
  std::ranges::move(spec["containers"].Each(), std::back_inserter(containers));
  return containers;
}

void RequireSyntax(const Cursor& value, Syntax syntax) {
  if (const std::string_view fault = SyntaxFault(syntax, value.Text()); value && !fault.empty()) {
    value.Fail(fmt::format("{}, got {}", fault, Quoted(value.Text())));
  }
}

void RequireOneOf(const Cursor& object, std::initializer_list<std::string_view> keys) {
  const auto count = std::ranges::count_if(keys, [&](std::string_view key) { return object.Members().contains(key); });
  if (object && count != 1) object.Fail(fmt::format("must have exactly one of {}", fmt::join(keys, ", ")));
}

std::set<std::string_view> RequireUnique(const std::vector<Cursor>& items, std::string_view key) {
  std::set<std::string_view> seen;
  for (const Cursor& item : items) {
    const std::string_view value = item.view()[key].Text();
    if (!value.empty() && !seen.insert(value).second)
      item[key].Fail(Quoted(value) + " is used twice; it must be unique");
  }
  return seen;
}

}  // namespace podloop
