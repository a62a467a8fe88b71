#include "agent/sources/mentions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "api/image_name.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kObjectKinds[] = {"Pod", "ConfigMap", "Secret"};
// The loop goes through what is found, so what is only a guess is bounded.
constexpr size_t kMostGuesses = 2000;

// Only what can be part of a name or an image reference. Leaving out zero bytes makes UTF-16 readable too.
std::string WordsOnly(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    if (c == '\0') continue;
    const bool kept = std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                      std::string_view("-._/:@").find(c) != std::string_view::npos;
    text += kept ? c : ' ';
  }
  return text;
}

class MentionFinder {
 public:
  void Take(std::string_view word) {
    // A key and its value, with no space after the colon.
    for (const std::string_view key : {"name:", "image:"}) {
      if (!word.starts_with(key)) continue;
      Take(key.substr(0, key.size() - 1));
      word.remove_prefix(key.size());
    }
    while (word.ends_with(':')) word.remove_suffix(1);
    while (word.starts_with(':')) word.remove_prefix(1);
    if (word.empty()) return;
    NoteImage(word);
    NoteIdentity(word);
    if (words_.size() < kMostGuesses) words_.insert(word);
    previous_ = word;
  }

  Mentions Finish() const {
    Mentions mentions{.images = {images_.begin(), images_.end()},
                      .nameless = named_objects_ == 0 || named_objects_ < std::max(objects_, versions_)};
    for (const std::string_view kind : kObjectKinds) {
      if (known_kinds_ >= std::max({objects_, versions_, size_t{1}}) && !kinds_.contains(kind)) continue;
      for (const std::string_view name : names_) mentions.marks.push_back(NameMark(kind, name));
      if (!mentions.nameless) continue;
      for (const std::string_view word : words_) mentions.marks.push_back(NameMark(kind, word));
    }
    for (const std::string_view uid : uids_) mentions.marks.push_back(UidMark(uid));
    return mentions;
  }

 private:
  void NoteImage(std::string_view word) {
    const bool follows_key = previous_.starts_with("im") || previous_.starts_with("Im") || previous_ == "reference";
    const bool guessed = word.find_first_of(":/") != std::string_view::npos && images_.size() < kMostGuesses;
    if ((follows_key || guessed) && ParseImageName(word)) images_.insert(word);
  }

  // Labels and owners have a key `name` too, so every name between `metadata` and the object's body counts.
  void NoteIdentity(std::string_view word) {
    if (previous_ == "kind" && std::ranges::count(kObjectKinds, word) > 0) {
      kinds_.insert(word);
      ++known_kinds_;
    } else if (previous_ == "uid") {
      uids_.insert(word);
    } else if (previous_ == "name" && in_metadata_) {
      names_.insert(word);
      if (!std::exchange(has_name_, true)) ++named_objects_;
    }
    if (word == "apiVersion") ++versions_;
    if (word == "metadata") {
      ++objects_;
      in_metadata_ = true;
      has_name_ = false;
    } else if (previous_ != "name" && (word == "spec" || word == "containers" || word == "data")) {
      in_metadata_ = false;
    }
  }

  std::string_view previous_;
  std::set<std::string_view> words_;
  std::set<std::string_view> names_;
  std::set<std::string_view> kinds_;
  std::set<std::string_view> uids_;
  std::set<std::string_view> images_;
  size_t versions_ = 0;
  size_t objects_ = 0;
  size_t named_objects_ = 0;
  size_t known_kinds_ = 0;
  bool in_metadata_ = false;
  bool has_name_ = false;
};

}  // namespace

uint64_t NameMark(std::string_view kind, std::string_view name) {
  return Fingerprint(fmt::format("{} {}", kind, Lower(name)));
}

uint64_t UidMark(std::string_view uid) { return NameMark("uid", uid); }

Mentions FindMentions(std::string_view bytes) {
  const std::string text = WordsOnly(bytes);
  MentionFinder finder;
  for (const std::string_view word : Words(text)) finder.Take(word);
  return finder.Finish();
}

}  // namespace podloop
