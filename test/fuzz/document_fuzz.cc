#include "api/document/document.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const Documents read = ReadDocuments(input, "f");
  Require(!read.error || read.documents.empty(), "an error leaves no documents");
  for (const Document& document : read.documents) {
    Require(document.LineOf("a[0].b") > 0, "every path has a line");
    Require(static_cast<bool>(ParseJson(json::serialize(document.value))), "a document is valid JSON");
  }
}
