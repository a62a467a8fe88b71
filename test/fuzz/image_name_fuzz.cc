#include "api/image_name.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const Result<ImageName> name = ParseImageName(input);
  if (!name) return;
  const Result<ImageName> again = ParseImageName(name->String());
  Require(again && again->String() == name->String(), "normalising twice changes nothing");
}
