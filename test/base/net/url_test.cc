#include "base/net/url.h"

#include "test/support/catch.h"

namespace podloop {
namespace {

TEST_CASE("a URL is split into its parts") {
  const std::pair<const char*, Url> rows[] = {
      {"http://a.test", {false, "a.test", 80, "/"}},
      {"HTTPS://a.test:/x?y=1#z", {true, "a.test", 443, "/x?y=1"}},
      {"http://[::1]:8080?q", {false, "::1", 8080, "/?q"}},
      {"http://10.0.0.1.a.test/x[0]?y[]={1}", {false, "10.0.0.1.a.test", 80, "/x[0]?y[]={1}"}},
      {"http://me:p@s s@[::ffff:10.0.0.1]", {false, "::ffff:10.0.0.1", 80, "/", "me:p@s s"}},
      {"http://me:p%40ss@10.0.0.1:81/a b\r\n%41%", {false, "10.0.0.1", 81, "/a%20b%0D%0A%41%25", "me:p@ss"}},
  };
  for (const auto& [text, want] : rows) {
    INFO(text);
    const Result<Url> url = ParseUrl(text);
    REQUIRE(url);
    CHECK(*url == want);
  }
  CHECK(ParseUrl("https://me:secret@[::1]:443/x")->Text() == "https://[::1]/x");
}

TEST_CASE("a malformed URL is refused") {
  for (const char* text : {"", "http", "a.test/x", "ftp://a.test", "http://", "http://:80", "http://a:65536",
                           "http://a:-1", "http://a:x", "http://::1/", "http://[::1", "http://[a]", "http://[::1]x",
                           "http://a b/", "http://%zz@a", "http://a:99999", "http://[v1.a]"}) {
    INFO(text);
    CHECK(ParseUrl(text).Is(Code::kInvalid));
  }
}

TEST_CASE("a reference is resolved against its base") {
  const Url base = *ParseUrl("http://a.test:81/b/c?q");
  const std::pair<const char*, const char*> rows[] = {
      {"", "http://a.test:81/b/c?q"},    {"?r", "http://a.test:81/b/c?r"},
      {"d", "http://a.test:81/b/d"},     {"/d?x=a:b", "http://a.test:81/d?x=a:b"},
      {"..", "http://a.test:81/"},       {"../../../d/.", "http://a.test:81/d/"},
      {"//e.test/f", "http://e.test/f"}, {"https://e.test", "https://e.test/"},
      {"/", "http://a.test:81/"},        {"d%2Fe/%2E%2E/f g", "http://a.test:81/b/d%2Fe/%2E%2E/f%20g"},
  };
  for (const auto& [reference, want] : rows) CHECK(ResolveUrl(base, reference)->Text() == want);
  CHECK_FALSE(ResolveUrl(base, "mailto:x"));
}

TEST_CASE("a probe's path is taken as people write it") {
  const std::pair<const char*, const char*> rows[] = {
      {"", "/"},
      {"healthz", "/healthz"},
      {"//a/../b", "/../b"},
      {"/a b?c=d e#f", "/a%20b?c=d%20e"},
      {"/100%/%2f%4", "/100%25/%2f%254"},
      {"?a[]=é", "/?a[]=é"},
      {"/é|?q=100%|\"", "/%C3%A9%7C?q=100%|\""},
      {"http://a.test:1/b?c#d", "/b?c"},
      {"HTTPS://[::1]", "/"},
      {"http://$(HOST):$(PORT)?q", "/?q"},
      {"http:/b", "/b"},
      {"///b", "///b"},
      {"/go/http://a.test/b", "/go/http://a.test/b"},
  };
  for (const auto& [path, want] : rows) CHECK(ParseProbePath(path).target == want);
  CHECK(ParseProbePath("http://me:p%40ss@a.test/").credentials == "me:p@ss");
}

TEST_CASE("a query keeps order and repeats, and survives a round trip") {
  const std::optional<Query> query = ParseQuery("command=a+b&&tty&command=%26%3D%00");
  REQUIRE(query);
  CHECK(query->All("command") == std::vector<std::string>{"a b", std::string("&=\0", 3)});
  CHECK(query->Find("tty") == "");
  CHECK_FALSE(query->Find("absent"));
  CHECK(ParseQuery(query->Text())->pairs == query->pairs);
  for (const char* bad : {"a=%", "a=%4", "%-1=b"}) CHECK_FALSE(ParseQuery(bad));
}

}  // namespace
}  // namespace podloop
