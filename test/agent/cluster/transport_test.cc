#include <sys/stat.h>

#include "agent/cluster/client/list_watch.h"
#include "agent/cluster/transport/connection.h"
#include "base/net/openssl.h"
#include "base/text.h"
#include "test/agent/cluster/rig.h"
#include "test/support/net/scripted_server.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

using Use = CertificatePlan::Use;

std::string KubeconfigText(const std::string& cluster, const std::string& user) {
  return "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
         "clusters: [{name: other, cluster: {server: x}}, {name: k, cluster: {" +
         cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n";
}

// What the cluster's signer does.
std::string SignRequest(const std::string& request_pem, const KeyPair& authority, WallTime now) {
  const openssl::Owned<X509_REQ, X509_REQ_free> request(
      PEM_read_bio_X509_REQ(openssl::ReadFrom(request_pem).get(), nullptr, nullptr, nullptr));
  REQUIRE(X509_REQ_verify(request.get(), X509_REQ_get0_pubkey(request.get())) == 1);
  const openssl::Certificate certificate(X509_new());
  X509_set_version(certificate.get(), X509_VERSION_3);
  X509_set_subject_name(certificate.get(), X509_REQ_get_subject_name(request.get()));
  X509_set_issuer_name(certificate.get(),
                       X509_get_subject_name(openssl::ParseCertificates(authority.certificate)[0].get()));
  X509_set_pubkey(certificate.get(), X509_REQ_get0_pubkey(request.get()));
  ASN1_TIME_set(X509_getm_notBefore(certificate.get()), std::chrono::system_clock::to_time_t(now));
  ASN1_TIME_set(X509_getm_notAfter(certificate.get()), std::chrono::system_clock::to_time_t(now + 100h));
  auto* const extensions = X509_REQ_get_extensions(request.get());
  for (int i = 0; i < sk_X509_EXTENSION_num(extensions); ++i) {
    X509_add_ext(certificate.get(), sk_X509_EXTENSION_value(extensions, i), -1);
  }
  sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
  X509_sign(certificate.get(), openssl::ParseKey(authority.key).get(), EVP_sha256());
  const openssl::Bio pem(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(pem.get(), certificate.get());
  return openssl::Written(pem);
}

// An HTTPS server on loopback that says who it takes the caller for.
struct HttpsRig {
  std::string Cluster() const { return fmt::format("server: 'https://127.0.0.1:{}/prefix', ", server.port()); }
  std::string Trusting() const {
    return Cluster() + "certificate-authority-data: " + EncodeBase64(authority.certificate);
  }

  void Serve(HttpExchange& exchange) const {
    const auto subject = tls->VerifyClient(exchange.stream());
    const std::string who(subject ? subject->common_name
                                  : FindHeader(exchange.request().headers, "Authorization").value_or(""));
    exchange.Respond(who == "Bearer stale" ? 401 : 200, json::serialize(json::value(exchange.path() + " " + who)));
  }
  std::string WhoAmI(ApiServer& api) {
    const ApiServer::Answer answer = Await(loop, api.Get("/me"));
    return answer ? JsonView(*answer).String() : answer.error().message;
  }
  std::string WhoAmI(const std::string& cluster, const std::string& user) {
    const Result<Kubeconfig> config = LoadKubeconfig(folder.Write("config", KubeconfigText(cluster, user)));
    if (!config) return config.error().message;
    HttpsApiClient client(loop, *config);
    ApiServer api(loop, client);
    return WhoAmI(api);
  }
  std::string Inline(const KeyPair& pair) const {
    return "client-certificate-data: " + EncodeBase64(pair.certificate) +
           ", client-key-data: " + EncodeBase64(pair.key);
  }

  UvLoop loop;
  TempFolder folder;
  KeyPair authority = Issue(Use::kAuthority, {"ca"});
  KeyPair identity = Issue(Use::kClient, {"ann"}, &authority);
  TlsContextPtr tls = *TlsContext::ForServer({Issue(Use::kServer, {"127.0.0.1"}, &authority), authority.certificate});
  HttpServer server{loop, Loopback(), AtOnce([this](HttpExchange& exchange) { Serve(exchange); }), {}, Always(tls)};
};

}  // namespace

TEST_CASE_METHOD(HttpsRig, "each usual kubeconfig form authenticates") {
  folder.Write("ca.crt", authority.certificate);
  folder.Write("both.pem", identity.certificate + identity.key);
  folder.Write("token", "filed\n");
  chmod(folder
            .Write("plugin",
                   "#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *127.0.0.1*) ;; *) exit 3; esac\n"
                   R"(echo "{\"status\": {\"token\": \"$1-$WORD\"}}")")
            .c_str(),
        0700);
  const std::string plugin =
      "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./plugin, args: [a], "
      "env: [{name: WORD, value: b}], provideClusterInfo: ";
  CHECK(WhoAmI(Trusting(), Inline(identity)) == "/prefix/me ann");
  CHECK(WhoAmI(Cluster() + "certificate-authority: ca.crt", "client-certificate: both.pem, client-key: both.pem") ==
        "/prefix/me ann");
  CHECK(WhoAmI(Cluster() + "insecure-skip-tls-verify: true", "token: abc") == "/prefix/me Bearer abc");
  CHECK(WhoAmI(Trusting(), "tokenFile: token") == "/prefix/me Bearer filed");
  CHECK(WhoAmI(Trusting(), "username: a, password: b") == "/prefix/me Basic YTpi");
  CHECK(WhoAmI(Trusting(), plugin + "true}") == "/prefix/me Bearer a-b");
  CHECK_THAT(WhoAmI(Trusting(), plugin + "false}"), Contains("plugin: it exited with status 3"));
}

TEST_CASE_METHOD(HttpsRig, "a kubeconfig that cannot work says where and why") {
  const std::string stranger = EncodeBase64(Issue(Use::kAuthority, {"stranger"}).certificate);
  CHECK_THAT(WhoAmI("", ""), Contains("config:3: clusters[1].cluster.server: is missing"));
  CHECK_THAT(WhoAmI(Trusting(), "client-key-data: 'se!cret'"),
             Contains("client-key-data: is not base64") && !Contains("cret"));
  CHECK_THAT(WhoAmI(Trusting(), "auth-provider: {name: gcp}"), Contains("config:4: users[0].user.auth-provider"));
  CHECK_THAT(WhoAmI(Trusting(), "client-certificate: gone, client-key: gone"), Contains("no client certificate"));
  CHECK_THAT(WhoAmI(Trusting() + ", tls-server-name: other", ""), Contains("hostname mismatch"));
  CHECK_THAT(WhoAmI(Cluster() + "certificate-authority-data: " + stranger, ""), Contains("certificate verify failed"));
}

TEST_CASE_METHOD(HttpsRig, "a token file is read again after a 401") {
  folder.Write("token", "stale");
  HttpsApiClient client(loop, *LoadKubeconfig(folder.Write("config", KubeconfigText(Trusting(), "tokenFile: token"))));
  ApiServer api(loop, client);
  CHECK_THAT(WhoAmI(api), Contains("401"));
  folder.Write("token", "fresh");
  CHECK(RunUntil(loop, [&] {
    Await(loop, Sleep(loop, 200ms));
    return WhoAmI(api) == "/prefix/me Bearer fresh";
  }));
}

TEST_CASE_METHOD(HttpsRig, "the bootstrap file is used only for want of a valid certificate") {
  const ClusterSettings settings{.kubeconfig = folder / "etc/kubelet.conf",
                                 .bootstrap_kubeconfig = folder / "bootstrap",
                                 .cert_dir = folder / "pki"};
  const auto choose = [&] { return ChooseKubeconfig(settings, loop.WallNow()); };
  CHECK_FALSE(choose());
  folder.Write("etc/kubelet.conf", KubeconfigText(Trusting(), Inline(Issue(Use::kClient, {"old"}, &authority, 48h))));
  CHECK_FALSE(choose()->bootstrapping);

  folder.Write("bootstrap", KubeconfigText(Trusting(), "token: hush"));
  const ChosenKubeconfig chosen = *choose();
  CHECK(chosen.bootstrapping);
  CHECK(chosen.config.server.port == server.port());
  CHECK(chosen.config.authority.data == authority.certificate);
  CHECK(chosen.config.key.path == folder / "pki/kubelet-client-current.pem");
  CHECK(chosen.config.token.empty());

  REQUIRE(CertificateStore{settings.cert_dir, "kubelet-client"}.Save(identity, loop.WallNow()));
  CHECK_FALSE(choose()->bootstrapping);
}

TEST_CASE_METHOD(HttpsRig, "with rotation an inline certificate is saved where kubeadm looks for it") {
  const ClusterSettings settings{.kubeconfig = folder.Write("config", KubeconfigText(Trusting(), Inline(identity))),
                                 .cert_dir = folder / "pki",
                                 .rotate_certificates = true};
  ClusterConnection connection(loop, settings, "node", *ChooseKubeconfig(settings, loop.WallNow()));
  CHECK(WhoAmI(connection.api()) == "/prefix/me ann");
  struct stat saved{};
  REQUIRE(stat((folder / "pki/kubelet-client-current.pem").c_str(), &saved) == 0);
  CHECK((saved.st_mode & 0777) == 0600);
}

TEST_CASE_METHOD(HttpsRig, "a client certificate tells which node it is for") {
  const auto name_in = [&](const std::string& user) {
    const std::string text = KubeconfigText(Trusting(), Inline(Issue(Use::kClient, {user}, &authority)));
    return CertifiedNodeName({.kubeconfig = folder.Write("config", text)});
  };
  CHECK(name_in("system:node:till-7") == "till-7");
  CHECK(name_in("system:node:../x").empty());
  CHECK(name_in("admin").empty());
}

TEST_CASE_METHOD(ApiRig, "a serving certificate waits for an address, and a request for an old one is given up") {
  const TempFolder folder;
  std::vector<std::string> hosts;
  CertificateRotation rotation(loop, {.store = {folder.path(), "kubelet-server"},
                                      .request = [&](bool) { return RequestCertificate(api, "node", hosts); },
                                      .hosts = [&] { return hosts; }});
  const auto requests_with = [&](std::vector<std::string> now) {
    hosts = std::move(now);
    rotation.HostsChanged();
    loop.RunFor(30s);
    return fake.store.objects().size();
  };
  CHECK(requests_with({}) == 0);
  CHECK(requests_with({"10.0.0.1", "node"}) == 1);
  CHECK(requests_with({"10.0.0.1", "node"}) == 1);
  CHECK(requests_with({"10.0.0.2", "node"}) == 2);
  CHECK(rotation.failures() == 0);
}

TEST_CASE_METHOD(ApiRig, "a certificate is asked for, and renewed late in its life or when the addresses change") {
  const TempFolder folder;
  const KeyPair authority = Issue(Use::kAuthority, {"ca"});
  std::vector<std::string> hosts{"10.0.0.1", "node"};
  const CertificateStore store{folder.path(), "kubelet-server"};
  const CertificateRotation rotation(loop, {.store = store,
                                            .request = [&](bool) { return RequestCertificate(api, "node", hosts); },
                                            .hosts = [&] { return hosts; }});
  // Waits for the next request, and returns how long that took.
  const auto answer = [&](bool approve) {
    const TimePoint start = loop.Now();
    REQUIRE(loop.RunUntil([&] { return !fake.store.objects().empty(); }, 100h));
    const auto [key, request] = *fake.store.objects().begin();
    CHECK(JsonView(request)["spec"]["signerName"].Text() == "kubernetes.io/kubelet-serving");
    const std::string pem =
        SignRequest(*DecodeBase64(JsonView(request)["spec"]["request"].Text()), authority, loop.WallNow());
    fake.Patch(key, Yaml(approve ? "status: {certificate: " + EncodeBase64(pem) + "}"
                                 : "status: {conditions: [{type: Denied}]}"));
    loop.RunFor(1s);
    fake.store.Erase(key);
    return loop.Now() - start;
  };
  answer(false);
  CHECK(rotation.failures() == 1);
  answer(true);
  const KeyPair first = rotation.current().value();
  CHECK(CoversHosts(*ReadPemFile(store.CurrentPath()), hosts));

  const Duration waited = answer(true);
  CHECK((waited > 69h && waited < 91h));
  CHECK(rotation.current()->key != first.key);
  hosts[0] = "10.0.0.2";
  CHECK(answer(true) < 6min);
  CHECK(CoversHosts(*rotation.current(), hosts));
}

}  // namespace podloop
