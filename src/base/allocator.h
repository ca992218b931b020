#pragma once

namespace doppio {

/// Has this process keep the memory that it frees. For a program that makes large results again and
/// again, fresh pages cost more than filling them.
void KeepFreedMemory();

}  // namespace doppio
