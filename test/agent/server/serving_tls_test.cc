#include "agent/server/serving_tls.h"

#include "test/agent/server/rig.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

TEST_CASE("the serving certificate") {
  SimLoop loop;
  const TempFolder folder;
  Settings settings{.node = {.name = "node"}, .cluster = {.cert_dir = folder / "pki"}};
  std::optional<KeyPair> issued;
  ServingTls tls(loop, settings, [&] { return issued; });
  const auto later = [&] {
    loop.RunFor(1min);
    const Result<TlsContextPtr> context = loop.Await(tls.Current());
    return context ? *context : nullptr;
  };
  SECTION("is made for the first caller, and used again by the next agent") {
    CHECK_FALSE(PathExists(folder / "pki"));
    REQUIRE(later());
    const std::string first = *ReadFile(folder / "pki/kubelet.crt");
    ServingTls next(loop, settings, {});
    CHECK(loop.Await(next.Current()));
    CHECK(*ReadFile(folder / "pki/kubelet.crt") == first);
  }
  SECTION("follows the node's address and is renewed, unless another has made it") {
    std::vector<std::string> hosts{"10.0.0.1"};
    ServingTls following(loop, settings, {}, [&] { return hosts; });
    const auto served = [&] {
      REQUIRE(loop.Await(following.Current()));
      return KeyPair{*ReadFile(folder / "pki/kubelet.crt")};
    };
    CHECK(CoversHosts(served(), {"node", "10.0.0.1"}));
    hosts = {"10.0.0.2"};
    const KeyPair second = served();
    CHECK(CoversHosts(second, {"node", "10.0.0.2"}));
    loop.RunFor(366 * 24h);
    CHECK(served().certificate != second.certificate);

    const KeyPair operators = Issue(CertificateUse::kServer, {"other"});
    folder.Write("pki/kubelet.crt", operators.certificate);
    folder.Write("pki/kubelet.key", operators.key);
    hosts = {"10.0.0.3"};
    CHECK(served().certificate == operators.certificate);
  }
  SECTION("follows the cluster and the client CA, but not into damage") {
    settings.secure_server.bootstrap_serving_certificate = true;
    settings.secure_server.client_ca_file = folder.Write("ca", Issue(CertificateUse::kAuthority, {"a"}).certificate);
    CHECK_FALSE(later());
    issued = Issue(CertificateUse::kServer, {"node"});
    const TlsContextPtr first = later();
    CHECK((first && later() == first));
    issued = Issue(CertificateUse::kServer, {"node"});
    const TlsContextPtr renewed = later();
    CHECK(renewed != first);
    folder.Write("ca", GENERATE("", "-----BEGIN CERT"));
    CHECK(later() == renewed);
    folder.Write("ca", Issue(CertificateUse::kAuthority, {"b"}).certificate);
    CHECK(later() != renewed);
  }
}

}  // namespace
}  // namespace podloop
