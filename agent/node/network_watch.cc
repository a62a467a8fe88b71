#include "agent/node/network_watch.h"

#include <linux/rtnetlink.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "base/file_notices.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kNetworkPollPeriod = 10s;
constexpr uint32_t kHostsFileEvents = IN_CLOSE_WRITE | IN_MOVE_SELF | IN_DELETE_SELF;

// Each pod's start brings link-local addresses and routes of its own, which decide nothing.
bool BearsOnNodeAddress(const nlmsghdr& message) {
  if (message.nlmsg_type == RTM_NEWADDR || message.nlmsg_type == RTM_DELADDR) {
    return static_cast<const ifaddrmsg*>(NLMSG_DATA(&message))->ifa_scope != RT_SCOPE_LINK;
  }
  if (message.nlmsg_type != RTM_NEWROUTE && message.nlmsg_type != RTM_DELROUTE) return false;
  return static_cast<const rtmsg*>(NLMSG_DATA(&message))->rtm_dst_len == 0;
}

}  // namespace

NetworkWatch::NetworkWatch(UvLoop& loop, std::function<void()> on_change, std::string hosts_file)
    : on_change_(std::move(on_change)), hosts_file_(std::move(hosts_file)), poll_(loop, [this] {
        poll_.Start(kNetworkPollPeriod);
        on_change_();
      }) {
  for (const Status& watched : {WatchRoutes(loop), WatchHostsFile(loop)}) {
    if (watched) continue;
    log::Warn("{}; the node's address is checked every {}", watched.error().message,
              FormatDuration(kNetworkPollPeriod));
    poll_.Start(kNetworkPollPeriod);
  }
}

Status NetworkWatch::WatchRoutes(UvLoop& loop) {
  netlink_ = UniqueFd(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
  const sockaddr_nl groups{
      .nl_family = AF_NETLINK,
      .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE};
  // libuv stops watching a socket that reports an error. Lost messages follow some that are still to be read.
  const int on = 1;
  if (!netlink_ || setsockopt(netlink_.get(), SOL_NETLINK, NETLINK_NO_ENOBUFS, &on, sizeof on) != 0 ||
      bind(netlink_.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) {
    return SystemError("cannot watch the network", errno);
  }
  auto watch = FdWatch::Start(loop, netlink_.get(), [this] { ReadRoutes(); });
  if (!watch) return watch.error();
  netlink_watch_.emplace(std::move(*watch));
  return {};
}

Status NetworkWatch::WatchHostsFile(UvLoop& loop) {
  inotify_ = UniqueFd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (inotify_)
    folder_watch_ = inotify_add_watch(inotify_.get(), ParentOf(hosts_file_).c_str(), IN_CREATE | IN_MOVED_TO);
  if (folder_watch_ < 0) return SystemError("cannot watch " + hosts_file_, errno);
  // The file itself too, since it may be a link or a mount. If it is missing, the folder tells when it comes.
  inotify_add_watch(inotify_.get(), hosts_file_.c_str(), kHostsFileEvents);
  auto watch = FdWatch::Start(loop, inotify_.get(), [this] { ReadHostsEvents(); });
  if (!watch) return watch.error();
  inotify_watch_.emplace(std::move(*watch));
  return {};
}

void NetworkWatch::ReadRoutes() {
  // So many at once may have overflowed the socket, and what was lost may have mattered.
  constexpr int kFlood = 64;
  // The start of a message is enough, and each notice is a datagram of its own.
  struct {
    nlmsghdr header;
    rtmsg body;
  } message{};
  bool changed = false;
  int count = 0;
  for (; count < kFlood && recv(netlink_.get(), &message, sizeof message, 0) > 0; ++count) {
    changed |= BearsOnNodeAddress(message.header);
  }
  if (changed || count == kFlood) on_change_();
}

void NetworkWatch::ReadHostsEvents() {
  const std::string_view name = std::string_view(hosts_file_).substr(hosts_file_.rfind('/') + 1);
  bool changed = false;
  for (const FileNotice& notice : ReadNotices(inotify_.get())) {
    changed |= notice.watch != folder_watch_ || notice.name == name;
  }
  if (!changed) return;
  inotify_add_watch(inotify_.get(), hosts_file_.c_str(), kHostsFileEvents);
  on_change_();
}

}  // namespace podloop
