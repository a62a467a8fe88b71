#pragma once

// What runtimes say only in words. No other file reads their reasons or messages.

#include <span>

#include "runtime/cri_types.h"

namespace podloop::cri {

ExitKind ExitKindOf(const ContainerStatus& status);
// Whether the exit is of a kind that containerd makes up when a shim dies. The process may then run on.
bool MayHaveLostShim(const Instance& instance);
// What ExitKindOf looks for in a message, which must outlast any editing of it.
std::span<const std::string_view> TellingPhrases();
// These two spell the instance's reason as a runtime would.
void MarkOomKilled(Instance& instance);
void SetExitCode(Instance& instance, int code);

// Whether the refusal to make a sandbox or container says that its name is taken, which has no code of its own.
bool IsNameConflict(std::string_view message);
// Some runtimes give no code for a call that they lack.
bool SaysUnimplemented(std::string_view message);
// The id that holds the name; empty if the message does not give it.
std::string NameHolderIn(std::string_view message);

}  // namespace podloop::cri
