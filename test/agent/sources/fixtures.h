#pragma once

#include <fmt/format.h>

#include <set>

#include "agent/sources/manifest_store.h"
#include "base/text.h"
#include "test/support/memory_disk.h"

namespace podloop {

inline std::string PodText(std::string_view name, std::string_view image = "v1", std::string_view more = "") {
  return fmt::format(
      "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {}}}\nspec:\n  containers:\n  - name: app\n    image: {}\n{}",
      name, image, more);
}

inline std::string ConfigMapText(std::string_view value) {
  return fmt::format("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: conf}}\ndata: {{key: {}}}\n", value);
}

// Stands where the loop would, and notes each pod that it would start or stop as "+name:image" or "-name:image".
struct NotingSink final : PodSink {
  static std::string Label(const Pod& pod) { return pod.manifest_name + ":" + pod.spec.containers[0].image; }

  void Replace(Source /*source*/, std::vector<PodPtr> all, bool is_complete) override {
    complete = is_complete;
    ++whole_sets;
    std::map<PodUid, PodPtr> gone = pods;
    for (const PodPtr& pod : all) {
      gone.erase(pod->uid);
      Put(pod);
    }
    for (const auto& [uid, pod] : gone) Remove(uid);
  }
  void Put(PodPtr pod) override {
    if (pods.insert_or_assign(pod->uid, pod).second) steps.push_back("+" + Label(*pod));
  }
  void Remove(const PodUid& uid) override {
    steps.push_back("-" + Label(*pods.at(uid)));
    pods.erase(uid);
  }
  void Resync(const PodUid& uid) override { steps.push_back("~" + Label(*pods.at(uid))); }

  std::string Steps() const { return Join(steps, " "); }

  std::map<PodUid, PodPtr> pods;
  std::vector<std::string> steps;
  std::optional<bool> complete;
  int whole_sets = 0;
};

// The pods on the node.
struct GivenHolders final : UidHolders {
  bool HasListedRuntime() const override { return listed; }
  std::optional<UidHolder> HolderOf(const PodUid& uid) const override {
    return pods.contains(uid) ? std::optional(pods.at(uid)) : std::nullopt;
  }

  bool listed = true;
  std::map<PodUid, UidHolder> pods;
};

// One run of the agent, as far as a static source goes.
struct StoreRig {
  StoreRig(Loop& loop, std::shared_ptr<MemoryDisk> disk, Source source = Source::kFile)
      : checkpoints(loop, std::move(disk)), store(loop, source, "node", checkpoints, recorder) {
    store.Connect(sink, node);
  }

  FileReport File(std::string_view name) const {
    for (FileReport& file : store.Report().files) {
      if (file.path.ends_with(name)) return std::move(file);
    }
    return {.state = FileState::kRemoved};
  }

  Checkpoints checkpoints;
  Recorder recorder;
  NotingSink sink;
  GivenHolders node;
  ManifestStore store;
  std::vector<std::string> errors;
  Subscription listening = recorder.Subscribe([this](const Pod*, const Event& event) {
    if (event.reason == "ManifestError") errors.push_back(event.message);
  });
};

}  // namespace podloop
