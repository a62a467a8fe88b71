#pragma once

// An app's objects between reading and building, while problems can still be given a place.

#include <deque>

#include "api/apps/app.h"
#include "api/schema/findings.h"

namespace podloop {

struct ObjectPlace {
  std::string_view file;
  Findings* findings = nullptr;
  const Document* document = nullptr;
  std::string path;  // Empty unless it is an item of a List.

  // Such as "web.yaml:14".
  std::string Describe() const { return std::string(file) + ":" + std::to_string(document->LineOf(path)); }
  // For reporting on `object`, which is here, until the next call for this file.
  Cursor Visit(JsonView object, std::string title) const {
    findings->Enter(*document);
    findings->SetObject(std::move(title));
    return {object, path, *findings};
  }
};

struct AppObject {
  json::value value;  // Conformed and defaulted, but perhaps not valid.
  ObjectPlace place;
};

// The objects of one kind that have no effect.
struct IdleObjects {
  ObjectPlace first;
  std::string advice;
  std::vector<std::string> names;
};

struct AppObjects {
  std::map<std::string, AppObject> read;    // By title.
  std::map<std::string, IdleObjects> idle;  // By kind.
  std::vector<std::string> network_policies;
  // What idle objects would have done to others.
  std::set<std::string> services_with_endpoints;  // Titles.
};

}  // namespace podloop
