#include "agent/sources/slot.h"

#include <fmt/format.h>

namespace podloop {

std::optional<Problem> ObjectSlot::ClashOf(const std::string& path) const {
  const auto offer = offers.find(path);
  if (offer == offers.end() || !staying.contains(path) || staying.begin()->first == path) return std::nullopt;
  const std::string object = Describe(offer->second.Key());
  return Problem{
      .file = path,
      .line = offer->second.line,
      .message =
          fmt::format("{} is also in {}, which is used because its name sorts first", object, staying.begin()->first),
      .object = object,
  };
}

void ObjectSlot::NoteChange(const std::string& path, bool has_gone, std::vector<Problem>& problems) {
  if (has_gone) {
    staying.erase(path);
    if (!staying.empty()) staying.begin()->second = false;
    return;
  }
  auto loser = staying.try_emplace(path, false).first;
  if (loser == staying.begin()) ++loser;
  if (loser == staying.end() || loser->second) return;
  if (std::optional<Problem> clash = ClashOf(loser->first)) {
    problems.push_back(std::move(*clash));
    loser->second = true;
  }
}

}  // namespace podloop
