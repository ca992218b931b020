// Ends a job in which a rank is stuck.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "ranks/launch.h"

namespace doppio {

/// Tells the watchdog, if there is one, that this process has got further. It costs a store.
void NoteProgress();

/// A wait for another rank may be inside MPI, or inside a kernel of NCCL's that a later wait for
/// the GPU runs into. Neither can be interrupted, so one thread watches all of them from outside.
/// If nothing calls NoteProgress() for too long, it ends the process, and the launcher then ends
/// the other ranks.
class Watchdog {
 public:
  Watchdog(const Launch& launch, float seconds);
  ~Watchdog();

 private:
  void Watch(const Launch& launch, float seconds);

  std::mutex mutex_;
  std::condition_variable woken_;
  bool must_stop_ = false;
  std::thread thread_;  // last, since it uses the others
};

}  // namespace doppio
