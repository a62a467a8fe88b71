#include "api/redaction.h"

#include "test/support/catch.h"

namespace podloop {
namespace {

TEST_CASE("a variable's value is struck out however a runtime or a shell repeats it") {
  struct Row {
    const char* why;
    std::string value, text, want;
  };
  const std::string token = "eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJrdWJlcm5ldGVzIn0";
  const Row row = GENERATE_COPY(values<Row>({
      {"within a word", "hunter2", "bad -phunter2.", "bad -p$(PW)."},
      {"with Go's quoting", "a\"b\\c\td", R"(exec: "a\"b\\c\td")", "exec: \"$(PW)\""},
      {"quoted twice", "a\"b\nc", R"(caused "a\\\"b\\nc")", "caused \"$(PW)\""},
      {"without its last newline", "hunter2\n", "got hunter2!", "got $(PW)!"},
      {"one line of it", "first1\nsecond2\n", "second2: not found", "<hidden>: not found"},
      {"the password in it", "postgres://me:swordfish@db/shop", "wrong: swordfish", "wrong: <hidden>"},
      {"one in a file of settings", "user: bob\npassword: 'swordfish'", "wrong: swordfish", "wrong: <hidden>"},
      {"cut short", token, "token " + token.substr(0, 32), "token <hidden>"},
      {"a short one as a word only", "42", "pin 42 of 1423", "pin $(PW) of 1423"},
      {"an empty one", "", "no such file", "no such file"},
  }));
  INFO(row.why);
  const Container app{.env = {{"PW", KeyRef{{DataKind::kSecret}}}}};
  Redaction text(row.text);
  text.HideVariables(&app, {{"PW", row.value}});
  CHECK(text.Text() == row.want);
}

TEST_CASE("the image's variables and short settings stay, and so does a program's name") {
  const auto shown = [](std::string program, std::string said) {
    const Container app{.command = {std::move(program)}, .env = {{"DEBUG", "1"}, {"PIN", "987"}}};
    Redaction text(std::move(said));
    text.HideVariables(&app, {{"DEBUG", "1"}, {"PIN", "987"}, {"HOME", "/root"}});
    return text.Text();
  };
  CHECK(shown("/root/app", "/root/app: status 1") == "/root/app: status 1");
  CHECK(shown("app-$(PIN)", "exec: \"app-987\"") == "exec: \"app-$(PIN)\"");
  CHECK(shown("mysql -phunter2", "exec: \"mysql -phunter2\"") == "exec: \"mysql …\"");
}

TEST_CASE("of a command only ordinary words are shown") {
  struct Row {
    std::vector<std::string> command;
    std::string text, want;
  };
  const Row row = GENERATE(values<Row>({
      {{"curl", "--fail"}, "\"curl\": unknown option --fail", "\"curl\": unknown option --fail"},
      {{"redis-cli -a swordfish ping"}, "\"redis-cli -a swordfish ping\": not found", "\"<hidden>\": not found"},
      {{"check", "swordfish"}, "wrong: swordfish", "wrong: <hidden>"},
      {{"sh", "-c", "auth -a swordfish || echo Database is down."},
       "swordfish: Database is down.",
       "<hidden>: Database is down."},
      {{"sh", "-xc", "mysql -pswordfish --user=admin"}, "+ mysql swordfish admin", "+ mysql <hidden> <hidden>"},
  }));
  Redaction text(row.text);
  text.HideCommand(row.command);
  CHECK(text.Text() == row.want);
}

TEST_CASE("a value is hidden where a program has encoded it") {
  const auto [text, want] = GENERATE(table<std::string, std::string>({
      {"got czNjcj90IHB+fn4= back", "got <hidden>= back"},
      {"Basic YWRtaW46czNjcj90IHB+fn4=", "Basic <hidden>="},
      {"got czNjcj90\nIHB+fn4= back", "got <hidden>= back"},
      {"in /v1/czNjcj90IHB-fn4 too", "in <hidden> too"},
      {"0x733363723F7420707E7E7E.", "0x<hidden>."},
      {"pw: s3cr%3Ft%20p~~~", "pw: <hidden>"},
      {"pw: s3cr%3Ft+p%7E%7E%7E", "pw: <hidden>"},
      {"got b3RoZXIgdGV4dA== and deadbeef at 50%25", "got b3RoZXIgdGV4dA== and deadbeef at 50%25"},
  }));
  Redaction redaction(text);
  redaction.Hide("s3cr?t p~~~");
  CHECK(redaction.Text() == want);
}

TEST_CASE("any URL loses its query and its user") {
  CHECK(Redaction("GET \"http://me:pw@a.test/b?c\" and x?t=1 failed. Why? a@b").Text() ==
        "GET \"http://<hidden>@a.test/b?<hidden>\" and x?<hidden> failed. Why? a@b");
}

}  // namespace
}  // namespace podloop
