#include "agent/ctl/streams/interrupts.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <tuple>

namespace podloop::ctl {
namespace {

volatile std::sig_atomic_t signal_pipe = -1;

void TellOfSignal(int number) {
  const int interrupted_errno = errno;
  const auto byte = static_cast<uint8_t>(number);
  std::ignore = write(signal_pipe, &byte, 1);
  errno = interrupted_errno;
}

}  // namespace

Interrupts::Interrupts() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return;
  heard_ = UniqueFd(ends[0]);
  told_ = UniqueFd(ends[1]);
  signal_pipe = told_.get();
  struct sigaction tell{};
  tell.sa_handler = TellOfSignal;
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH}) {
    sigaction(number, nullptr, &before_[number]);
    // As under nohup.
    if (before_[number].sa_handler != SIG_IGN) sigaction(number, &tell, nullptr);
  }
}

Interrupts::~Interrupts() {
  for (const auto& [number, action] : before_) sigaction(number, &action, nullptr);
  Take();
  if (put_off_ != 0) raise(put_off_);
}

Interrupts::News Interrupts::Take() {
  News news;
  for (uint8_t number = 0; read(heard_.get(), &number, 1) == 1;) {
    (number == SIGWINCH ? news.resized : news.interrupted) = true;
    if (number != SIGWINCH) put_off_ = number;
  }
  return news;
}

}  // namespace podloop::ctl
