#pragma once

#include <filesystem>
#include <string>

namespace doppio {

/// The processors that this process may keep busy: those of its affinity mask, or fewer if a
/// control group (a container, a batch job) limits its time. Tests give another `root` than /.
int UsableCores(const std::filesystem::path& root = "/");

/// In bytes: the machine's, or a control group's limit.
double UsableMemory(const std::filesystem::path& root = "/");

/// The processors that this process may run on, as a 0 or a 1 for each.
std::string AffinityMask();

}  // namespace doppio
