#include "agent/cluster/references/trust_bundles.h"

#include "agent/cluster/references/pem.h"
#include "api/schema/volume_sources.h"
#include "base/text.h"
#include "test/agent/cluster/certificates_rig.h"

namespace podloop {
namespace {

// One block for each letter.
std::string Anchors(std::string_view letters) {
  std::string pem;
  for (const char letter : letters) {
    pem += "-----BEGIN CERTIFICATE-----\n" + std::string(12, letter) + "\n-----END CERTIFICATE-----\n";
  }
  return pem;
}

struct BundlesRig : CertificatesRig {
  void Store(const std::string& name, std::string_view letters, const std::string& signer = "",
             const std::string& labels = "") {
    json::value bundle = Yaml("{metadata: {labels: {" + labels + "}}, spec: {signerName: '" + signer + "'}}");
    bundle.at("spec").as_object()["trustBundle"] = Anchors(letters);
    fake.store.Put({"clustertrustbundles", "", name}, std::move(bundle));
  }
  Result<std::string> Pem(const PodPtr& pod, const TrustBundleProjection& source) {
    return loop.Await(references->TrustBundle(pod, source));
  }
};

}  // namespace

TEST_CASE("a label selector matches as the API server's would") {
  const auto [selector, want] = GENERATE(table<std::string, bool>({
      {"{}", true},
      {"{matchLabels: {tier: gold, example.com/blank: ''}}", true},
      {"{matchLabels: {tier: gol}}", false},
      {"{matchLabels: {absent: ''}}", false},
      {"{matchExpressions: [{key: tier, operator: In, values: [tin, gold]}, {key: tier, operator: Exists}]}", true},
      {"{matchExpressions: [{key: tier, operator: In, values: [tin, gold]}, {key: absent, operator: Exists}]}", false},
      {"{matchExpressions: [{key: tier, operator: In, values: [golden, old]}]}", false},
      {"{matchExpressions: [{key: example.com/blank, operator: In, values: ['']}]}", true},
      {"{matchExpressions: [{key: absent, operator: In, values: ['']}]}", false},
      {"{matchExpressions: [{key: tier, operator: NotIn, values: [gold, tin]}]}", false},
      {"{matchLabels: {tier: gold}, matchExpressions: [{key: absent, operator: NotIn, values: [a, b]}]}", true},
      {"{matchExpressions: [{key: absent, operator: DoesNotExist}]}", true},
      {"{matchExpressions: [{key: tier, operator: DoesNotExist}]}", false},
      {"{matchExpressions: [{key: tier, operator: Near, values: [tin]}]}", false},
  }));
  INFO(selector);
  const TrustBundleProjection source = ReadTrustBundle(Yaml("labelSelector: " + selector));
  REQUIRE(source.selector);
  CHECK(MatchesSelector(*source.selector, {{"tier", "gold"}, {"example.com/blank", ""}}) == want);
}

TEST_CASE("only the certificates of a PEM text are kept, in one spelling") {
  const std::string text = "a note\n" + Anchors("b") +
                           "-----BEGIN PRIVATE KEY-----\nYWFh\n-----END PRIVATE KEY-----\n"
                           "-----BEGIN CERTIFICATE-----\n!!\n-----END CERTIFICATE-----\n"
                           "-----BEGIN CERTIFICATE-----\r\naaaa\r\naaaaaaaa\r\n-----END CERTIFICATE-----";
  CHECK(Join(CertificateBlocks(text), "") == Anchors("ba"));
  CHECK(CertificateBlocks("").empty());
  CHECK(CertificateBlocks("-----BEGIN CERTIFICATE-----\nYWFh").empty());
}

TEST_CASE_METHOD(BundlesRig, "a named trust bundle is watched once for its pods, and only while they last") {
  Serve(GENERATE("v1", "v1beta1", "v1alpha1"));
  const PodPtr a = Run("a");
  const PodPtr b = Run("b");
  loop.RunFor(1min);
  CHECK(fake.served["GET "] + fake.served["GET clustertrustbundles"] == 0);

  Store("other", "x");
  const Result<std::string> missing = Pem(a, {.name = "roots"});
  REQUIRE(missing.Is(Code::kNotFound));
  CHECK(missing.error().message == "ClusterTrustBundle \"roots\" not found");
  CHECK(Pem(b, {.name = "roots", .optional = true})->empty());
  Store("roots", "cac");
  loop.RunFor(1s);
  CHECK(core.resyncs == std::vector{a->uid, b->uid});
  CHECK(*Pem(a, {.name = "roots"}) == Anchors("ac"));
  CHECK(fake.served["WATCH clustertrustbundles"] == 1);

  statuses.Remove(a->uid);
  statuses.SetFinished(b->uid, true);
  loop.RunFor(1s);
  CHECK(fake.open_watches == 0);
  CHECK(references->size() == 0);
  CHECK(disk->files.empty());
}

TEST_CASE_METHOD(BundlesRig, "a signer's trust bundles are merged as their labels say") {
  const std::string signer = "example.com/a";
  Store("one", "cb", signer, "live: 'y'");
  Store("two", "ab", signer, "live: 'y'");
  Store("next", "d", signer);
  Store("foreign", "e", "example.com/b", "live: 'y'");
  const PodPtr pod = Run("a");
  const TrustBundleProjection live{.signer = signer, .selector = "live=y"};
  CHECK(*Pem(pod, live) == Anchors("abc"));

  Store("two", "ba", signer, "live: 'y'");
  loop.RunFor(1s);
  CHECK(core.resyncs.empty());
  Store("one", "cb", signer, "live: 'n'");
  loop.RunFor(1s);
  CHECK(core.resyncs.size() == 1);
  CHECK(*Pem(pod, live) == Anchors("ab"));
  fake.store.Erase({"clustertrustbundles", "", "two"});
  loop.RunFor(1s);
  CHECK(Pem(pod, live).Is(Code::kNotFound));

  CHECK(*Pem(pod, {.signer = signer, .selector = ""}) == Anchors("bcd"));
  CHECK(Pem(pod, {.signer = signer}).Is(Code::kNotFound));
  CHECK(Pem(pod, {.signer = signer, .optional = true})->empty());
}

TEST_CASE_METHOD(BundlesRig, "a trust bundle outlasts an outage, a restart in it, and its API version") {
  Serve("v1beta1");
  Store("roots", "a");
  const PodPtr pod = Run("a");
  const TrustBundleProjection source{.name = "roots", .optional = true};
  CHECK(*Pem(pod, source) == Anchors("a"));
  fake.SetDown(true);
  loop.RunFor(1h);
  if (GENERATE(false, true)) Boot();
  CHECK(*Pem(pod, source) == Anchors("a"));

  Upgrade("v1");
  Store("roots", "b");
  CHECK(loop.RunUntil([&] { return !core.resyncs.empty(); }, 2min));
  CHECK(*Pem(pod, source) == Anchors("b"));
}

TEST_CASE_METHOD(BundlesRig, "an optional trust bundle is not taken for absent while it cannot be read") {
  Store("roots", "a");
  const bool forbidden = GENERATE(false, true);
  if (forbidden) {
    fake.fault = Failing("GET", FakeApi::Fault::kForbidden);
  } else {
    fake.versions["clustertrustbundles"].clear();
  }
  const PodPtr pod = Run("a");
  const Result<std::string> pem = Pem(pod, {.name = "roots", .optional = true});
  REQUIRE(pem.Is(Code::kUnavailable));
  CHECK_THAT(pem.error().message, Contains(forbidden ? "403" : "does not serve clustertrustbundles"));

  fake.fault = nullptr;
  Serve("v1");
  CHECK(loop.RunUntil([&] { return !core.resyncs.empty(); }, 2min));
  CHECK(*Pem(pod, {.name = "roots", .optional = true}) == Anchors("a"));
}

}  // namespace podloop
