#include "api/quantity.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const Result<Quantity> amount = Quantity::Parse(input);
  if (!amount) return;
  const Result<Quantity> again = Quantity::Parse(amount->String());
  Require(again && *again == *amount, "a quantity equals its own spelling");
}
