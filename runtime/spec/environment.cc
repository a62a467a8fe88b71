#include "runtime/spec/environment.h"

#include <set>

#include "api/expansion.h"
#include "api/fields.h"
#include "base/text.h"
#include "runtime/spec/downward.h"

namespace podloop {
namespace {

Error EnvironmentTooLarge() { return {"the environment and arguments come to more than 8 MiB", Code::kInvalid}; }

}  // namespace

Result<Environment> Environment::Of(const Pod& pod, const Container& container, const std::vector<std::string>& pod_ips,
                                    const Resolved& resolved, const NodeFacts& node) {
  Environment environment;
  environment.variables_ = resolved.service_variables;
  for (size_t i = 0; i < container.env_from.size(); ++i) {
    if (auto imported = environment.Import(container.env_from[i], resolved); !imported) {
      return InField(imported.error(), fmt::format("{}.envFrom[{}]", FieldOf(pod, container), i));
    }
  }
  for (size_t i = 0; i < container.env.size(); ++i) {
    const auto& [name, source] = container.env[i];
    Status set;
    if (const auto* text = std::get_if<std::string>(&source)) {
      set = environment.Set(name, environment.Expand(*text));
    } else if (const auto* field = std::get_if<FieldRef>(&source)) {
      set = environment.Set(name, FieldValue(*field, pod, pod_ips, node));
    } else if (const auto* resource = std::get_if<ResourceRef>(&source)) {
      set = environment.Set(name, ResourceValue(*resource, pod, container.name, node));
    } else if (const auto* key = std::get_if<KeyRef>(&source)) {
      const auto object = resolved.Find(key->object);
      if (!object) {
        set = object.error();
      } else if (*object && (*object)->data.contains(key->key)) {
        set = environment.Set(name, (*object)->data.find(key->key)->second);
      } else if (!key->object.optional) {
        set = MissingKey(key->object, pod.ns, key->key);
      }
    } else if (const auto* file = std::get_if<FileKeyRef>(&source)) {
      // An empty value counts as missing.
      if (const auto value = resolved.file_variables.find(i);
          value != resolved.file_variables.end() && !value->second.empty()) {
        set = environment.Set(name, value->second);
      } else if (!file->optional) {
        set = Error{fmt::format(R"(environment variable key "{}" not found in file "{}")", file->key, file->path),
                    Code::kNotFound};
      }
    }
    if (!set) return InField(set.error(), fmt::format("{}.env[{}]", FieldOf(pod, container), i));
  }
  return environment;
}

Status Environment::Import(const EnvFrom& source, const Resolved& resolved) {
  const auto object = resolved.Find(source.object);
  if (!object) return object.error();
  if (!*object) return {};
  for (const auto& [key, value] : (*object)->data) {
    if (auto set = Set(source.prefix + key, value); !set) return set;
  }
  return {};
}

Status Environment::Set(const std::string& name, const Result<std::string>& value) {
  if (!value) return value.error();
  // The runtime would refuse it too, but with the value in its message.
  if (value->find('\0') != std::string::npos)
    return Error{"the value of " + name + " holds a NUL byte", Code::kInvalid};
  const size_t size = name.size() + value->size();
  if (size > room_) return EnvironmentTooLarge();
  room_ -= size;
  variables_[name] = *value;
  return {};
}

const std::string* Environment::Find(std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : &found->second;
}

Result<std::string> Environment::Expand(std::string_view text) {
  auto expanded = ExpandVariables(text, [this](std::string_view name) { return Find(name); }, room_);
  if (!expanded) return EnvironmentTooLarge();
  room_ -= expanded->size();
  return std::move(*expanded);
}

Result<std::string> Environment::ExpandStrictly(std::string_view text) {
  std::set<std::string> missing;
  const auto note_missing = [&](std::string_view name) {
    const std::string* value = Find(name);
    if (value == nullptr || value->empty()) missing.emplace(name);
    return value;
  };
  ExpandVariables(text, note_missing, room_);
  if (missing.empty()) return Expand(text);
  return Error{"missing value for " + Join({missing.begin(), missing.end()}, ", "), Code::kInvalid};
}

}  // namespace podloop
