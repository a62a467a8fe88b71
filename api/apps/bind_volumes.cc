#include "api/apps/bind_volumes.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/apps/object_checks.h"
#include "api/apps/object_parts.h"
#include "api/schema/validation.h"

namespace podloop {
namespace {

bool SelectsVolume(JsonView claim_spec, JsonView volume) {
  const JsonView labels = volume["metadata"]["labels"];
  const JsonView selector = claim_spec["selector"];
  return claim_spec["storageClassName"].Text() == volume["spec"]["storageClassName"].Text() &&
         std::ranges::all_of(selector["matchLabels"].Members(),
                             [&](const auto& label) { return labels[label.key()].Value() == label.value(); }) &&
         std::ranges::all_of(selector["matchExpressions"].Items(),
                             [&](JsonView requirement) { return MeetsRequirement(labels, requirement); });
}

class VolumeBinder {
 public:
  explicit VolumeBinder(AppObjects& objects) : objects_(objects) {
    for (auto& [title, object] : objects.read) Note(title, object);
  }

  void Run() {
    for (const Claim& claim : claims_) {
      const Cursor object = claim.owner->place.Visit(claim.owner->value, ObjectTitle(claim.owner->value));
      const Cursor spec = (claim.index ? object["spec"]["volumeClaimTemplates"].At(*claim.index) : object)["spec"];
      const std::string volume = Choose(claim, spec);
      if (!volume.empty()) claim.spec->get_object()["volumeName"] = volume;
    }
    for (const auto& [name, volume] : volumes_) {
      if (holders_.contains(name)) {
        WarnOfOptions(*volume);
      } else {
        MakeIdle(name);
      }
    }
  }

 private:
  struct Claim {
    AppObject* owner;
    std::optional<size_t> index;  // Among a StatefulSet's templates.
    json::value* spec;
  };

  void Note(const std::string& title, AppObject& object) {
    const JsonView view = object.value;
    if (view["kind"].Text() == "PersistentVolume") {
      const std::string name = view["metadata"]["name"].String();
      volumes_[name] = &object;
      if (const JsonView claim = view["spec"]["claimRef"]) {
        reserved_[ObjectTitle("PersistentVolumeClaim", claim["namespace"].Text(), claim["name"].Text())] = name;
        spoken_for_.insert(name);
      }
    } else if (title.starts_with("PersistentVolumeClaim ")) {
      NoteClaim(object, std::nullopt, object.value);
    } else if (const size_t count = view["spec"]["volumeClaimTemplates"].Items().size(); count <= kMaxClaimTemplates) {
      for (size_t i = 0; i < count; ++i) NoteClaim(object, i, object.value.at("spec").at("volumeClaimTemplates").at(i));
    }
  }

  void NoteClaim(AppObject& owner, std::optional<size_t> index, json::value& claim) {
    if (!JsonView(claim)["spec"].Value().is_object()) return;
    claims_.push_back({&owner, index, &claim.at("spec")});
    spoken_for_.insert(JsonView(claim)["spec"]["volumeName"].String());
  }

  // A template stands for a claim of each pod, and of the first even while there is none.
  static std::vector<std::string> TitlesOf(const Claim& claim) {
    const JsonView owner = claim.owner->value;
    if (!claim.index) return {ObjectTitle(owner)};
    const JsonView pattern = owner["spec"]["volumeClaimTemplates"].Items()[*claim.index];
    std::vector<std::string> titles;
    for (int64_t i = 0; i < std::clamp<int64_t>(PodsAtOnce(owner), 1, kMaxAppReplicas); ++i) {
      titles.push_back(TemplateClaimTitle(owner, pattern, i));
    }
    return titles;
  }

  std::vector<std::string> Candidates(const Claim& claim, JsonView spec) const {
    if (const JsonView name = spec["volumeName"]) {
      return volumes_.contains(name.String()) ? std::vector{name.String()} : std::vector<std::string>();
    }
    for (const std::string& title : reserved_.empty() ? std::vector<std::string>() : TitlesOf(claim)) {
      if (const auto found = reserved_.find(title); found != reserved_.end()) return {found->second};
    }
    std::vector<std::string> names;
    for (const auto& [name, volume] : volumes_) {
      if (!spoken_for_.contains(name) && SelectsVolume(spec, volume->value)) names.push_back(name);
    }
    return names;
  }

  // Empty if the claim is a folder, or has an error.
  std::string Choose(const Claim& claim, const Cursor& spec) {
    if (!spec.findings().HasRoomFor(Severity::kError)) return "";
    const std::vector<std::string> names = Candidates(claim, spec.view());
    if (names.empty()) {
      CheckClaimNeedsNoVolume(spec);
      return "";
    }
    const std::string& name = names.front();
    const JsonView source = JsonView(volumes_.at(name)->value)["spec"];
    std::string fault;
    if (PodsAtOnce(claim.owner->value) > 1) {
      fault = "only a StatefulSet with one replica can have one here; remove it, for each pod to get a folder";
    } else if (names.size() > 1) {
      fault = fmt::format("{} fits too; choose one with volumeName", Quoted(names[1]));
    } else if (!holders_.emplace(name, TitlesOf(claim).front()).second) {
      fault = fmt::format("it fits {} too; give each claim its own with volumeName", holders_.at(name));
    } else if (source["volumeMode"].Text() == "Block" || !(source["hostPath"] || source["local"] || source["nfs"])) {
      fault = "only a hostPath, local or nfs filesystem can be mounted here; remove it, for the claim to get a folder";
    }
    if (fault.empty()) return name;
    // They need no warning beside the error.
    for (const std::string& one : names) holders_.emplace(one, "another claim");
    spec["volumeName"].Fail(fmt::format("PersistentVolume {} fits this claim, but {}", Quoted(name), fault));
    return "";
  }

  static void WarnOfOptions(const AppObject& volume) {
    const Cursor options = volume.place.Visit(volume.value, ObjectTitle(volume.value))["spec"]["mountOptions"];
    if (options) options.Warn("has no effect; mount the filesystem on the machine, and use hostPath");
  }

  void MakeIdle(const std::string& name) {
    const auto volume = objects_.read.find(ObjectTitle("PersistentVolume", "", name));
    const IdleObjects first{volume->second.place,
                            "no claim of the app is bound to it; name it in a claim's volumeName"};
    objects_.idle.try_emplace("PersistentVolume", first).first->second.names.push_back(Quoted(name));
    objects_.read.erase(volume);
  }

  AppObjects& objects_;
  std::vector<Claim> claims_;
  std::map<std::string, const AppObject*> volumes_;  // By name.
  StringMap reserved_;                               // By claim title, the volume whose claimRef names it.
  std::set<std::string> spoken_for_;                 // Volumes that have a claimRef or that a claim names.
  StringMap holders_;                                // By volume, the claim that has got it.
};

}  // namespace

void BindVolumes(AppObjects& objects) { VolumeBinder(objects).Run(); }

}  // namespace podloop
