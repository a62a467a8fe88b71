#include "agent/plugins/csi/scan.h"

#include <fmt/core.h>

#include <cerrno>
#include <set>

#include "agent/plugins/csi/mount_facts.h"
#include "agent/plugins/csi/records.h"
#include "runtime/volumes/mounts.h"

namespace podloop::csi {
namespace {

// A shortage of descriptors or memory passes, so it fails the whole. Any other failure costs only what it hides.
class Scan {
 public:
  explicit Scan(const Layout& layout) : layout_(layout) {}

  Result<Findings> Run() {
    for (const std::string& pod : NamesIn(layout_.Pods())) FindInPod(PodUid(pod));
    for (const std::string& driver : NamesIn(layout_.Plugin())) {
      if (layout_.Plugin() + "/" + driver != layout_.Devices()) FindStaged(layout_.Plugin() + "/" + driver);
    }
    for (const std::string& name : NamesIn(layout_.Devices())) FindBlock(name);
    if (!status_) return status_.error();
    return std::move(findings_);
  }

 private:
  void Note(const Error& error) {
    const bool absent = error.code == Code::kNotFound || error.code == Code::kInvalid ||
                        error.system_number == ENOTDIR || error.system_number == EISDIR;
    if (error.code == Code::kExhausted) {
      status_ = error;
    } else if (!absent) {
      findings_.unread = error;
    }
  }

  std::vector<std::string> NamesIn(const std::string& folder) {
    auto names = ListFolder(folder);
    if (names) return std::move(*names);
    Note(names.error());
    return {};
  }

  std::optional<NodeVolume> VolumeIn(const std::string& folder) {
    const Result<NodeVolume> volume = ReadRecord(folder);
    if (volume) return *volume;
    Note(volume.error());
    return std::nullopt;
  }

  // Its first container is made only when all its volumes are ready.
  bool HasRun(const PodUid& pod) const { return PathExists(layout_.Pods() + "/" + pod.value + "/containers"); }

  void NoteUnrecorded(const std::string& point) {
    findings_.unread = Error{point + " is mounted and has no readable vol_data.json"};
  }

  void FindInPod(const PodUid& pod) {
    for (const std::string& name : NamesIn(layout_.LinksOf(pod))) linked_[name].insert(pod.value);
    for (const std::string& name : NamesIn(layout_.MountsOf(pod))) {
      const Target target{pod, name};
      const std::string point = layout_.TargetPath(Mode::kFilesystem, target);
      const bool mounted = IsMountPoint(point);
      if (const auto volume = VolumeIn(ParentOf(point))) {
        findings_.targets.push_back({*volume, target, mounted && HasRun(pod), mounted && TakesLabels(point)});
      } else if (mounted) {
        findings_.unreadable[target] = HasRun(pod);
      } else if (status_ && !findings_.unread) {
        std::ignore = RemoveRecord(ParentOf(point), point);
      }
    }
  }

  void FindStaged(const std::string& driver_folder) {
    for (const std::string& name : NamesIn(driver_folder)) {
      const std::string folder = fmt::format("{}/{}", driver_folder, name);
      const auto volume = VolumeIn(folder);
      if (volume && layout_.RecordFolder(*volume) == folder) findings_.staged.push_back(*volume);
      if (volume || !IsMountPoint(folder + "/globalmount")) continue;
      const auto names_it = [&](const auto& found) { return layout_.RecordFolder(found.volume) == folder; };
      if (const auto user = std::ranges::find_if(findings_.targets, names_it); user != findings_.targets.end()) {
        findings_.staged.push_back(user->volume);
      } else {
        NoteUnrecorded(folder + "/globalmount");
      }
    }
  }

  void FindBlock(const std::string& name) {
    const auto recorded = VolumeIn(layout_.RecordFolder({.mode = Mode::kBlock, .block_name = name}));
    std::set<std::string> pods = linked_[name];
    for (const std::string& folder :
         {layout_.Devices() + "/publish/" + name, layout_.Devices() + "/" + name + "/dev"}) {
      for (const std::string& pod : NamesIn(folder)) pods.insert(pod);
    }
    if (recorded) findings_.staged.push_back({recorded->id, Mode::kBlock, name});
    for (const std::string& pod : pods) {
      const Target target{PodUid(pod), name};
      if (!recorded) {
        if (const std::string point = layout_.TargetPath(Mode::kBlock, target); IsMountPoint(point))
          NoteUnrecorded(point);
        continue;
      }
      const bool held = linked_[name].contains(pod) && IsMountPoint(layout_.HoldPath(target));
      findings_.targets.push_back({.volume = findings_.staged.back(),
                                   .target = target,
                                   .in_use = held && HasRun(target.pod),
                                   .abandoned = !PathExists(layout_.Pods() + "/" + pod)});
    }
  }

  const Layout& layout_;
  Findings findings_;
  std::map<std::string, std::set<std::string>> linked_;  // By block volume, the pods that have a link to it.
  Status status_;
};

}  // namespace

Result<Findings> ScanRecords(const Layout& layout) { return Scan(layout).Run(); }

}  // namespace podloop::csi
