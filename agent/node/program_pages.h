#pragma once

namespace podloop {

// Unmaps the read-only pages of the program and its libraries. Those that are used again come back from the page cache,
// and those that only start-up needs, such as relocation tables and flag parsing, no longer count as resident.
// It is called after each phase of start-up, so that the peak is not their sum.
void DropStartUpPages();

}  // namespace podloop
