#include "agent/cluster/references/pod_certificates.h"

#include <fmt/core.h>
#include <openssl/rsa.h>

#include "agent/cluster/transport/pki.h"
#include "base/net/openssl.h"
#include "base/text.h"
#include "test/agent/cluster/certificates_rig.h"

namespace podloop {
namespace {

using StubRequest = openssl::Owned<X509_REQ, X509_REQ_free>;

StubRequest ParseStub(const std::string& der) {
  return StubRequest(d2i_X509_REQ_bio(openssl::ReadFrom(der).get(), nullptr));
}

openssl::Key ParsePublicKey(const std::string& der) {
  return openssl::Key(d2i_PUBKEY_bio(openssl::ReadFrom(der).get(), nullptr));
}

// As the API server checks it.
bool ProvesPossession(EVP_PKEY* key, std::string_view proof, std::string_view uid) {
  const openssl::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* options = nullptr;
  EVP_DigestVerifyInit(context.get(), &options, EVP_PKEY_is_a(key, "ED25519") == 1 ? nullptr : EVP_sha256(), nullptr,
                       key);
  if (EVP_PKEY_is_a(key, "RSA") == 1) EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING);
  const int verdict = EVP_DigestVerify(context.get(), reinterpret_cast<const unsigned char*>(proof.data()),
                                       proof.size(), reinterpret_cast<const unsigned char*>(uid.data()), uid.size());
  ERR_clear_error();
  return verdict == 1;
}

openssl::Key KeyInRequest(JsonView spec) {
  if (spec["pkixPublicKey"]) return ParsePublicKey(*DecodeBase64(spec["pkixPublicKey"].Text()));
  return openssl::Key(X509_REQ_get_pubkey(ParseStub(*DecodeBase64(spec["stubPKCS10Request"].Text())).get()));
}

openssl::Key SomeKey() { return openssl::Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519")); }

std::string HourLongCertificate(const openssl::Key& key, WallTime from) {
  const openssl::Certificate certificate(X509_new());
  ASN1_TIME_set(X509_getm_notBefore(certificate.get()), std::chrono::system_clock::to_time_t(from));
  ASN1_TIME_set(X509_getm_notAfter(certificate.get()), std::chrono::system_clock::to_time_t(from + 1h));
  X509_set_pubkey(certificate.get(), key.get());
  REQUIRE(X509_sign(certificate.get(), SomeKey().get(), nullptr) > 0);
  const openssl::Bio pem(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(pem.get(), certificate.get());
  return openssl::Written(pem);
}

// The test is the signer.
struct SignerRig : CertificatesRig {
  SignerRig() { fake.store.Put({"serviceaccounts", "default", "default"}, json::object()); }

  Result<PodCredential> Credential(const std::string& source_name = "v/0") {
    return loop.Await(references->Certificate(pod, source_name, source));
  }
  std::string Delay() {
    const Result<PodCredential> credential = Credential();
    REQUIRE(credential.Is(Code::kUnavailable));
    return credential.error().message;
  }
  std::vector<ObjectStore::Key> Unanswered() const {
    std::vector<ObjectStore::Key> keys;
    for (const auto& [key, object] : fake.store.objects()) {
      if (key.resource == "podcertificaterequests" && !JsonView(object)["status"]) keys.push_back(key);
    }
    return keys;
  }
  ObjectStore::Key NextRequest(Duration limit = 1min) {
    REQUIRE(loop.RunUntil([&] { return !Unanswered().empty(); }, limit));
    return Unanswered().front();
  }
  // Returns the chain.
  std::string Sign(const ObjectStore::Key& key, Duration refresh_after = 30min, bool for_another_key = false) {
    const JsonView request = fake.store.Find(key);
    const WallTime created = *ParseTime(request["metadata"]["creationTimestamp"].Text());
    const std::string leaf = HourLongCertificate(for_another_key ? SomeKey() : KeyInRequest(request["spec"]), created);
    const std::string issuer = HourLongCertificate(SomeKey(), created);
    json::value patch = Yaml("status: {conditions: [{type: Issued, status: 'True'}]}");
    patch.at("status").as_object()["certificateChain"] = leaf + "the issuer:\n" + issuer;
    patch.at("status").as_object()["beginRefreshAt"] = FormatTime(created + refresh_after);
    fake.Patch(key, patch);
    return leaf + issuer;
  }
  void Refuse(const ObjectStore::Key& key, const std::string& type) {
    fake.Patch(key, Yaml("status: {conditions: [{type: " + type + ", reason: Policy, message: not today}]}"));
  }
  PodCredential Issue(Duration refresh_after = 30min) {
    static_cast<void>(Credential());
    const std::string chain = Sign(NextRequest(), refresh_after);
    loop.RunFor(1s);
    const Result<PodCredential> credential = Credential();
    REQUIRE(credential);
    CHECK(credential->chain == chain);
    CHECK(ValidityOf({credential->chain, credential->key}));
    return *credential;
  }
  int Posts() { return fake.served["POST podcertificaterequests"]; }

  PodPtr pod = Run("a");
  CertificateProjection source{.signer = "example.com/id", .key_type = "ED25519"};
  std::vector<Event> events;
  Subscription listening = recorder.Subscribe([this](const Pod*, const Event& event) { events.push_back(event); });
};

}  // namespace

TEST_CASE("each type of pod key comes with a proof and a stub request") {
  const auto [type, algorithm, bits] = GENERATE(table<std::string, std::string, int>({{"RSA3072", "RSA", 3072},
                                                                                      {"RSA4096", "RSA", 4096},
                                                                                      {"ECDSAP256", "EC", 256},
                                                                                      {"ECDSAP384", "EC", 384},
                                                                                      {"ECDSAP521", "EC", 521},
                                                                                      {"ED25519", "ED25519", 256}}));
  INFO(type);
  const Result<PodKey> made = NewPodKey(type, "uid");
  REQUIRE(made);
  CHECK(made->secret.starts_with("-----BEGIN PRIVATE KEY-----\n"));
  const openssl::Key secret = openssl::ParseKey(made->secret);
  const openssl::Key shown = ParsePublicKey(made->evidence.public_key);
  const StubRequest stub = ParseStub(made->evidence.stub_request);
  REQUIRE((secret && shown && stub));
  CHECK(EVP_PKEY_is_a(secret.get(), algorithm.c_str()) == 1);
  CHECK(EVP_PKEY_get_bits(secret.get()) == bits);
  CHECK(EVP_PKEY_eq(secret.get(), shown.get()) == 1);
  CHECK(ProvesPossession(shown.get(), made->evidence.proof, "uid"));
  CHECK_FALSE(ProvesPossession(shown.get(), made->evidence.proof, "other"));
  CHECK(EVP_PKEY_eq(X509_REQ_get0_pubkey(stub.get()), shown.get()) == 1);
  CHECK(X509_REQ_verify(stub.get(), shown.get()) == 1);
  CHECK(X509_NAME_entry_count(X509_REQ_get_subject_name(stub.get())) == 0);
}

TEST_CASE_METHOD(SignerRig, "a certificate request is spelled as each release wants it") {
  const auto [release, version, takes_stub] = GENERATE(table<std::string, std::string, bool>(
      {{"1.34", "v1alpha1", false}, {"1.35", "v1beta1", false}, {"1.36", "v1beta1", true}, {"1.37", "v1", true}}));
  INFO(release);
  Serve(version);
  fake.versions["certificatesigningrequests"] = {"certificates.k8s.io/v1"};
  if (version == "v1") fake.versions["podcertificaterequests"].insert("certificates.k8s.io/v1beta1");
  if (!takes_stub) {
    fake.intercept = [](const ApiRequest& request) -> std::optional<ApiReply> {
      if (request.method != "POST" || request.body.find("pkixPublicKey") != std::string::npos) return std::nullopt;
      return ApiReply{422, R"({"message": "is invalid: spec.pkixPublicKey: Invalid value: null"})"};
    };
  }
  source.max_lifetime = 2h;
  source.user_annotations = {{"example.com/role", "till"}};
  CHECK_THAT(Delay(), Contains("signer \"example.com/id\"") && Contains(NextRequest().name + "\" waits"));
  CHECK(Posts() == (release == "1.35" ? 2 : 1));

  const JsonView request = fake.store.Find(NextRequest());
  CHECK(request["apiVersion"].Text() == "certificates.k8s.io/" + version);
  CHECK(request["metadata"]["ownerReferences"].Value() ==
        JsonView(Yaml("a: [{apiVersion: v1, kind: Pod, name: a, uid: '" + pod->uid.value + "'}]"))["a"].Value());
  json::object spec = request["spec"].Members();
  CHECK(spec.erase("stubPKCS10Request") == (takes_stub ? 1U : 0U));
  CHECK(spec.erase("pkixPublicKey") + spec.erase("proofOfPossession") == (takes_stub ? 0U : 2U));
  CHECK(json::value(spec) ==
        Yaml(fmt::format("{{signerName: example.com/id, podName: a, podUID: '{}', serviceAccountName: default, "
                         "serviceAccountUID: '{}', nodeName: node, nodeUID: node-uid, maxExpirationSeconds: 7200, "
                         "unverifiedUserAnnotations: {{example.com/role: till}}}}",
                         pod->uid.value,
                         fake.store.Find({"serviceaccounts", "default", "default"})["metadata"]["uid"].Text())));
  Issue();
  CHECK(core.resyncs == std::vector{pod->uid});
}

TEST_CASE_METHOD(SignerRig, "a prompt signer fails no mount, and a silent one delays a pod only once") {
  SECTION("prompt, and ahead of the answer to the creation") {
    CHECK_FALSE(loop.Await(references->Certificate(Run("b"), "v/0", source)));
    const ObjectStore::Key other = NextRequest();
    Timer signer(loop, [&] {
      for (const ObjectStore::Key& key : Unanswered()) {
        if (key != other) Sign(key);
      }
    });
    fake.intercept = [&](const ApiRequest& request) -> std::optional<ApiReply> {
      if (request.method == "POST") signer.Start(0s);
      return std::nullopt;
    };
    CHECK(Credential());
    CHECK(fake.served["WATCH podcertificaterequests"] == 1);
  }
  SECTION("silent") {
    const TimePoint began = loop.Now();
    for (const char* name : {"v/0", "v/1", "w/0", "v/0"}) CHECK_FALSE(Credential(name));
    CHECK(loop.Now() - began == PodCertificates::kPatience);
    loop.RunFor(1s);
    CHECK(Unanswered().size() == 3);
    CHECK(fake.served["WATCH podcertificaterequests"] == 1);
  }
}

TEST_CASE_METHOD(SignerRig, "a refusal by the signer is shown, and the request is made again after a long pause") {
  const std::string answer = GENERATE("Denied", "Failed", "a certificate for another key");
  Delay();
  if (answer.starts_with("a ")) {
    Sign(NextRequest(), 30min, /*for_another_key=*/true);
  } else {
    Refuse(NextRequest(), answer);
  }
  loop.RunFor(59s);
  CHECK_THAT(Delay(), Contains(answer.starts_with("a ") ? "unusable answer" : Lower(answer) + ": Policy: not today"));
  CHECK(Posts() == 1);
  CHECK(core.resyncs.empty());
  for (const TimePoint end = loop.Now() + 3h; loop.Now() < end;) Refuse(NextRequest(23min), "Denied");
  CHECK(Posts() < 20);
  NextRequest(23min);
  Issue();
}

TEST_CASE_METHOD(SignerRig, "a certificate request that comes to nothing is made again") {
  Delay();
  const ObjectStore::Key first = NextRequest();
  SECTION("deleted") { fake.store.Erase(first); }
  SECTION("deleted in an outage") {
    fake.SetDown(true);
    loop.RunFor(1s);
    fake.store.Erase(first);
    fake.store.Compact();
    fake.SetDown(false);
  }
  SECTION("never answered") {
    loop.RunFor(CertificateRequests::kLongestWait - 10s);
    CHECK(Posts() == 1);
    loop.RunFor(20s);
    CHECK(Posts() == 2);
    Refuse(first, "Denied");
  }
  SECTION("deleted again and again") {
    for (const TimePoint end = loop.Now() + 1h; loop.Now() < end;) fake.store.Erase(NextRequest(2min));
    CHECK(Posts() < 75);
    NextRequest(2min);
  }
  CHECK(NextRequest() != first);
  Issue();
}

TEST_CASE_METHOD(SignerRig, "what keeps a certificate request from being made is shown until it is over") {
  std::string reason;
  SECTION("admission") {
    fake.fault = Failing("POST", FakeApi::Fault::kForbidden);
    reason = "403";
  }
  SECTION("no such API") {
    fake.versions["podcertificaterequests"].clear();
    reason = "does not serve podcertificaterequests";
  }
  SECTION("no Node") {
    node_uid.clear();
    reason = "not registered";
  }
  SECTION("no server") {
    fake.SetDown(true);
    reason = "cannot reach";
  }
  CHECK_THAT(Delay(), Contains(reason));
  CHECK(Unanswered().empty());
  fake.fault = nullptr;
  fake.SetDown(false);
  Serve("v1");
  node_uid = "node-uid";
  Issue();
}

TEST_CASE_METHOD(SignerRig, "a key type of a later release is named, and nothing is asked for") {
  source.key_type = "MLDSA65";
  CHECK_THAT(Delay(), Contains("keyType \"MLDSA65\""));
  CHECK(Posts() == 0);
}

TEST_CASE_METHOD(SignerRig, "a certificate is refreshed at beginRefreshAt, however wrong the node's clock is") {
  const auto [skew, step] = GENERATE(table<int, int>({{0, 0}, {1000, 0}, {-1000, 0}, {0, -1000}}));
  Delay();
  loop.StepWallClock(std::chrono::hours(skew));
  const PodCredential first = Issue();
  loop.StepWallClock(std::chrono::hours(step));
  loop.RunFor(29min + 50s);
  CHECK(Posts() == 1);
  CHECK(fake.served["WATCH podcertificaterequests"] == 1);
  NextRequest(15s);
  CHECK(Credential()->chain == first.chain);
  CHECK(Credential()->key == first.key);
  CHECK(Issue().key != first.key);
  CHECK(core.resyncs.size() == 2);
  CHECK(events.empty());
}

TEST_CASE_METHOD(SignerRig, "a machine that wakes from a long sleep refreshes its certificates, once") {
  Issue();
  loop.StepWallClock(24h);
  NextRequest(6min);
  Issue();
  loop.RunFor(29min);
  CHECK(Posts() == 2);
}

TEST_CASE_METHOD(SignerRig, "a beginRefreshAt in the past causes no flood") {
  Issue(-1h);
  loop.RunFor(50s);
  CHECK(Posts() == 1);
  NextRequest(15s);
}

TEST_CASE_METHOD(SignerRig, "a refresh that fails is reported, and the pod keeps its credential") {
  Serve("v1alpha1");
  const PodCredential first = Issue();
  std::string reason;
  SECTION("denied") {
    Refuse(NextRequest(31min), "Denied");
    loop.RunFor(1s);
    reason = "was denied";
  }
  SECTION("in an outage") {
    fake.SetDown(true);
    loop.RunFor(3h);
    reason = "cannot reach";
  }
  REQUIRE(events.size() == 1);
  CHECK(events[0].reason == "FailedCertificateRefresh");
  CHECK_THAT(events[0].message, Contains(reason) && Contains("valid until 2026-01-01T01:00:00Z"));
  CHECK(Credential()->key == first.key);
  CHECK(Credential()->chain == first.chain);
  CHECK(core.resyncs.size() == 1);

  Upgrade("v1");
  NextRequest(5min);
  CHECK(Issue().key != first.key);
}

TEST_CASE_METHOD(SignerRig, "a waiting certificate request is followed into the next API version") {
  Serve("v1beta1");
  Delay();
  Upgrade("v1");
  Sign(NextRequest());
  CHECK(loop.RunUntil([&] { return !core.resyncs.empty(); }, 1min));
  CHECK(Posts() == 1);
}

TEST_CASE_METHOD(SignerRig, "a pod's key is in no checkpoint and no request, so a restarted agent asks again") {
  std::string written;
  fake.intercept = [&](const ApiRequest& request) -> std::optional<ApiReply> {
    written += request.body;
    return std::nullopt;
  };
  const PodCredential first = Issue();
  loop.RunFor(1min);
  REQUIRE_FALSE(disk->files.empty());
  for (const auto& [path, bytes] : disk->files) written += bytes;
  CHECK_THAT(written, !Contains("PRIVATE") && !Contains(std::string(Split(first.key, '\n').at(1))));
  Boot();
  Delay();
  CHECK(Issue().key != first.key);
}

TEST_CASE_METHOD(SignerRig, "all that is held for a certificate goes with its pod, at any moment") {
  const Duration moment = std::chrono::milliseconds(GENERATE(0, 2, 6, 10, 14, 18, 1000));
  Outcome<Result<PodCredential>> outcome;
  Condition ended(loop);
  TaskGroup asking;
  asking.Spawn(StoreOutcome(references->Certificate(pod, "v/0", source), outcome, ended));
  loop.RunFor(moment);
  statuses.SetFinished(pod->uid, true);
  loop.RunFor(1ms);
  CHECK((outcome && !*outcome));
  const std::map<std::string, int> served = fake.served;
  loop.RunFor(1h);
  CHECK(fake.served == served);
  CHECK(fake.open_watches == 0);
  CHECK(references->size() == 0);
}

}  // namespace podloop
