#include "api/image_name.h"

#include "test/support/catch.h"

namespace podloop {

TEST_CASE("image names are normalised") {
  const std::string digest = "@sha256:" + std::string(64, 'a');
  const auto [text, want] = GENERATE_COPY(table<std::string, std::string>({
      {"busybox", "docker.io/library/busybox:latest"},
      {"index.docker.io/team/a__b:1.0", "docker.io/team/a__b:1.0"},
      {"localhost/a", "localhost/a:latest"},
      {"[::1]:5000/a/b", "[::1]:5000/a/b:latest"},
      {"example.com/a:1" + digest, "example.com/a" + digest},
      {"", ""},
      {"Busybox", ""},
      {"a:", ""},
      {"a//b", ""},
      {"a-", ""},
      {"a@sha256:12", ""},
      {"a b", ""},
  }));
  const Result<ImageName> name = ParseImageName(text);
  CHECK((name ? name->String() : "") == want);
  CHECK(*WithDefaultTag("host:5000/a") == "host:5000/a:latest");
  CHECK(*WithDefaultTag("a" + digest) == "a" + digest);
}

}  // namespace podloop
