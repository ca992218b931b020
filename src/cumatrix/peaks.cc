#include "cumatrix/peaks.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/pinned-vector.h"

namespace doppio {
namespace {

/// Large enough to keep the whole device busy, and no larger.
struct Sizes {
  int product_rows;
  int product_width;
  int64_t cached_bytes;
  int64_t uncached_bytes;
};

Sizes SizesFor(const Device& device) {
  if (device.is_gpu()) return {4096, 4096, 16 << 20, 256 << 20};
  const int threads = device.threads();
  return {480 * threads, 256, int64_t{threads} << 18, std::max(int64_t{threads} << 23, 48L << 20)};
}

double ProductRate(Device& device, int rows, int width, int tries) {
  const bool rounds = device.precision() == Precision::kMixed;
  MixedMatrix a(device, rows, width, rounds);
  MixedMatrix b(device, width, width, rounds);
  CuMatrix c(device, rows, width);
  // Zeros draw less power, and so may get a faster clock than real work does.
  for (MixedMatrix* factor : {&a, &b}) device.Run(Set{.value = 0.37F, .y = factor->view()});
  const AddMatMat product{.a = a.view(), .b = Transposed(b.view()), .c = c};
  return product.Cost().flops / BestSeconds(device, [&] { device.Run(product); }, 2, tries);
}

/// Of a pass that reads and writes back a matrix of `bytes`, as an update does.
double ByteRate(Device& device, int64_t bytes, int repeats, int tries) {
  constexpr int kCols = 1024;
  CuMatrix matrix(device, CeilDiv(bytes, kCols * sizeof(float)), kCols);
  const CuVector row(device, kCols);
  const AddVecToRows pass{.row = row, .y = matrix};
  const auto rate_of = [&](const auto& op) {
    return op.Cost().bytes / BestSeconds(device, [&] { device.Run(op); }, repeats, tries);
  };
  if (!device.is_gpu()) return rate_of(pass);
  // A GPU needs wider accesses than that op's to reach its peak.
  const int half = matrix.rows() / 2;
  return std::max(rate_of(Sigmoid{.x = matrix, .y = matrix}),
                  rate_of(CopyD2D{.from = matrix.view().RowRange(0, half),
                                  .to = matrix.view().RowRange(half, half)}));
}

double BusRate(Device& device, int tries) {
  constexpr size_t kFloats = 2 << 20;
  PinnedVector<float> host(device);
  host.Resize(kFloats);
  CuVector card(device, kFloats);
  const auto down = [&] { device.Run(CopyD2H{.from = card, .to = host}); };
  const auto up = [&] { device.Run(CopyH2D{.from = host, .to = card}); };
  const double down_seconds = BestSeconds(device, down, 2, tries);
  return kFloats * sizeof(float) / std::min(down_seconds, BestSeconds(device, up, 2, tries));
}

double OpSeconds(Device& device, int tries) {
  CuMatrix one(device, 1, 1);
  return BestSeconds(device, [&] { device.Run(Set{.value = 1, .y = one}); }, 100, tries);
}

}  // namespace

double BestSeconds(Device& device, const std::function<void()>& body, int repeats, int tries) {
  using Clock = std::chrono::steady_clock;
  double best = std::numeric_limits<double>::infinity();
  device.WithoutProfile([&] {
    const Recording step = device.Record([&] {
      for (int i = 0; i < repeats; ++i) body();
    });
    // One more, since the first loads kernels and fills caches.
    for (int i = 0; i <= tries; ++i) {
      const Clock::time_point start = Clock::now();
      step();
      device.Synchronize();
      best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
    }
  });
  return best / repeats;
}

Peaks MeasurePeaks(Device& device, int tries) {
  const Sizes sizes = SizesFor(device);
  Peaks peaks;
  device.WithoutProfile([&] {
    peaks = {.flops_per_s = ProductRate(device, sizes.product_rows, sizes.product_width, 3 * tries),
             .memory_bytes_per_s = ByteRate(device, sizes.uncached_bytes, 1, tries),
             .cache_bytes_per_s = ByteRate(device, sizes.cached_bytes, 20, tries),
             .bus_bytes_per_s = device.is_gpu() ? BusRate(device, tries) : 0,
             .op_seconds = OpSeconds(device, tries)};
  });
  peaks.cache_bytes_per_s = std::max(peaks.cache_bytes_per_s, peaks.memory_bytes_per_s);
  return peaks;
}

}  // namespace doppio
