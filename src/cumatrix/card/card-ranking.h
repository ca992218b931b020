// Which of several cards to try first.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cumatrix/card/nvml.h"

namespace doppio {

/// Indices into `pci_bus_ids`: by the fewest processes, then the lowest GPU-Util, then the most
/// free memory. Without NVML they stay in order.
std::vector<int> FreestFirst(std::span<const std::string> pci_bus_ids,
                             NvmlLookup lookup = FindInNvml);

/// Whether a card has the memory for cuBLAS and its workspaces. `free_bytes` is CUDA's figure. An
/// integrated card has the host's memory, in which CUDA counts the page cache as taken.
bool HasRoomToStart(size_t free_bytes, bool is_integrated);

}  // namespace doppio
