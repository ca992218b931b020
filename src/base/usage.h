// What this process has used of the host. Each is 0 where the system does not say.
#pragma once

#include <cstdint>

namespace doppio {

int64_t PeakResidentBytes();
/// Lowers that to what is resident now.
void ForgetPeakResidentBytes();

/// Has this process keep the memory that it frees. For a program that makes large results again and
/// again, fresh pages cost more than filling them.
void KeepFreedMemory();

/// How long the calling thread has been ready to run while every core was taken.
double SecondsPreempted();

}  // namespace doppio
