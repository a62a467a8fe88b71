#pragma once

// The tables under /proc/net. Pure.

#include "agent/services/network.h"

namespace podloop::services {

// From /proc/net/route, without loopback's routes and the broad ones that stand for a default route.
std::vector<MachineRoute> ParseRoutes(std::string_view table);
// From /proc/net/tcp, udp, tcp6 or udp6: the sockets that take IPv4 from other machines.
std::vector<ListeningPort> ParseListeners(std::string_view table, Protocol protocol);

}  // namespace podloop::services
