#include "api/quantity.h"

#include <fmt/format.h>

#include <random>

#include "test/support/catch.h"

namespace podloop {
namespace {

Quantity Parsed(std::string_view text) { return *Quantity::Parse(text); }

TEST_CASE("quantities are spelled canonically") {
  const auto [text, want] = GENERATE(table<std::string, std::string>({
      {"0.5", "500m"},
      {"1000m", "1"},
      {"1000", "1k"},
      {"1024", "1024"},
      {"1.5Gi", "1536Mi"},
      {"2048Mi", "2Gi"},
      {"0.5Ki", "512"},
      {"12e6", "12e6"},
      {"1.5e3", "1500"},
      {"-0.1n", "-1n"},
      {"0Gi", "0"},
      {"9Ei", "9223372036854775807"},
      {"1e-2147483648", "1e-9"},
      {"", ""},
      {"1K", ""},
      {"1GB", ""},
      {"1 Gi", ""},
      {"1e", ""},
      {"1.2.3", ""},
  }));
  const Result<Quantity> amount = Quantity::Parse(text);
  CHECK((amount ? amount->String() : "") == want);
}

TEST_CASE("quantities round up and saturate") {
  CHECK(Parsed("1001m").Value() == 2);
  CHECK(Parsed("1n").MilliValue() == 1);
  CHECK(Parsed("1e2147483647").Value() == INT64_MAX);
}

TEST_CASE("any quantity equals its own spelling, and sums can be undone") {
  constexpr std::string_view kSuffixes[] = {"", "n", "m", "k", "G", "P", "Ki", "Mi", "Ti", "e3", "e-5", "E7"};
  Quantity previous;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const int whole = static_cast<int>(random() % 20'000) - 10'000;
    const unsigned fraction = random() % 1000;
    const std::string text = fmt::format("{}.{}{}", whole, fraction, kSuffixes[random() % std::size(kSuffixes)]);
    CAPTURE(seed, text);
    const Quantity amount = Parsed(text);
    REQUIRE(Parsed(amount.String()) == amount);
    Quantity sum = amount;
    sum += previous;
    sum -= previous;
    REQUIRE(sum == amount);
    previous = amount;
  }
}

}  // namespace
}  // namespace podloop
