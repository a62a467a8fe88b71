#include "agent/apps/folder/file_names.h"

#include <algorithm>

#include "api/schema/manifest.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kRsyncLetters = 6;

bool IsSmallLetter(char letter) { return letter >= 'a' && letter <= 'z'; }
bool IsCapitalLetter(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool IsFigure(char letter) { return letter >= '0' && letter <= '9'; }

bool HasExtension(std::string_view name, std::string_view extensions) {
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos && std::ranges::count(Words(extensions), Lower(name.substr(dot + 1))) > 0;
}

// .web.yaml.Ab12Cd
bool HasRsyncShape(std::string_view name) {
  if (name.size() < kRsyncLetters + 3 || name[0] != '.' || name[name.size() - kRsyncLetters - 1] != '.') return false;
  return std::ranges::all_of(name.substr(name.size() - kRsyncLetters), [](char letter) {
    return IsSmallLetter(letter) || IsCapitalLetter(letter) || IsFigure(letter);
  });
}

}  // namespace

AppFileRole RoleOfAppFile(std::string_view name) {
  if (HasRsyncShape(name)) return AppFileRole::kTransfer;
  if (!SkipReason(name).empty() || name == "lost+found") return AppFileRole::kSkipped;
  if (HasExtension(name, "yaml yml json")) return AppFileRole::kManifest;
  if (HasExtension(Trim(name), "yaml yml json yam ym yal ymal yalm yamll yaaml ayml jsn jso jsno josn")) {
    return AppFileRole::kMisspelt;
  }
  const bool is_other = std::ranges::all_of(name.substr(0, name.find('.')), IsCapitalLetter) ||
                        HasExtension(name, "md rst adoc html sh tpl tmpl template gotmpl j2 in example sample dist");
  return is_other ? AppFileRole::kOther : AppFileRole::kUnknown;
}

bool IsRsyncTemporary(std::string_view name) {
  // rsync's letters may all be small, so only the words that people use are left out.
  return HasRsyncShape(name) && !HasExtension(name, "backup sample");
}

bool IsRsyncLeftover(std::string_view name) {
  // From --delay-updates, and the name that rsync's manual gives --partial-dir.
  if (name == ".~tmp~" || name == ".rsync-partial") return true;
  if (!HasRsyncShape(name)) return false;
  // A word or a date is a person's.
  const std::string_view letters = name.substr(name.size() - kRsyncLetters);
  return !std::ranges::all_of(letters, IsSmallLetter) && !std::ranges::all_of(letters, IsFigure) &&
         RoleOfAppFile(name.substr(1, name.size() - kRsyncLetters - 2)) == AppFileRole::kManifest;
}

}  // namespace podloop
