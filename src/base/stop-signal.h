// Lets a program save its work when it is told to stop.
#pragma once

#include <atomic>
#include <exception>

namespace doppio {

/// RunMain cleans up and then dies of the signal, so that the caller sees what ended the program.
struct Stopped : std::exception {
  explicit Stopped(int number) : signal(number) {}
  const char* what() const noexcept override { return "stopped by a signal"; }

  int signal;
};

/// From now on SIGTERM and SIGINT are only noted, unless they are ignored. One that comes over two
/// seconds after the first ends the program at once.
void CatchStopSignals();

/// The first signal that was noted, or 0.
int StopSignal();
/// Whether there is one, as a flag that cancels an Input.
const std::atomic<bool>& StopFlag();

}  // namespace doppio
