#include "agent/ctl/command_line.h"

int main(int argc, char** argv) { return podloop::ctl::RunCommandLine({argv + 1, argv + argc}); }
