#include "agent/services/proc_net.h"
#include "runtime/spec/hosts_file.h"
#include "test/agent/services/rig.h"

namespace podloop::services {
namespace {

PlacedService Placed(WantedService wanted) {
  PlacedService service{"shop", std::move(wanted)};
  if (!service.spec().headless) service.address = Ip("10.96.0.9");
  service.ports = PortsOf(service.wanted);
  return service;
}

// "port>target" for each backend.
std::string Targets(const PlacedService& service, const PodEntry& entry) {
  std::vector<std::string> parts;
  for (const Forward& forward : ForwardsOf(service, {{entry.pod->uid, entry}})) {
    for (const Backend& backend : forward.backends)
      parts.push_back(fmt::format("{}>{}", forward.front.port, backend.port));
  }
  return Join(parts, " ");
}

TEST_CASE("only a selected pod that is Ready and stays gets traffic") {
  struct Row {
    const char* why;
    const char* want;
    void (*edit)(Service&, PodEntry&);
  };
  const Row row = GENERATE(values<Row>({
      {"by the port's name", "80>8080", [](Service&, PodEntry&) {}},
      {"by number", "80>9", [](Service& s, PodEntry&) { s.ports[0].target = 9; }},
      {"no such name", "", [](Service& s, PodEntry&) { s.ports[0].target = "grpc"; }},
      {"that name for another protocol", "", [](Service& s, PodEntry&) { s.ports[0].protocol = Protocol::kUdp; }},
      {"another namespace", "", [](Service& s, PodEntry&) { s.ns = "far"; }},
      {"one label of two", "", [](Service& s, PodEntry&) { s.selector["tier"] = "front"; }},
      {"no selector", "", [](Service& s, PodEntry&) { s.selector.clear(); }},
      {"not Ready", "", [](Service&, PodEntry& e) { e = NotReady(e); }},
      {"published all the same", "80>8080",
       [](Service& s, PodEntry& e) { e = NotReady(e), s.publish_not_ready = true; }},
      {"leaving", "", [](Service& s, PodEntry& e) { e.leaving = s.publish_not_ready = true; }},
      {"ended", "", [](Service&, PodEntry& e) { e.status.phase = Phase::kFailed; }},
      {"its address died with its sandbox", "",
       [](Service&, PodEntry& e) { e.status.conditions.push_back({"PodReadyToStartContainers", "False"}); }},
      {"IPv6 first", "80>8080", [](Service&, PodEntry& e) { e.status.pod_ips = {"fd00::2", "10.88.0.2"}; }},
      {"text for an address", "", [](Service&, PodEntry& e) { e.status.pod_ips = {"10.88.0.2; flush ruleset"}; }},
  }));
  INFO(row.why);
  PodEntry entry = MakeEntry("web-1", "10.88.0.2");
  const ServicePtr service = MakeService("web", [&](Service& s) { row.edit(s, entry); });
  CHECK(Targets(Placed({service}), entry) == row.want);
}

TEST_CASE("during a release each pod is served by its own versions of the Service") {
  const ServicePtr before =
      MakeService("web", [](Service& s) { s.ports = {{.port = 80, .target = 1}, {.port = 81, .target = 2}}; });
  const ServicePtr after =
      MakeService("web", [](Service& s) { s.ports = {{.port = 80, .target = 3}, {.port = 82, .target = 4}}; });
  const PlacedService service = Placed({after, {{PodUid("web-old"), {before, after}}}});
  CHECK(Targets(service, MakeEntry("web-old", "10.88.0.2")) == "80>1 82>4 81>2");
  CHECK(Targets(service, MakeEntry("web-new", "10.88.0.3")) == "80>3 82>4");
}

TEST_CASE("a port that a release renumbers is served by old and new pods under both numbers") {
  const bool pinned = GENERATE(false, true);
  const auto version = [&](int port, int target) {
    return MakeService(
        "web", [&](Service& s) { s.ports = {{.port = port, .target = target, .node_port = pinned ? 30080 : 0}}; });
  };
  const ServicePtr before = version(80, 1);
  const ServicePtr after = version(81, pinned ? 2 : 1);
  const PlacedService service = Placed({after, {{PodUid("web-old"), {before, after}}}});
  CHECK(Targets(service, MakeEntry("web-old", "10.88.0.2")) == "81>1 80>1");
  CHECK(Targets(service, MakeEntry("web-new", "10.88.0.3")) == (pinned ? "81>2 80>2" : "81>1 80>1"));
}

TEST_CASE("the machine's own network is no pod network, and the kernel is asked only about a stranger") {
  const PodEntries pods{{PodUid("a"), MakeEntry("a", "10.88.0.2")},
                        {PodUid("b"), MakeEntry("b", "192.168.1.2", [](Pod& pod) { pod.spec.host_network = true; })}};
  std::vector<Ipv4> asked;
  const std::vector<MachineRoute> routes =
      PodRoutes({{1, Ip("10.88.0.2")}, {2, Ip("192.168.1.2")}, {3, Ip("192.168.1.3")}}, FakeNetwork().routes, pods,
                [&](Ipv4 address) {
                  asked.push_back(address);
                  return true;
                });
  REQUIRE(routes.size() == 1);
  CHECK(routes[0].interface == "cni0");
  CHECK(asked == std::vector{Ip("192.168.1.3")});
}

TEST_CASE("names are short only within their namespace, and a headless Service lists its pods") {
  const bool all = GENERATE(false, true);
  const std::vector<PlacedService> services{
      Placed({MakeService("web")}),
      Placed({MakeService("db", [&](Service& s) { s.headless = true, s.publish_not_ready = all; })})};
  const auto member = [](Pod& pod) { pod.spec.hostname = pod.name, pod.spec.subdomain = "db"; };
  const PodEntries pods{{PodUid("db-0"), MakeEntry("db-0", "10.88.0.2", member)},
                        {PodUid("db-1"), NotReady(MakeEntry("db-1", "10.88.0.3", member))}};
  const NameTable table = PlanNames(services, {}, pods);
  CHECK(Brief(NamesFor({.ns = "shop"}, table, "k8s")) ==
        std::string("web=10.96.0.9 db-0.db=10.88.0.2 db=10.88.0.2") + (all ? " db-1.db=10.88.0.3 db=10.88.0.3" : ""));
  CHECK(NamesFor({.ns = "far"}, table, "k8s").at(0).hostnames ==
        std::vector<std::string>{"web.shop.svc.k8s", "web.shop.svc", "web.shop"});
  CHECK_THAT(HostsText(*pods.begin()->second.pod, {"10.88.0.2"}, "", ""),
             Contains("\tdb-0.db.shop.svc.cluster.local\tdb-0\tdb-0.db\t"));
}

TEST_CASE("a line of the hosts file keeps its place while others come and go") {
  const std::string base = "127.0.0.1\tlocalhost\n";
  const HostAlias stays{"10.96.0.9", {"web"}};
  const std::string first = WithLocalNames(base, {{"10.88.0.22", {"db"}}, stays});
  const std::string second = WithLocalNames(first, {stays, {"10.96.0.1", {"localhost"}}});
  const std::string third = WithLocalNames(second, {{"10.88.0.3", {"db"}}, stays});
  CHECK_THAT(second, !Contains("10.88.0.22") && !Contains("10.96.0.1"));
  CHECK_THAT(third, Contains("\n10.88.0.3\tdb \n"));
  for (const std::string& text : {second, third}) {
    CHECK(text.find("10.96.0.9") == first.find("10.96.0.9"));
    CHECK(text.size() == first.size());
  }
  CHECK(WithLocalNames(third, {{"10.88.0.3", {"db"}}, stays}) == third);
  CHECK(WithLocalNames(third, {}) == base);
  CHECK(WithLocalNames(first, {{"10.88.0.3", {"db"}}, stays}).find("10.88.0.3") > first.find("10.96.0.9"));
}

TEST_CASE("a number goes to another name only when no other is left, the longest idle first") {
  Leases leases;
  const Leases::Pool pool{10, 4, 0, [](uint32_t number) { return number != 13; }};
  const auto assign = [&](const std::vector<Leases::Request>& requests) { return leases.Assign(requests, pool); };
  const auto a = assign({{"a", "a"}})[0];
  const auto b = assign({{"b", "b"}})[0];
  const auto c = assign({{"c", "c"}})[0];
  CHECK(std::set{a, b, c} == std::set<std::optional<uint32_t>>{10, 11, 12});
  CHECK(assign({{"a", "a"}})[0] == a);
  leases = Leases::Decode(json::value(leases.Encode()));
  CHECK(assign({{"d", "d"}, {"c", "c"}, {"a", "a"}, {"e", "e"}}) == std::vector<std::optional<uint32_t>>{b, c, a, {}});
  CHECK(assign({{"x1", "x", 10}, {"x2", "x", 10}, {"y", "y", 10}, {"z", "z", 14}}) ==
        std::vector<std::optional<uint32_t>>{10, 10, {}, {}});
}

TEST_CASE("a pool with no number left is searched once") {
  int asked = 0;
  const Leases::Pool pool{1, 100, 0, [&](uint32_t) { return ++asked < 0; }};
  Leases().Assign(std::vector<Leases::Request>{{"a", "a"}, {"b", "b"}}, pool);
  CHECK(asked == 100);
}

TEST_CASE("the record of idle numbers is bounded") {
  Leases leases;
  for (size_t i = 0; i < Leases::kMaxIdle + 10; ++i) {
    leases.Assign(std::vector<Leases::Request>{{std::to_string(i)}}, {1, 60000, 0, [](uint32_t) { return true; }});
  }
  CHECK(leases.Encode().size() == Leases::kMaxIdle + 1);
  CHECK_FALSE(leases.Encode().contains("0"));
}

TEST_CASE("a UDP flow is forgotten only if it was or is ours and leads elsewhere") {
  const Forward dns{{Ip("10.96.0.9"), Protocol::kUdp, 53}, {{1, Ip("10.88.0.2"), 5353}}, {{std::nullopt, 53}}};
  const Forward gone{{Ip("10.96.0.8"), Protocol::kUdp, 53}};
  struct Row {
    const char* why;
    Flow flow;
    bool stale;
  };
  const Row row = GENERATE(values<Row>({
      {"to a pod that serves", {Ip("10.96.0.9"), 53, false, Ip("10.88.0.2"), 5353}, false},
      {"to one that has left", {Ip("10.96.0.9"), 53, false, Ip("10.88.0.3"), 5353}, true},
      {"to an old target port", {Ip("10.96.0.9"), 53, false, Ip("10.88.0.2"), 53}, true},
      {"from before the door", {Ip("192.168.1.2"), 53, true, Ip("192.168.1.2"), 53}, true},
      {"of a Service that has gone", {Ip("10.96.0.8"), 53, false, Ip("10.88.0.4"), 53}, true},
      {"to another machine", {Ip("192.168.1.1"), 53, false, Ip("192.168.1.1"), 53}, false},
      {"to loopback", {Ip("127.0.0.1"), 53, true, Ip("127.0.0.1"), 53}, false},
  }));
  INFO(row.why);
  CHECK(IsStale(row.flow, {gone}, {dns}) == row.stale);
}

TEST_CASE("the rules read back as what they deliver, and an update removes the chains that it does not need") {
  const Forward web{.front = {Ip("10.96.0.9"), Protocol::kSctp, 80},
                    .backends = {{UINT64_MAX, Ip("10.88.0.2"), 8080}, {7, Ip("10.88.0.3"), 8080}},
                    .doors = {{std::nullopt, 80}},
                    .sources = std::vector{Range("192.168.1.77/24")},
                    .affinity = 60s};
  const Forward local{{Ip("10.96.0.8")}, {{9, Ip("10.88.0.4")}}};
  const TableText text = WriteTable({{web, local}});
  CHECK_THAT(ResetScript(text), Contains("sctp dport 80 ip saddr 192.168.1.0/24 goto port0\nsctp dport 80 drop\n"));
  FakeNetwork kernel;
  kernel.Load(ResetScript(text));
  const TableState read = ReadTable(kernel.rules);
  CHECK(read.deliveries == text.state.deliveries);
  CHECK(read.deliveries.size() == 3);
  CHECK(read.Matches(text.state));
  CHECK_THAT(UpdateScript(WriteTable({{local}}), read),
             Contains("delete chain ip podloop port0\n") && !Contains("delete table"));
}

TEST_CASE("routes and listeners are read from /proc") {
  const std::vector<MachineRoute> routes = ParseRoutes(
      "Iface Destination Gateway Flags RefCnt Use Metric Mask\n"
      "eth0 00000000 0101A8C0 0003 0 0 0 00000000\n"
      "lo 0000600A 00000000 0001 0 0 0 0000FFFF\n"
      "cni0 0000580A 00000000 0001 0 0 0 0000FFFF\n");
  REQUIRE(routes.size() == 1);
  CHECK(routes[0].range == Range("10.88.0.0/16"));
  std::vector<std::string> found;
  for (const ListeningPort& port : ParseListeners("0: 00000000:0016 00000000:0000 0A\n"
                                                  "1: 0100007F:0035 00000000:0000 0A\n"
                                                  "2: 0201A8C0:0017 0301A8C0:9999 01\n"
                                                  "3: 00000000000000000000000000000000:0050 0:0 0A\n"
                                                  "4: 00000000000000000000000001000000:0051 0:0 0A\n"
                                                  "5: 0000000000000000FFFF00000201A8C0:0052 0:0 0A\n",
                                                  Protocol::kTcp)) {
    found.push_back(fmt::format("{}:{}", port.address.Text(), port.port));
  }
  CHECK(Join(found, " ") == "0.0.0.0:22 0.0.0.0:80 192.168.1.2:82");
}

}  // namespace
}  // namespace podloop::services
