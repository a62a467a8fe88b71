#include <catch2/catch.hpp>

#include "base/rpc/framing.h"

namespace podloop::rpc {

TEST_CASE("messages come out whole wherever their bytes are cut") {
  const std::vector<std::string> sent{"one", "", std::string(300, '\xff'), ""};
  std::string bytes;
  for (const std::string& message : sent) bytes += Framed(message);
  const size_t piece = GENERATE(1, 2, 5, 7, 1000);

  MessageReader reader(300);
  std::vector<std::string> heard;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    REQUIRE(reader.Add(std::string_view(bytes).substr(at, piece)).ok());
    while (auto message = reader.Take()) heard.push_back(*message);
  }
  CHECK(heard == sent);
  CHECK_FALSE(reader.IsMidMessage());
}

TEST_CASE("a message is refused by its prefix alone") {
  CHECK(MessageReader(3).Add(Framed("four").substr(0, 5)).code == StatusCode::kResourceExhausted);
  CHECK(MessageReader(3).Add("\x01" + Framed("").substr(1)).code == StatusCode::kInternal);
}

TEST_CASE("only gRPC's own status 0 is a success") {
  using enum StatusCode;
  const auto [http, grpc, code] = GENERATE(table<const char*, const char*, StatusCode>({
      {"200", "0", kOk},
      {"200", "5", kNotFound},
      {"200", "17", kUnknown},
      {"200", "-1", kUnknown},
      {"200", "fine", kUnknown},
      {"200", "", kUnknown},
      {"404", "", kUnimplemented},
      {"503", "", kUnavailable},
      {"", "", kUnknown},
  }));
  CHECK(StatusFromHeaders(http, grpc, "").code == code);
  CHECK(StatusFromHeaders("200", "2", "caf%C3%A9 %FF").message == "caf\u00e9 \uFFFD");
  CHECK(StatusFromHeaders("200", "2", "100%").message == "100%");
}

}  // namespace podloop::rpc
