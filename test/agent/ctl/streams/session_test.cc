#include <sys/socket.h>
#include <zlib.h>

#include "agent/ctl/streams/exec_session.h"
#include "agent/ctl/streams/log_lines.h"
#include "agent/ctl/streams/spdy.h"
#include "test/support/catch.h"

namespace podloop::ctl {
namespace {

using namespace std::string_literals;

std::string ReplyFrame(char stream) { return "\x80\x03\0\x02\0\0\0\x06\0\0\0"s + stream + "zz"; }

TEST_CASE("the headers of a connection's streams are one zlib stream") {
  z_stream zlib{};
  REQUIRE(inflateInit(&zlib) == Z_OK);
  const auto headers_of = [&](std::string frame) {
    CHECK(frame.substr(0, 7) == "\x80\x03\0\x01\0\0\0"s);
    CHECK(static_cast<size_t>(frame[7]) == frame.size() - 8);
    std::string headers(100, '\0');
    zlib.next_in = reinterpret_cast<Bytef*>(frame.data() + 18);
    zlib.avail_in = frame.size() - 18;
    zlib.next_out = reinterpret_cast<Bytef*>(headers.data());
    zlib.avail_out = headers.size();
    CHECK(inflate(&zlib, Z_SYNC_FLUSH) == Z_OK);
    CHECK(zlib.avail_in == 0);
    return headers.substr(0, headers.size() - zlib.avail_out);
  };
  CHECK(headers_of(spdy::OpenFrame(1, "error")) == "\0\0\0\1\0\0\0\nstreamtype\0\0\0\5error"s);
  CHECK(headers_of(spdy::OpenFrame(3, "stdout")) == "\0\0\0\1\0\0\0\nstreamtype\0\0\0\6stdout"s);
  inflateEnd(&zlib);
}

TEST_CASE("frames are read however their bytes arrive") {
  using enum spdy::Frame::Kind;
  CHECK(spdy::EndFrame(3) == "\0\0\0\3\1\0\0\0"s);
  const std::string large(70'000, '\xff');
  const std::string bytes = ReplyFrame(5) + spdy::DataFrame(5, large) + spdy::PingFrame() + spdy::EndFrame(5) +
                            "\x80\x03\0\x03\0\0\0\x08\0\0\0\x07\0\0\0\x05"s + "\x80\x03\0\x02\0\0\0\0"s;
  const size_t step = GENERATE(1, 7, 100'000);
  spdy::FrameReader reader;
  std::vector<spdy::Frame> frames;
  for (size_t at = 0; at < bytes.size(); at += step) {
    reader.Add(bytes.substr(at, step));
    while (auto frame = reader.Next()) frames.push_back(*frame);
  }
  CHECK(frames ==
        std::vector<spdy::Frame>{{kReply, 5}, {kData, 5, large}, {}, {kData, 5, "", true}, {kReset, 7}, {kReply, 0}});
}

TEST_CASE("only a reported success is exit code 0") {
  const auto failure = [](const std::string& code) {
    return R"({"status":"Failure","details":{"causes":[{"reason":"ExitCode","message":")" + code + R"("}]}})";
  };
  const std::string success = spdy::DataFrame(1, R"({"status":"Success"})");
  struct Row {
    const char* why;
    std::string ending;
    int code;  // -1 for an error.
  };
  const Row row = GENERATE_COPY(values<Row>({
      {"success", success, 0},
      {"a status in two frames", spdy::DataFrame(1, R"({"status":)") + spdy::DataFrame(1, R"("Success"})"), 0},
      {"an exit code", spdy::DataFrame(1, failure("137")), 137},
      {"a failure with code 0", spdy::DataFrame(1, failure("0")), -1},
      {"a code that would wrap to 0", spdy::DataFrame(1, failure("256")), -1},
      {"the runtime's own failure", spdy::DataFrame(1, R"({"status":"Failure","message":"no"})"), -1},
      {"no status", "", -1},
      {"an empty status", spdy::EndFrame(1), -1},
      {"half a status", success.substr(0, success.size() - 1), -1},
  }));
  INFO(row.why);
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  const UniqueFd client(ends[0]);
  const UniqueFd server(ends[1]);
  REQUIRE(WriteAll(server.get(), spdy::DataFrame(5, "out") + spdy::DataFrame(7, "err") + row.ending, "socket"));
  shutdown(server.get(), SHUT_WR);
  std::string output;
  std::string errors;
  Interrupts interrupts;
  const Result<int> code = RunExecSession(client.get(), ReplyFrame(1) + ReplyFrame(5) + ReplyFrame(7),
                                          {.output = {.text = &output}, .errors = {.text = &errors}}, interrupts);
  CHECK((code ? *code : -1) == row.code);
  CHECK(output == "out");
  CHECK(errors == "err");
}

TEST_CASE("a log is cut into whole lines of bounded length") {
  const std::string stamp = "2026-01-02T03:04:05.000000006Z ";
  LogLines lines(true);
  lines.Add(stamp + "on");
  CHECK_FALSE(lines.Next());
  lines.Add("e two\n" + stamp + std::string(LogLines::kLongestLine, 'x'));
  const std::optional<LogLine> first = lines.Next();
  REQUIRE(first);
  CHECK((first->stamp == stamp && first->text == "one two" && first->time == ParseTime(stamp.substr(0, 30))));
  CHECK(lines.Next().value().text.size() == LogLines::kLongestLine - stamp.size());
  CHECK_FALSE(lines.Next());
  lines.Add("");
  const LogLine last = lines.Next().value();
  CHECK((last.text == std::string(stamp.size(), 'x') && last.time == first->time));
  CHECK_FALSE(lines.Next());

  LogLines kept(false);
  kept.Add(stamp + "its own time\n");
  CHECK(kept.Next().value().text == stamp + "its own time");
}

}  // namespace
}  // namespace podloop::ctl
