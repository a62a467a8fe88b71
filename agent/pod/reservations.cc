#include "agent/pod/reservations.h"

namespace podloop {

bool KeepReservation(Transition& step, bool has_sandbox, bool clear) {
  PodState& state = step.state;
  state.obstacles.Clear(Concern::kUnreserve);
  if (!step.facts.needs_reservation) {
    DoubtReservation(step);
    return true;
  }
  ReservedFor& reserved = state.preparations.reserved_for;
  if (has_sandbox && reserved == ReservedFor::kNextSandbox) reserved = ReservedFor::kLiveSandbox;
  if (!has_sandbox && reserved == ReservedFor::kLiveSandbox) reserved = ReservedFor::kNothing;
  if (reserved != ReservedFor::kNothing) return true;

  step.CancelIf([&](const Job& job) {
    const auto* reserve = std::get_if<job::Reserve>(&job);
    return reserve != nullptr && reserve->for_new_sandbox == has_sandbox;
  });
  // An Unreserve from before a restart may still wait at the gate, and would take away what is reserved now.
  const bool busy = state.FindJob<job::Reserve>() != nullptr || state.FindJob<job::Unreserve>() != nullptr;
  if (busy || step.IsBlocked({Concern::kReserve})) return false;
  if (has_sandbox || (clear && step.IsSettled())) step.Begin(job::Reserve{.for_new_sandbox = !has_sandbox});
  return false;
}

void DoubtReservation(Transition& step) {
  step.CancelIf(IsA<job::Reserve>);
  step.state.preparations.reserved_for = ReservedFor::kNothing;
  step.state.obstacles.Clear(Concern::kReserve);
}

bool GiveBackReservation(Transition& step) {
  if (step.state.FindJob<job::Unreserve>() != nullptr) return false;
  if (!step.facts.holds_reservation) {
    step.state.obstacles.Clear(Concern::kUnreserve);
    return true;
  }
  if (step.IsBlocked({Concern::kUnreserve})) return true;
  if (step.IsSettled()) step.Begin(job::Unreserve());
  return false;
}

}  // namespace podloop
