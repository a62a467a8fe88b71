// Links: base_net
#include "base/net/http.h"
#include "base/net/url.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  Require(UnescapeUrlPart(EscapeUrlPart(input)) == input, "unescaping undoes escaping");
  if (const std::optional<Query> query = ParseQuery(input)) {
    Require(ParseQuery(query->Text())->pairs == query->pairs, "a query survives a round trip");
  }
  for (Result<Url> url : {ParseUrl(input), ResolveUrl({.host = "base.test", .target = "/a/b?c"}, input)}) {
    if (!url) continue;
    url->credentials.clear();
    const Result<Url> again = ParseUrl(url->Text());
    Require(again && *again == *url, "a URL survives a round trip");
    const HttpRequest request{.target = url->target, .headers = {{"Host", url->Authority()}}};
    Require(static_cast<bool>(FormatHead(request)), "any URL fits in a request");
  }
}
