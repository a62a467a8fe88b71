#include "api/apps/check_references.h"

#include <fmt/format.h>

#include "api/apps/object_parts.h"
#include "api/schema/validation.h"

namespace podloop {
namespace {

class ReferenceChecker {
 public:
  ReferenceChecker(const ObjectIndex& index, std::string_view ns) : index_(index), ns_(ns) {}

  void CheckPullSecrets(const Cursor& owner) const {
    for (const Cursor& secret : owner["imagePullSecrets"].Each()) {
      const std::string_view name = secret["name"].Text();
      if (name.empty() || index_.Find("Secret", ns_, name)) continue;
      secret.Warn(Lacks("Secret", name) + ", or images are pulled without it");
    }
  }

  void CheckEnvironment(const Cursor& container) const {
    for (const Cursor& from : container["envFrom"].Each()) {
      Require(from["configMapRef"], "ConfigMap");
      Require(from["secretRef"], "Secret");
    }
    for (const Cursor& variable : container["env"].Each()) {
      for (const auto& [field, kind] : {std::pair{"configMapKeyRef", "ConfigMap"}, {"secretKeyRef", "Secret"}}) {
        const Cursor reference = variable["valueFrom"][field];
        RequireKey(reference["key"], Require(reference, kind), {"data", "stringData"});
      }
    }
  }

  // `source` is a volume, or one source of a projected volume.
  void CheckFiles(const Cursor& source) const {
    for (const auto& [field, kind] : {std::pair{"configMap", "ConfigMap"}, {"secret", "Secret"}}) {
      const JsonView data = Require(source[field], kind);
      for (const Cursor& item : source[field]["items"].Each()) {
        RequireKey(item["key"], data, {"data", "stringData", "binaryData"});
      }
    }
  }

 private:
  std::string Lacks(std::string_view kind, std::string_view name) const {
    return fmt::format("the app has no {}; add it to the app's files", ObjectTitle(kind, ns_, name));
  }

  // Gives the object, or null if it is absent or optional.
  JsonView Require(const Cursor& reference, std::string_view kind) const {
    const Cursor name = reference[reference["secretName"] ? "secretName" : "name"];
    if (!name || reference["optional"].Bool()) return {};
    const JsonView object = index_.Find(kind, ns_, name.Text());
    if (!object) name.Fail(Lacks(kind, name.Text()));
    return object;
  }

  static void RequireKey(const Cursor& key, JsonView object, std::initializer_list<std::string_view> maps) {
    if (!object || !key) return;
    for (const std::string_view map : maps) {
      if (object[map].Members().contains(key.Text())) return;
    }
    key.Fail(fmt::format("{} has no key {}; add it there", ObjectTitle(object), Quoted(key.Text())));
  }

  const ObjectIndex& index_;
  std::string_view ns_;
};

}  // namespace

void CheckReferences(const Cursor& object, const ObjectIndex& index) {
  const ReferenceChecker checker(index, object["metadata"]["namespace"].Text());
  if (!WorkloadKindOf(object.view())) return checker.CheckPullSecrets(object);
  const Cursor spec = TemplateOf(object)["spec"];
  checker.CheckPullSecrets(spec);
  std::set<std::string_view> mounted;
  for (const Cursor& container : ContainersOf(spec)) {
    checker.CheckEnvironment(container);
    for (const JsonView mount : container["volumeMounts"].Items()) mounted.insert(mount["name"].Text());
  }
  for (const Cursor& volume : spec["volumes"].Each()) {
    // A volume that nothing mounts is never set up.
    if (!mounted.contains(volume["name"].Text()) || HasClaimTemplate(object.view(), volume["name"].Text())) continue;
    checker.CheckFiles(volume);
    for (const Cursor& source : volume["projected"]["sources"].Each()) checker.CheckFiles(source);
  }
  const Cursor priority = spec["priorityClassName"];
  if (priority && !priority.Text().starts_with("system-") && !index.Find("PriorityClass", "", priority.Text())) {
    priority.Warn("has no effect: the app has no such PriorityClass; add it to the app's files");
  }
}

}  // namespace podloop
