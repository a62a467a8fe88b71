#include "agent/sources/uid_claims.h"

#include <fmt/format.h>

#include <algorithm>

namespace podloop {
namespace {

// Whether `holder` is the static pod of this source, namespace and manifest name.
bool IsSamePod(const UidHolder& holder, const Pod& pod, std::string_view manifest_name) {
  if (holder.source != pod.source || holder.ns != pod.ns) return false;
  const std::string suffix = pod.name.substr(pod.manifest_name.size());
  // Without the suffix, it was started under another node name.
  return holder.name.ends_with(suffix) ? holder.name == std::string(manifest_name) + suffix
                                       : holder.name.starts_with(fmt::format("{}-", manifest_name));
}

}  // namespace

void UidClaims::Add(const std::string& path, const FileObject& object) {
  if (object.pod) claims_[{object.pod->uid, object.Key()}].insert(path);
}

void UidClaims::Remove(const std::string& path, const FileObject& object) {
  const auto claim = object.pod ? claims_.find({object.pod->uid, object.Key()}) : claims_.end();
  if (claim == claims_.end()) return;
  claim->second.erase(path);
  if (claim->second.empty()) claims_.erase(claim);
}

UidClaims::Claims::const_iterator UidClaims::First(const PodUid& uid) const {
  return claims_.lower_bound({uid, ObjectKey()});
}

bool UidClaims::Contains(const PodUid& uid) const {
  const auto claim = First(uid);
  return claim != claims_.end() && claim->first.first == uid;
}

bool UidClaims::Has(const std::string& path, const FileObject& object) const {
  const auto claim = claims_.find({object.pod->uid, object.Key()});
  return claim != claims_.end() && claim->second.contains(path);
}

std::optional<UidHolder> UidClaims::HolderOf(const PodUid& uid) const {
  return holders_ != nullptr ? holders_->HolderOf(uid) : std::nullopt;
}

std::vector<UidClaims::Refusal> UidClaims::Check(const std::string& earlier, const FileContents& contents) const {
  // Within the file, a pod that has computed its UID or had it before comes first.
  std::map<PodUid, ObjectKey> in_this_file;
  for (const FileObject& object : contents.objects) {
    if (object.pod && (!object.HasExplicitUid() || Has(earlier, object)))
      in_this_file.emplace(object.pod->uid, object.Key());
  }
  std::vector<Refusal> refusals;
  for (const FileObject& object : contents.objects) {
    if (!object.pod) continue;
    const ObjectKey& first = in_this_file.emplace(object.pod->uid, object.Key()).first->second;
    const std::string owner = first != object.Key() ? Describe(first) : OwnerOf(object, earlier);
    if (owner.empty()) continue;
    refusals.push_back({object, object.HasExplicitUid()
                                    ? fmt::format("is already the UID of {}; leave it out", owner)
                                    : fmt::format("{} has taken this pod's UID; take it out of that manifest", owner)});
  }
  return refusals;
}

bool UidClaims::NeedsRuntimeList(const std::string& earlier, const FileContents& contents) const {
  if (holders_ == nullptr || holders_->HasListedRuntime()) return false;
  return std::ranges::any_of(contents.objects, [&](const FileObject& object) {
    if (!object.pod || Has(earlier, object)) return false;
    return object.HasExplicitUid() || !LostFieldsOf(*object.pod).empty();
  });
}

std::string UidClaims::OwnerOf(const FileObject& object, const std::string& earlier) const {
  const Pod& pod = *object.pod;
  const std::optional<UidHolder> holder = HolderOf(pod.uid);
  if (holder && IsSamePod(*holder, pod, pod.manifest_name)) return "";
  if (!object.HasExplicitUid() && Has(earlier, object)) return "";
  bool handed_on = false;
  for (auto claim = First(pod.uid); claim != claims_.end() && claim->first.first == pod.uid; ++claim) {
    const ObjectKey& key = claim->first.second;
    if (key == object.Key()) continue;
    if (claim->second.size() > 1 || !claim->second.contains(earlier)) return Describe(key);
    handed_on = handed_on || (holder && IsSamePod(*holder, pod, key.name));
  }
  if (!holder || handed_on) return "";
  return fmt::format("{} {}/{}", holder->source == Source::kApi ? "the cluster's pod" : "the pod", holder->ns,
                     holder->name);
}

}  // namespace podloop
