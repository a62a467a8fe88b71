#include "runtime/images/used_images.h"

#include <algorithm>

namespace podloop {
namespace {

constexpr std::string_view kUsedImagesRecord = "images";

// A pull leaves the registry's digest. `ctr import` leaves none, or one under the name import-<date>.
bool LooksPulled(const cri::Image& image) {
  return std::ranges::any_of(image.digests,
                             [](const std::string& digest) { return digest.find("import-") == std::string::npos; });
}

}  // namespace

UsedImages::UsedImages(Checkpoints& checkpoints) : checkpoints_(checkpoints) {
  checkpoints_.Load(kKind, [this](const Checkpoints::Record& record) {
    const JsonView data(record.data);
    for (const JsonView id : data["ids"].Items()) ids_.insert(id.String());
    surveyed_ = data["surveyed"].Bool();
  });
}

void UsedImages::Note(const std::string& id) {
  if (ids_.insert(id).second) Save();
}

void UsedImages::Forget(const std::string& id) {
  if (ids_.erase(id) > 0) Save();
}

void UsedImages::NotePresent(const std::vector<cri::Image>& images) {
  std::set<std::string> ids;
  for (const cri::Image& image : images) {
    if (ids_.contains(image.id) || (!surveyed_ && LooksPulled(image))) ids.insert(image.id);
  }
  if (std::exchange(surveyed_, true) && ids == ids_) return;
  ids_ = std::move(ids);
  Save();
}

void UsedImages::Save() {
  checkpoints_.Save(kKind, kUsedImagesRecord,
                    json::object{{"surveyed", surveyed_}, {"ids", ToJson(std::vector(ids_.begin(), ids_.end()))}});
}

}  // namespace podloop
