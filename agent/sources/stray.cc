#include "agent/sources/stray.h"

#include <algorithm>
#include <filesystem>

#include "api/document/document.h"
#include "base/text.h"

namespace podloop {
namespace {

enum class NamedAs { kManifest, kAnything, kOther };

NamedAs JudgeName(const std::filesystem::path& path) {
  const std::string extension = Lower(path.extension().native());
  if (extension == ".yaml" || extension == ".yml" || extension == ".json") return NamedAs::kManifest;
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  return !extension.empty() || std::ranges::all_of(path.filename().native(), is_capital) ? NamedAs::kOther
                                                                                         : NamedAs::kAnything;
}

}  // namespace

bool IsStray(std::string_view path, std::string_view bytes) {
  const Documents read = ReadDocuments(bytes, path);
  // A power cut can leave a manifest empty or zeroed.
  if (read.undecodable || Trim(bytes).empty()) return false;
  for (const char* key : {"apiVersion", "kind", "metadata", "spec", "items"}) {
    if (read.outer_keys.contains(key)) return false;
  }
  const NamedAs name = JudgeName(path);
  if (name == NamedAs::kOther) return true;
  if (read.documents.empty()) return false;
  // Bare text under a manifest's name may be one that was cut short.
  const auto is_mapping = [](const Document& document) { return document.value.is_object(); };
  return name == NamedAs::kAnything || std::ranges::all_of(read.documents, is_mapping);
}

}  // namespace podloop
