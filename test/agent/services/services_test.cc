#include "test/agent/services/rig.h"
#include "test/support/samples.h"

namespace podloop::services {
namespace {

void MakeNodePort(Service& service) { service.type = Service::Type::kNodePort; }
void FromFile(Pod& pod) { pod.source = Source::kFile; }

TEST_CASE_METHOD(ServicesRig, "with no Service nothing is run, written or timed") {
  StartWith({});
  Put(MakeEntry("web-1", "10.88.0.2"));
  CHECK(loop.Await(services->Flush()));
  loop.Await(services->Withdraw(PodUid("web-1")));
  loop.RunFor(1s);
  CHECK_FALSE(loop.Step(loop.Now() + 24h));
  CHECK(scripts.empty());
  CHECK(hosts.empty());
  CHECK(disk->writes == 0);
}

TEST_CASE_METHOD(ServicesRig, "the rules follow readiness, and the table goes with the last Service") {
  StartWith({MakeService("web")});
  Put(MakeEntry("web-1", "10.88.0.2"));
  Put(MakeEntry("web-2", "10.88.0.3"));
  loop.RunFor(1min);
  CHECK(Backends() == "10.88.0.2 10.88.0.3");
  CHECK(network.hairpin == std::set<std::string>{"cni0"});
  CHECK(hosts["web-1"] == "web=" + Address());
  CHECK_FALSE(loop.Step(loop.Now() + 24h));

  const auto before = std::tuple(hosts_writes, disk->writes);
  Put(NotReady(MakeEntry("web-1", "10.88.0.2")));
  loop.RunFor(kNftTime);
  CHECK(Backends() == "10.88.0.3");
  loop.RunFor(1s);
  CHECK(std::tuple(hosts_writes, disk->writes) == before);

  Set("shop", {});
  loop.RunFor(1s);
  CHECK(network.rules.empty());
  CHECK(hosts["web-1"].empty());
}

TEST_CASE_METHOD(ServicesRig, "changes that come while nft runs share one more run") {
  StartWith({MakeService("web")});
  loop.RunFor(1s);
  scripts.clear();
  for (int i = 2; i < 10; ++i) {
    Put(MakeEntry(fmt::format("web-{}", i), fmt::format("10.88.0.{}", i)));
    loop.RunFor(1ms);
  }
  loop.RunFor(1s);
  CHECK(scripts.size() == 2);
  CHECK(ReadTable(network.rules).deliveries.size() == 8);
}

TEST_CASE_METHOD(ServicesRig, "a change of readiness rewrites no other Service's rules, and waits for no reading") {
  StartWith({MakeService("web"), MakeService("api")});
  Put(MakeEntry("web-1", "10.88.0.2"));
  Put(MakeEntry("api-1", "10.88.0.3"));
  network.before_answer = [this] { return Sleep(loop, 1s); };
  loop.RunFor(500ms);
  scripts.clear();
  Put(MakeEntry("web-2", "10.88.0.4"));
  loop.RunFor(kNftTime);
  CHECK(Backends() == "10.88.0.2 10.88.0.3 10.88.0.4");
  loop.RunFor(1min);
  REQUIRE(scripts.size() == 1);
  CHECK_THAT(scripts[0], !Contains("10.88.0.3:") && !Contains("chain services"));
}

TEST_CASE_METHOD(ServicesRig, "a run of nft whose effect is not known is followed by the whole table") {
  StartWith({MakeService("web"), MakeService("api")});
  Put(MakeEntry("web-1", "10.88.0.2"));
  loop.RunFor(5s);
  nft_outlasts_limit = true;
  Put(MakeEntry("web-1", "10.88.0.9"));
  loop.RunFor(kNftTime);
  Put(MakeEntry("web-1", "10.88.0.2"));
  if (GENERATE(false, true)) Put(MakeEntry("api-1", "10.88.0.2"));
  loop.RunFor(kNftTime);
  CHECK(Backends() == "10.88.0.2");
}

TEST_CASE_METHOD(ServicesRig, "any chain that another program has emptied is put back") {
  const std::vector<ServicePtr> wanted{MakeService("web")};
  StartWith(wanted);
  loop.RunFor(5s);
  const size_t count = network.rules.size();
  network.Load("flush chain ip podloop " + GENERATE(as<std::string>(), "services", "postrouting", "port0"));
  REQUIRE(network.rules.size() < count);
  if (GENERATE(false, true)) StartWith(wanted);
  loop.RunFor(1s);
  CHECK(network.rules.size() == count);
}

TEST_CASE_METHOD(ServicesRig,
                 "pods lose an earlier agent's names, also when their statuses come after its table has gone") {
  StartWith({MakeService("web")});
  Put(MakeEntry("caller-1", "10.88.0.2"));
  loop.RunFor(5s);
  REQUIRE_FALSE(hosts["caller-1"].empty());
  StartWith({});
  loop.RunFor(1s);
  Put(MakeEntry("caller-1", "10.88.0.2"));
  loop.RunFor(5s);
  CHECK(hosts["caller-1"].empty());
  CHECK_FALSE(loop.Step(loop.Now() + 24h));
}

TEST_CASE_METHOD(ServicesRig, "a new pod has its names as soon as it has a status") {
  StartWith({MakeService("web")});
  PodEntry entry = MakeEntry("caller-1", "10.88.0.9");
  entry.status = {};
  Put(entry);
  CHECK(hosts["caller-1"] == "web=" + Address());
  CHECK(services->VariablesFor(*entry.pod).at("WEB_PORT_80_TCP") == "tcp://" + Address() + ":80");
  CHECK(services->VariablesFor(*MakeEntry("far-1", "", [](Pod& pod) { pod.ns = "far"; }).pod).empty());
}

TEST_CASE_METHOD(ServicesRig, "a pod that had traffic lingers after it has left the rules, and no other does") {
  StartWith({MakeService("web")});
  Put(MakeEntry("web-1", "10.88.0.2"));
  Put(MakeEntry("other-1", "10.88.0.3"));
  loop.RunFor(5s);
  const TimePoint began = loop.Now();
  statuses->SetLeaving(PodUid("other-1"), true);
  loop.Await(services->Withdraw(PodUid("other-1")));
  CHECK(loop.Now() == began);
  statuses->SetLeaving(PodUid("web-1"), true);
  loop.Await(services->Withdraw(PodUid("web-1")));
  CHECK(Backends().empty());
  CHECK(loop.Now() == began + kNftTime + Departures::kLinger);
}

TEST_CASE_METHOD(ServicesRig, "a restart takes no pod out of the rules or the names before its status is known") {
  const std::vector<ServicePtr> wanted{MakeService("web"), MakeService("db", [](Service& db) { db.headless = true; })};
  const std::vector<PodEntry> pods{MakeEntry("web-1", "10.88.0.2"), MakeEntry("web-2", "10.88.0.3"),
                                   MakeEntry("db-0", "10.88.0.4")};
  StartWith(wanted);
  for (const PodEntry& entry : pods) Put(entry);
  loop.RunFor(5s);
  const StringMap names = hosts;
  scripts.clear();
  Start();
  loop.RunFor(1min);
  Set("shop", wanted);
  services->HeardAll();
  CHECK(loop.Await(services->Flush()));
  loop.RunFor(1h);  // The runtime does not answer.
  Put(pods[0]);
  loop.RunFor(1s);
  CHECK(scripts.empty());
  CHECK(hosts == names);

  SECTION("all come back") {
    for (const PodEntry& entry : pods) Put(entry);
    loop.RunFor(1h);
    CHECK(scripts.empty());
    CHECK(hosts == names);
  }
  SECTION("one is reaped") {
    const TimePoint began = loop.Now();
    loop.Await(services->Withdraw(PodUid("web-2")));
    CHECK(Backends() == "10.88.0.2");
    CHECK(loop.Now() > began + Departures::kLinger);
  }
  SECTION("one has gone") {
    loop.RunFor(1min);
    CHECK(Backends() == "10.88.0.2");
  }
  SECTION("another pod has the address of one") {
    Put(MakeEntry("other-1", "10.88.0.3"));
    loop.RunFor(kNftTime);
    CHECK(Backends() == "10.88.0.2");
  }
}

TEST_CASE_METHOD(ServicesRig, "an earlier agent's table goes once no app is known to want it") {
  StartWith({MakeService("web")});
  loop.RunFor(1s);
  Start();
  loop.RunFor(1min);
  CHECK_FALSE(network.rules.empty());
  services->HeardAll();
  loop.RunFor(1s);
  CHECK(network.rules.empty());
}

TEST_CASE_METHOD(ServicesRig, "an address and a node port outlast a deletion, a restart and a lost record") {
  StartWith({MakeService("web", MakeNodePort)});
  REQUIRE(loop.Await(services->Flush()));
  const auto placed = [&] { return std::pair(Address(), services->Report("shop").at(0).ports.at(0).port.node_port); };
  const auto first = placed();
  CHECK(first.second >= kFirstNodePort);
  Set("shop", {});
  loop.RunFor(1s);
  if (GENERATE(false, true)) disk->files.clear();
  StartWith({MakeService("web", MakeNodePort)});
  CHECK(placed() == first);
}

TEST_CASE_METHOD(ServicesRig, "an address stays when the machine joins its network, with one warning") {
  std::vector<std::string> reasons;
  const Subscription events =
      recorder.Subscribe([&](const Pod*, const Event& event) { reasons.push_back(event.reason); });
  StartWith({MakeService("web")});
  const std::string address = Address();
  network.routes.push_back({Range(address + "/24"), "wlan0"});
  services->NodeChanged();
  services->NodeChanged();
  CHECK(Address() == address);
  CHECK(reasons == std::vector<std::string>{"AddressClash"});
}

TEST_CASE_METHOD(ServicesRig, "the stored sample of addresses opens whole") {
  LoadSamples(*disk, "services");
  StartWith({MakeService("web", MakeNodePort)});
  CHECK(Address() == "10.96.1.1");
  CHECK(services->Report("shop").at(0).ports.at(0).port.node_port == 31000);
}

TEST_CASE_METHOD(ServicesRig, "a failure of nft is told, and mended without a change") {
  nft_error = "Error: no such kernel module\nmore\n";
  const std::vector<ServicePtr> wanted{MakeService("web")};
  StartWith(wanted);
  const Status flushed = loop.Await(services->Flush());
  REQUIRE_FALSE(flushed);
  CHECK_THAT(flushed.error().message, EndsWith("no such kernel module"));
  CHECK_FALSE(services->Check("shop", wanted, {}));
  CHECK(services->Report("shop").at(0).problem == flushed.error().message);
  nft_error.clear();
  loop.RunFor(1min);
  CHECK_FALSE(network.rules.empty());
  CHECK(services->Check("shop", wanted, {}));
}

TEST_CASE_METHOD(ServicesRig,
                 "a table that a firewall has flushed is put back, and UDP flows of the gap are forgotten") {
  StartWith({MakeService("dns", [](Service& dns) { dns.ports = {{"", Protocol::kUdp, 53, 5353}}; })});
  Put(MakeEntry("dns-1", "10.88.0.2"));
  loop.RunFor(5s);
  network.Load("delete table ip podloop");
  network.flows = {{Ip(Address()), 53, false, Ip(Address()), 53}, {Ip(Address()), 53, false, Ip("10.88.0.2"), 5353}};
  loop.RunFor(1s);
  CHECK(Backends() == "10.88.0.2");
  REQUIRE(network.flows.size() == 1);
  CHECK(network.flows[0].answering_port == 5353);
}

TEST_CASE_METHOD(ServicesRig, "Check refuses what the machine cannot give") {
  struct Row {
    const char* says;  // Empty if it passes.
    void (*edit)(Service&);
  };
  using enum Service::Type;
  const Row row = GENERATE(values<Row>({
      {"", [](Service&) {}},
      {"app first has", [](Service& s) { s.name = "web"; }},
      {"", [](Service& s) { s.name = "web", s.ns = "other"; }},
      {"not an address of 10.96.0.0/16", [](Service& s) { s.cluster_ip = "10.97.0.1"; }},
      {"not an address", [](Service& s) { s.cluster_ip = "10.96.255.255"; }},
      {"belongs to Service shop/web", [](Service& s) { s.cluster_ip = "10.96.0.5"; }},
      {"network 10.96.7.0/24", [](Service& s) { s.cluster_ip = "10.96.7.1"; }},
      {"nodePort 30001 belongs", [](Service& s) { s.type = kNodePort, s.ports[0].node_port = 30001; }},
      {"not between", [](Service& s) { s.type = kNodePort, s.ports[0].node_port = 22; }},
      {"Service shop/web of app first", [](Service& s) { s.type = kLoadBalancer; }},
      {"", [](Service& s) { s.type = kLoadBalancer, s.ports[0].protocol = Protocol::kUdp; }},
      {"a program", [](Service& s) { s.type = kLoadBalancer, s.ports[0].port = 22; }},
      {"pod shop/proxy-1", [](Service& s) { s.type = kLoadBalancer, s.ports[0].port = 443; }},
      {"a program", [](Service& s) { s.external_ips = {"192.168.1.2"}, s.ports[0].port = 22; }},
      {"", [](Service& s) { s.external_ips = {"192.168.1.3"}, s.ports[0].port = 22; }},
  }));
  network.routes.push_back({Range("10.96.7.0/24"), "vpn"});
  network.listeners = {{Protocol::kTcp, Ipv4(), 22}};
  Start();
  const std::vector<ServicePtr> first{MakeService(
      "web", [](Service& s) { s.type = kLoadBalancer, s.cluster_ip = "10.96.0.5", s.ports[0].node_port = 30001; })};
  Set("first", first);
  Put(MakeEntry("proxy-1", "10.88.0.2", [](Pod& pod) { pod.spec.containers[0].ports[0].host_port = 443; }));
  CHECK(services->Check("first", first, {}));
  const Status checked = services->Check("second", std::vector{MakeService("api", row.edit)}, {});
  INFO(row.says);
  CHECK(static_cast<bool>(checked) == std::string_view(row.says).empty());
  if (!checked) CHECK_THAT(checked.error().message, Contains(row.says));
}

TEST_CASE_METHOD(ServicesRig, "Check refuses too many Services, a range that is the machine's, and a missing nft") {
  Start();
  std::vector<ServicePtr> wanted{MakeService("web")};
  const std::string says = GENERATE("limit is 250", "--service-cidr", "apt install nftables");
  while (says.starts_with("limit") && wanted.size() <= 250)
    wanted.push_back(MakeService(fmt::format("s{}", wanted.size())));
  if (says.starts_with("--")) network.routes.push_back({Range("10.0.0.0/8"), "eth1"});
  network.has_nft = !says.starts_with("apt");
  const Status checked = services->Check("shop", wanted, {});
  REQUIRE_FALSE(checked);
  CHECK_THAT(checked.error().message, Contains(says));
}

TEST_CASE_METHOD(ServicesRig, "a local name keeps its address through a release, and is the pod's own for itself") {
  settings.sources = {.local_pod_names = true, .service_cidr = "10.96.0.0/16"};
  Start();
  Put(MakeEntry("client-1", "10.88.0.2", FromFile));
  Put(NotReady(MakeEntry("db-1", "10.88.0.3", FromFile)));
  Put(MakeEntry("far-1", "10.88.0.4", [](Pod& pod) { pod.source = Source::kFile, pod.ns = "far"; }));
  Put(MakeEntry("web-1", "10.88.0.5"));
  loop.RunFor(5s);
  const std::string before = hosts["client-1"];
  CHECK_THAT(before, StartsWith("client=10.88.0.2 db=10.96."));
  CHECK(hosts["far-1"] == "far=10.88.0.4");
  CHECK(hosts["web-1"].empty());
  CHECK(Backends() == "10.88.0.2 10.88.0.3 10.88.0.4");

  statuses->Remove(PodUid("db-1"));
  loop.RunFor(1s);
  CHECK(hosts["client-1"] == "client=10.88.0.2");
  Put(MakeEntry("db-2", "10.88.0.6", FromFile));
  loop.RunFor(1s);
  CHECK(hosts["client-1"] == before);
  CHECK(Backends() == "10.88.0.2 10.88.0.4 10.88.0.6");

  for (const char* uid : {"client-1", "db-2", "far-1"}) statuses->Remove(PodUid(uid));
  loop.RunFor(2min);
  CHECK(network.rules.empty());
}

TEST_CASE_METHOD(ServicesRig, "without nft a local name is the pod's own address") {
  settings.sources = {.local_pod_names = true, .service_cidr = "10.96.0.0/16"};
  network.has_nft = false;
  Start();
  Put(MakeEntry("client-1", "10.88.0.2", FromFile));
  Put(MakeEntry("db-1", "10.88.0.3", FromFile));
  loop.RunFor(5s);
  CHECK(hosts["client-1"] == "client=10.88.0.2 db=10.88.0.3");
}

}  // namespace
}  // namespace podloop::services
