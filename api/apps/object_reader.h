#pragma once

#include "api/apps/app_objects.h"
#include "api/apps/kinds.h"

namespace podloop {

// Sorts the documents of an app's files into objects, and checks each by itself.
class ObjectReader {
 public:
  // The document's lines and the findings must outlive the objects.
  void Read(std::string_view file, const Document& document, Findings& findings);

  // Those that were left out included.
  size_t count() const { return count_; }
  bool IsOverfull() const { return count_ > kMaxAppObjects; }
  AppObjects& objects() { return objects_; }

 private:
  // The items of a PodList need not say that they are Pods.
  struct Type {
    std::string_view version;
    std::string_view kind;
  };

  void ReadObject(const Cursor& given, Type implied);
  void ReadList(const Cursor& list, Type type);
  void ReadItem(const Cursor& given, Type type, schema::Fields fields);
  void Keep(const Cursor& given, json::value object);
  void NoteIdle(const Cursor& given, std::string kind, std::string_view advice);
  void NoteLostEffects(JsonView object, std::string_view kind);
  ObjectPlace PlaceOf(const Cursor& given) const { return {file_, &given.findings(), document_, given.path()}; }

  std::string_view file_;
  const Document* document_ = nullptr;
  size_t count_ = 0;
  AppObjects objects_;
};

}  // namespace podloop
