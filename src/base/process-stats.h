// What this process has used of the host, and what is left. Each is 0 where the system does not
// say.
#pragma once

#include <cstdint>

namespace doppio {

int64_t PeakResidentBytes();
/// Lowers that to what is resident now.
void ForgetPeakResidentBytes();

/// What could be allocated without swapping, which includes the page cache.
int64_t AvailableHostBytes();

/// How long the calling thread has been ready to run while every core was taken.
double SecondsPreempted();

}  // namespace doppio
