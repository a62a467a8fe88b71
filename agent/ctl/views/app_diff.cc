#include "agent/ctl/views/app_diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "agent/ctl/views/formats.h"
#include "api/pod_facts.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::ctl {
namespace {

constexpr size_t kLongestShownValue = 200;

std::string DataTitle(DataKind kind, std::string_view ns, std::string_view name) {
  return fmt::format("{} {}/{}", kind == DataKind::kSecret ? "Secret" : "ConfigMap", ns, name);
}

// The ConfigMaps whose values are env values.
void AddEnvSources(const AppSpec& app, std::set<std::string>& titles) {
  for (const Workload& workload : app.workloads) {
    const auto add = [&](const DataRef& ref) { titles.insert(DataTitle(ref.kind, workload.ns, ref.name)); };
    for (const Container& container : workload.pod->spec.containers) {
      for (const EnvFrom& source : container.env_from) add(source.object);
      for (const EnvVar& variable : container.env) {
        if (const auto* ref = std::get_if<KeyRef>(&variable.value)) add(ref->object);
      }
    }
  }
}

std::map<std::string, json::value> ObjectsByTitle(const AppSpec* app) {
  std::map<std::string, json::value> objects;
  const Result<json::value> parsed = ParseJson(app != nullptr ? app->objects : "[]");
  for (const JsonView object : (parsed ? JsonView(*parsed) : JsonView()).Items()) {
    const JsonView metadata = object["metadata"];
    objects[fmt::format("{} {}/{}", object["kind"].Text(),
                        metadata["namespace"] ? metadata["namespace"].Text() : "default", metadata["name"].Text())] =
        object.Value();
  }
  return objects;
}

// What each item of a list of objects goes by: its name if all have their own, else its index.
std::vector<std::string> ItemKeys(const json::array& items) {
  std::vector<std::string> keys;
  for (const JsonView item : items) keys.push_back(item["name"].String());
  const std::set<std::string> distinct(keys.begin(), keys.end());
  if (distinct.size() == keys.size() && !distinct.contains("")) return keys;
  for (size_t index = 0; index < keys.size(); ++index) keys[index] = std::to_string(index);
  return keys;
}

// Walks two versions of one object, down to each value that differs.
class FieldComparison {
 public:
  explicit FieldComparison(bool data_is_hidden) : data_is_hidden_(data_is_hidden) {}

  void Compare(const std::string& path, JsonView before, JsonView after, bool hidden) {
    if (before.Value() == after.Value()) return;
    const auto both_are = [&](auto test) { return (!before || test(before)) && (!after || test(after)); };
    const auto has_members = [](JsonView value) { return value.Value().is_object(); };
    const auto lists_objects = [&](JsonView value) {
      return value.Value().is_array() && std::ranges::all_of(value.Items(), has_members);
    };
    const size_t lines_before = lines_.size();
    if (both_are(has_members)) {
      CompareMembers(path, before, after, hidden);
    } else if (both_are(lists_objects)) {
      CompareItems(path, before, after, hidden);
    }
    if (lines_.size() == lines_before) CompareValues(path, before, after, hidden);
  }

  std::vector<std::string> Take() { return std::move(lines_); }

 private:
  bool Hides(std::string_view path, std::string_view key) const {
    if (path.empty()) return data_is_hidden_ && (key == "data" || key == "stringData" || key == "binaryData");
    // The annotation is a copy of the whole object.
    if (key == "kubectl.kubernetes.io/last-applied-configuration") return true;
    return key == "value" && (path.find(".env[") != path.npos || path.find(".httpHeaders[") != path.npos);
  }

  void CompareMembers(const std::string& path, JsonView before, JsonView after, bool hidden) {
    std::set<std::string> keys;
    for (const JsonView side : {before, after}) {
      for (const auto& member : side.Members()) keys.emplace(member.key());
    }
    for (const std::string& key : keys)
      Compare(path.empty() ? key : fmt::format("{}.{}", path, key), before[key], after[key],
              hidden || Hides(path, key));
  }

  void CompareItems(const std::string& path, JsonView before, JsonView after, bool hidden) {
    std::vector<std::string> old_keys = ItemKeys(before.Items());
    std::vector<std::string> new_keys = ItemKeys(after.Items());
    std::map<std::string, std::pair<JsonView, JsonView>> items;
    for (size_t at = 0; at < old_keys.size(); ++at) items[old_keys[at]].first = before.Items()[at];
    for (size_t at = 0; at < new_keys.size(); ++at) items[new_keys[at]].second = after.Items()[at];
    for (const auto& [key, item] : items) Compare(fmt::format("{}[{}]", path, key), item.first, item.second, hidden);
    std::erase_if(old_keys, [&](const std::string& key) { return !items[key].second; });
    std::erase_if(new_keys, [&](const std::string& key) { return !items[key].first; });
    if (old_keys != new_keys) lines_.push_back(fmt::format("~ {}: in another order", path));
  }

  void CompareValues(const std::string& path, JsonView before, JsonView after, bool hidden) {
    const char sign = !before ? '+' : !after ? '-' : '~';
    // A hidden value may lie within, where the two sides are of different shapes.
    const auto is_plain = [](JsonView value) {
      return value.Members().empty() &&
             std::ranges::none_of(value.Items(), [](const json::value& item) { return item.is_structured(); });
    };
    const auto text = [](JsonView value) { return words::Shorten(json::serialize(value.Value()), kLongestShownValue); };
    const auto is_long = [](JsonView value) {
      return value.Text().size() > kLongestShownValue || Trim(value.Text()).find('\n') != std::string_view::npos;
    };
    if (hidden || !is_plain(before) || !is_plain(after)) {
      lines_.push_back(fmt::format("{} {}: {}(not shown)", sign, path, sign == '~' ? "differs " : ""));
    } else if (is_long(before) || is_long(after)) {
      lines_.push_back(fmt::format("{} {}:", sign, path));
      for (const std::string& line : DiffLines(before.Text(), after.Text()))
        lines_.push_back(line == "..." ? "    ..." : fmt::format("{}   {}", line[0], line.substr(1)));
    } else if (sign == '~') {
      lines_.push_back(fmt::format("~ {}: {} -> {}", path, text(before), text(after)));
    } else {
      lines_.push_back(fmt::format("{} {}: {}", sign, path, text(before ? before : after)));
    }
  }

  bool data_is_hidden_;
  std::vector<std::string> lines_;
};

const DataObject* FindData(const AppSpec& app, std::string_view ns, const DataRef& ref) {
  const auto found = std::ranges::find_if(app.data, [&](const DataPtr& data) {
    return data->kind == ref.kind && data->ns == ns && data->name == ref.name;
  });
  return found != app.data.end() ? found->get() : nullptr;
}

std::vector<std::string> ChangedDataOf(const Workload& workload, const AppSpec& before, const AppSpec& after) {
  std::vector<std::string> titles;
  PodSpec spec = workload.pod->spec;
  spec.image_pull_secrets.clear();
  for (const DataRef& ref : DataRefsOf(spec)) {
    const DataObject* was = FindData(before, workload.ns, ref);
    const DataObject* is = FindData(after, workload.ns, ref);
    if (was != nullptr && is != nullptr ? *was != *is : was != is)
      titles.push_back(DataTitle(ref.kind, workload.ns, ref.name));
  }
  return titles;
}

const Workload* FindWorkload(const AppSpec* app, const Workload& like) {
  if (app == nullptr) return nullptr;
  const auto found = std::ranges::find(app->workloads, like.Title(), &Workload::Title);
  return found != app->workloads.end() ? &*found : nullptr;
}

std::string EffectOnJob(const Workload& job, const Workload* was, bool first_release) {
  const bool changed = was == nullptr || !was->job || was->hash != job.hash;
  if (job.cron) {
    if (was != nullptr && !changed && was->cron->schedule.text() == job.cron->schedule.text()) return "";
    return "would not run now, only as its schedule says";
  }
  if (job.job->suspended) return "";
  if (!job.hook) return changed || was->job->suspended ? "would run" : "";
  const std::string when = (first_release ? job.hook.pre_install : job.hook.pre_upgrade)     ? "before the rest changes"
                           : (first_release ? job.hook.post_install : job.hook.post_upgrade) ? "once the rest is Ready"
                                                                                             : "";
  if (when.empty()) return "";
  if (changed) return "would run " + when;
  // The first release has passed it over.
  const bool only_upgrades = !job.hook.pre_install && !job.hook.post_install;
  return only_upgrades ? "would run " + when + ", unless this version of it has succeeded already" : "";
}

std::string EffectOnReplicas(const Workload& workload, const Workload* was, const std::vector<std::string>& data) {
  const int replicas = workload.replication.replicas;
  if (was == nullptr) return "would start, with " + words::Count(replicas, "pod");
  std::vector<std::string> effects;
  if (was->hash != workload.hash) {
    effects.emplace_back("would roll");
  } else if (!data.empty()) {
    effects.push_back("would roll, for " + Join(data, " and "));
  }
  if (was->replication.replicas != replicas)
    effects.push_back(fmt::format("would go from {} to {}", was->replication.replicas, words::Count(replicas, "pod")));
  return Join(effects, ", and ");
}

}  // namespace

std::vector<ObjectChange> CompareObjects(const AppSpec* before, const AppSpec& after) {
  using enum ObjectChange::Kind;
  std::set<std::string> env_sources;
  if (before != nullptr) AddEnvSources(*before, env_sources);
  AddEnvSources(after, env_sources);
  std::map<std::string, json::value> old_objects = ObjectsByTitle(before);
  std::vector<ObjectChange> changes;
  for (const auto& [title, object] : ObjectsByTitle(&after)) {
    const auto was = old_objects.extract(title);
    if (!was) {
      changes.push_back({kAdded, title});
      continue;
    }
    FieldComparison comparison(title.starts_with("Secret ") || env_sources.contains(title));
    comparison.Compare("", was.mapped(), object, false);
    if (std::vector<std::string> lines = comparison.Take(); !lines.empty())
      changes.push_back({kChanged, title, std::move(lines)});
  }
  for (const auto& [title, object] : old_objects) changes.push_back({kRemoved, title});
  return changes;
}

std::vector<std::string> EffectsOf(const AppSpec* before, const AppSpec& after) {
  std::vector<std::string> effects;
  for (const Workload& workload : after.workloads) {
    const Workload* was = FindWorkload(before, workload);
    const std::vector<std::string> data =
        was != nullptr ? ChangedDataOf(workload, *before, after) : std::vector<std::string>();
    const std::string effect =
        workload.job ? EffectOnJob(workload, was, before == nullptr) : EffectOnReplicas(workload, was, data);
    if (!effect.empty()) effects.push_back(fmt::format("{} {}.", workload.Title(), effect));
  }
  if (before == nullptr) return effects;
  for (const Workload& workload : before->workloads) {
    if (FindWorkload(&after, workload) == nullptr) effects.push_back(workload.Title() + " would be removed.");
  }
  for (const ClaimSpec& claim : before->claims) {
    const auto same = [&](const ClaimSpec& other) { return other.ns == claim.ns && other.name == claim.name; };
    if (std::ranges::none_of(after.claims, same))
      effects.push_back(fmt::format("The claim {}/{} would stay, with its data.", claim.ns, claim.name));
  }
  return effects;
}

}  // namespace podloop::ctl
