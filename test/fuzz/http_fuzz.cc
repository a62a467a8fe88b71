// Links: base_net
#include <sys/socket.h>

#include "base/net/http_reader.h"
#include "test/fuzz/fuzz.h"
#include "test/support/real_loop.h"

void podloop::FuzzOne(std::string_view input) {
  constexpr size_t kLimit = 512;
  static UvLoop loop;
  for (const HttpReader::Expect expect : {HttpReader::Expect::kRequest, HttpReader::Expect::kResponse}) {
    int ends[2];
    Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "a socket pair can be made");
    Stream stream(loop, UniqueFd(ends[0]));
    send(UniqueFd(ends[1]).get(), input.data(), input.size(), 0);
    HttpReader reader(stream);
    if (!Await(loop, reader.ReadHead(expect, kLimit))) continue;
    const Result<std::string> body = Await(loop, reader.ReadAll(kLimit));
    Require(!body || body->size() <= std::min(kLimit, input.size()), "a body stays within its limit and its input");
  }
}
