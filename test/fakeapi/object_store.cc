#include "test/fakeapi/object_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/monotonic_resource.hpp>

namespace podloop {
namespace {

constexpr size_t kChangesKept = 200;

std::string_view MergeKeyOf(std::string_view field) {
  if (field == "conditions" || field == "addresses") return "type";
  return field == "podIPs" || field == "hostIPs" ? "ip" : "";
}

void MergeList(json::array& list, const json::array& patch, std::string_view key) {
  const auto directive = [](JsonView item) { return item["$patch"].Text(); };
  const bool replace = std::ranges::any_of(patch, [&](JsonView item) { return directive(item) == "replace"; });
  if (replace) list.clear();
  for (const JsonView item : patch) {
    auto* const found =
        replace ? list.end() : std::ranges::find(list, item[key].Text(), [&](JsonView old) { return old[key].Text(); });
    if (directive(item).empty()) {
      ApplyStrategicMerge(found == list.end() ? list.emplace_back(nullptr) : *found, item.Value());
    } else if (found != list.end()) {
      list.erase(found);
    }
  }
}

}  // namespace

void ApplyStrategicMerge(json::value& object, const json::value& patch) {
  if (!patch.is_object()) {
    object = patch;
    return;
  }
  json::object& fields = object.is_object() ? object.get_object() : object.emplace_object();
  for (const auto& [field, value] : patch.get_object()) {
    if (value.is_null()) {
      fields.erase(field);
    } else if (value.is_array() && !MergeKeyOf(field).empty()) {
      json::value& list = fields[field];
      MergeList(list.is_array() ? list.get_array() : list.emplace_array(), value.get_array(), MergeKeyOf(field));
    } else {
      ApplyStrategicMerge(fields[field], value);
    }
  }
}

JsonView ObjectStore::Find(const Key& key) const {
  const auto found = objects_.find(key);
  return found == objects_.end() ? JsonView() : JsonView(found->second);
}

JsonView ObjectStore::Put(const Key& key, json::value object) {
  const JsonView old = Find(key);
  json::object metadata{{"name", key.name}};
  if (!key.ns.empty()) metadata["namespace"] = key.ns;
  if (old) {
    for (const char* kept : {"uid", "creationTimestamp", "resourceVersion"})
      metadata[kept] = old["metadata"][kept].Value();
  } else {
    metadata["uid"] = fmt::format("00000000-0000-4000-8000-{:012}", version_);
    metadata["creationTimestamp"] = FormatTime(loop_.WallNow());
  }
  ApplyStrategicMerge(object.as_object()["metadata"], metadata);
  if (old && old.Value() == object) return old;
  Announce(old ? "MODIFIED" : "ADDED", key, object);
  return objects_[key] = std::move(object);
}

void ObjectStore::Erase(const Key& key) {
  if (auto removed = objects_.extract(key)) Announce("DELETED", key, removed.mapped());
}

void ObjectStore::Compact() {
  changes_.clear();
  ++version_;
  changed_.Notify();
}

void ObjectStore::Announce(std::string type, const Key& key, json::value& object) {
  object.at("metadata").as_object()["resourceVersion"] = std::to_string(++version_);
  json::value copy(object, json::make_shared_resource<json::monotonic_resource>(8 << 10));
  changes_.push_back({version_, std::move(type), key, std::move(copy)});
  if (changes_.size() > kChangesKept) changes_.pop_front();
  changed_.Notify();
}

}  // namespace podloop
