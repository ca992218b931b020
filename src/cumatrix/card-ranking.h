// Which of several cards to try first.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cumatrix/nvml.h"

namespace doppio {

/// Indices into `pci_bus_ids`: by the fewest processes, then the lowest GPU-Util, then the most
/// free memory. Without NVML they stay in order.
std::vector<int> FreestFirst(std::span<const std::string> pci_bus_ids,
                             NvmlLookup lookup = FindInNvml);

}  // namespace doppio
