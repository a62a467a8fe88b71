#include "agent/node/addresses.h"

#include "agent/node/address_choice.h"
#include "agent/node/network_watch.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("the node's address is the flag's, its name's, or the default route's") {
  using Ips = std::vector<std::string>;
  NetworkView network{
      {{"cni0", "10.88.0.1"}, {"eth0", "10.0.0.1"}, {"eth1", "fd00::1"}, {"eth1", "10.0.1.1"}},
      "127.0.1.1 box\n10.0.0.1 other NAMED # box",
      "eth0 00000000 0100000A 0003 0 0 200 00000000 0 0 0\neth1 00000000 0101000A 0003 0 0 90 00000000 0 0 0",
      "0 00 0 00 fe 00000400 1 0 3 eth1"};
  CHECK(ChooseNodeIps({"10.9.9.9", "fd00::9"}, "box", network) == Ips{"10.9.9.9", "fd00::9"});
  CHECK(ChooseNodeIps({}, "10.0.0.1", network) == Ips{"10.0.0.1"});
  CHECK(ChooseNodeIps({}, "named", network) == Ips{"10.0.0.1"});
  CHECK(ChooseNodeIps({}, "box", network) == Ips{"10.0.1.1"});
  CHECK(ChooseNodeIps({"::"}, "box", network) == Ips{"fd00::1"});
  network.routes = network.ipv6_routes = "";
  CHECK(ChooseNodeIps({}, "box", network) == Ips{"10.0.0.1"});
  network.addresses.resize(1);
  CHECK(ChooseNodeIps({}, "box", network).empty());
}

TEST_CASE("the addresses follow the machine, and probes go only to one that it has") {
  using Ips = std::vector<std::string>;
  using Held = std::vector<NetworkView::Address>;
  using Cloud = std::vector<NodeAddress>;
  struct Row {
    const char* why;
    Held held;
    SettledAddresses want;
    Ips flag{};
    std::optional<Cloud> cloud{};
  };
  const NetworkView::Address old_lease{"eth0", "10.0.0.1"};
  const NetworkView::Address new_lease{"eth0", "10.0.0.2"};
  const NetworkView::Address v6{"eth0", "fd00::1"};
  const std::vector<Row> rows{
      {"a new lease", {new_lease}, {{"10.0.0.2"}}},
      {"a second address changes nothing", {new_lease, old_lease}, {{"10.0.0.1"}}},
      {"between leases", {}, {{"10.0.0.1"}, "127.0.0.1"}},
      {"between leases the family stays", {v6}, {{"10.0.0.1"}, "127.0.0.1"}},
      {"a temporary address loses", {{"eth0", "fd00::9", true}, v6}, {{"fd00::1"}}, {"::"}},
      {"a flag that has gone stale", {new_lease}, {{"10.0.0.1"}, "10.0.0.2"}, {"10.0.0.1"}},
      {"a flag that names an address on loopback", {new_lease}, {{"10.9.9.9"}}, {"10.9.9.9"}},
      {"the cloud has not spoken", {new_lease}, {{"10.0.0.2"}}, {}, Cloud{{"Hostname", "box"}}},
      {"the cloud outranks the flag, and internal outranks external",
       {old_lease, new_lease},
       {{"10.0.0.2", "fd00::1"}},
       {"10.0.0.1"},
       Cloud{{"ExternalIP", "192.0.2.1"}, {"ExternalIP", "fd00::1"}, {"InternalIP", "10.0.0.2"}}},
      {"the cloud's address is translated",
       {old_lease},
       {{"192.0.2.1"}, "10.0.0.1"},
       {},
       Cloud{{"ExternalIP", "192.0.2.1"}}},
  };
  for (const Row& row : rows) {
    INFO(row.why);
    const NodeFacts node{.name = "box", .ips = {"10.0.0.1"}, .cloud_addresses = row.cloud};
    CHECK(SettleAddresses(row.flag, node, {.addresses = row.held, .other_ips = {"10.9.9.9"}}) == row.want);
  }
}

TEST_CASE("the network is looked at only after news, and only a change is passed on") {
  SimLoop loop;
  NodeFacts node{.name = "box"};
  NetworkView network{.host_name = "renamed"};
  int looks = 0;
  int new_addresses = 0;
  int new_hosts = 0;
  NodeAddresses addresses(loop, node, {},
                          {[&] { ++new_addresses; }, [&] { ++new_hosts; },
                           [&] {
                             ++looks;
                             return network;
                           }});
  loop.RunFor(1h);
  CHECK(looks == 1);

  network.addresses = {{"eth0", "10.0.0.1"}, {"eth1", "10.0.1.1"}};
  for (int i = 0; i < 1000; ++i) addresses.LookSoon();
  loop.RunFor(1s);
  CHECK(std::tuple(looks, new_addresses, new_hosts, node.ips.at(0)) == std::tuple(3, 1, 0, "10.0.0.1"));

  network.hosts = "10.0.1.1 renamed";
  addresses.LookSoon();
  loop.RunFor(1s);
  CHECK(std::tuple(new_addresses, new_hosts, node.ips.at(0)) == std::tuple(2, 1, "10.0.1.1"));

  node.cloud_addresses = {{{"InternalIP", "10.0.0.1"}}};
  for (int i = 0; i < 2; ++i) {
    addresses.NodeObjectChanged();
    loop.RunFor(1s);
  }
  CHECK(std::tuple(looks, node.ips.at(0)) == std::tuple(5, "10.0.0.1"));
}

TEST_CASE("a hosts file is watched, whether it is written in place or replaced") {
  UvLoop loop;
  const TempFolder folder;
  const std::string hosts = folder.Write("hosts", "a");
  bool told = false;
  const NetworkWatch watch(loop, [&] { told = true; }, hosts);
  for (const bool in_place : {true, false, true}) {
    Await(loop, Sleep(loop, 20ms));
    told = false;
    REQUIRE((in_place ? WriteFile(hosts, "b", 0644) : ReplaceFile(hosts, "c", 0644)));
    CHECK(RunUntil(loop, [&] { return told; }, 5s));
  }
}

TEST_CASE("a serving certificate is for what the Node will say, and for nothing before there is an address") {
  using Hosts = std::vector<std::string>;
  NodeFacts node{.name = "box"};
  CHECK(ServingHosts(node).empty());
  node.ips = {"10.0.0.1"};
  CHECK(ServingHosts(node) == Hosts{"10.0.0.1", "box"});
  node.cloud_addresses = {{{"Hostname", "box"}}};
  CHECK(ServingHosts(node).empty());
  node.cloud_addresses->insert(node.cloud_addresses->end(), {{"InternalDNS", "box"}, {"ExternalIP", "192.0.2.1"}});
  CHECK(ServingHosts(node) == Hosts{"box", "192.0.2.1"});
}

}  // namespace
}  // namespace podloop
