// Exchanges what lives on a device with a checkpoint. These wait for the device.
#pragma once

#include "cumatrix/cu-matrix.h"
#include "io/state-exchange.h"

namespace doppio {

/// The matrix keeps its shape and its memory. An empty one is left out.
inline void ExchangeMatrix(const StateExchange& state, std::string_view name, Device& device,
                           MatrixView matrix) {
  if (matrix.empty()) return;
  Matrix host = state.restores() ? Matrix() : ToHost(device, matrix);
  state(name, host);
  if (state.restores()) InContext(name, [&] { device.Run(CopyH2D{.from = host, .to = matrix}); });
}

/// Calls `exchange` with a copy of the array's only element.
template <typename T, typename Exchange>
void ExchangeValue(Device& device, CuArray<T>& array, const Exchange& exchange) {
  std::vector<T> host = ToHost(device, array);
  exchange(host.front());
  device.Run(CopyH2D{.from = std::span(host), .to = array});
}

}  // namespace doppio
