// TileKernels on AMX. A tile of 32 x 32 sums fills four registers, and each step loads the other
// four with 16 words of depth. So every load serves two multiplications:
//
//                 right 0   right 1
//       left 0   sums 0,0  sums 0,1
//       left 1   sums 1,0  sums 1,1
//
// At the edges, the registers get just the strip's rows, and packing fills up depth and columns
// with zeros.
#ifdef __x86_64__

#include "cumatrix/cpu/amx-instructions.h"
#include "cumatrix/cpu/tile-kernels.h"

namespace doppio {
namespace {

using amx::kSide;

constexpr int kTileSide = 2 * kSide;

// The numbers of the registers.
constexpr int Sums(int down, int across) { return 2 * down + across; }
constexpr int Left(int down) { return 4 + down; }
constexpr int Right(int across) { return 6 + across; }

/// The words are those of AVX-512's bfloat16, in narrower panels that end on a whole step.
void PackRight(const Factor& b, float* to) {
  const TileKernels& vectors = Avx512Bf16TileKernels();
  const int filled = vectors.PackedDepth(b.rows());
  const int depth = RoundUp(filled, kSide);
  // A panel takes one cache line from each row of b, so a band of rows goes to all panels before
  // the next does. Then memory is read along its rows, as it is anyway if b is transposed.
  const int band = b.is_transposed() ? depth : kSide;
  for (int word = 0; word < depth; word += band) {
    const Factor rows = b.RowRange(2 * word, std::min(b.rows() - 2 * word, 2 * band));
    for (int first = 0; first < b.cols(); first += kTileSide) {
      const int cols = std::min(b.cols() - first, kTileSide);
      const int64_t stride = RoundUp(cols, kSide);
      float* panel = to + int64_t{first} * depth;
      vectors.pack_right(rows.ColRange(first, cols), panel + word * stride);
      if (word + band == depth) std::fill(panel + filled * stride, panel + depth * stride, 0.0F);
    }
  }
}

constexpr amx::Shapes ShapesFor(int strip_rows) {
  amx::Shapes shapes;
  const auto set = [&](int number, int rows) {
    shapes.rows[number] = rows;
    shapes.row_bytes[number] = rows > 0 ? kSide * sizeof(float) : 0;
  };
  for (int half = 0; half < 2; ++half) {
    const int rows = std::clamp(strip_rows - half * kSide, 0, kSide);
    set(Sums(half, 0), rows);
    set(Sums(half, 1), rows);
    set(Left(half), rows);
    set(Right(half), kSide);
  }
  return shapes;
}

/// Setting shapes is slow, so they stay from one product to the next. The processor is asked for
/// them, since another library may have used this thread meanwhile.
void ShapeRegisters(int strip_rows) {
  static constexpr auto kShapes = [] {
    std::array<amx::Shapes, kTileSide> all;
    for (int i = 0; i < kTileSide; ++i) all[i] = ShapesFor(i + 1);
    return all;
  }();
  const amx::Shapes& wanted = kShapes[strip_rows - 1];
  const amx::Shapes current = amx::CurrentShapes();
  if (std::memcmp(&current, &wanted, sizeof wanted) != 0) amx::SetShapes(wanted);
}

/// Spreads a strip's prefetches evenly over its steps.
class Prefetcher {
 public:
  Prefetcher(std::span<const std::byte* const> lines, int steps)
      : next_(lines.data()), count_(std::ssize(lines)), steps_(steps) {}

  void Step() {
    for (owed_ += count_; owed_ >= steps_; owed_ -= steps_) {
      __builtin_prefetch(*next_++, /*for writing=*/0, /*into level=*/2);
    }
  }

 private:
  const std::byte* const* next_;
  int64_t count_;
  int64_t steps_;
  int64_t owed_ = 0;  // lines, times steps_
};

/// Calls body.operator()<down, across>() for the kDown x kAcross registers of sums, by rows.
template <int kDown, int kAcross, typename Body>
void ForEachQuarter(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...> /*indices*/) {
    (body.template operator()<kIndex / kAcross, kIndex % kAcross>(), ...);
  }(std::make_integer_sequence<int, kDown * kAcross>());
}

/// The tile of a strip that starts at column `first`.
template <int kDown, int kAcross>
void MultiplyTile(const Strip& strip, int first, Prefetcher& prefetcher) {
  const MatrixView sums = strip.sums;
  const ptrdiff_t sums_stride = sums.stride() * sizeof(float);
  ForEachQuarter<kDown, kAcross>([&]<int kI, int kJ> {
    if (!strip.accumulates) return amx::Zero<Sums(kI, kJ)>();
    amx::Load<Sums(kI, kJ)>(&sums(kI * kSide, first + kJ * kSide), sums_stride);
  });

  const std::byte* left = strip.left;
  const ptrdiff_t left_stride = strip.left_stride_bytes;
  const float* right = strip.right + int64_t{first} * strip.depth;
  constexpr ptrdiff_t kRightStride = sizeof(float) * kAcross * kSide;
  for (int rest = strip.depth; rest > 0; rest -= kSide) {
    // A load must wait for the last use of its register, so each comes as late as it can. The left
    // factor serves the whole strip, and the right one must not push it out of the cache.
    ForEachQuarter<kDown, kAcross>([&]<int kI, int kJ> {
      if constexpr (kJ == 0) amx::Load<Left(kI)>(left + kI * kSide * left_stride, left_stride);
      if constexpr (kI == 0) amx::LoadInPassing<Right(kJ)>(right + kJ * kSide, kRightStride);
      amx::MultiplyAdd<Sums(kI, kJ), Left(kI), Right(kJ)>();
    });
    prefetcher.Step();
    left += kSide * sizeof(float);
    right += kSide * kAcross * kSide;
  }

  ForEachQuarter<kDown, kAcross>([&]<int kI, int kJ> {
    amx::Store<Sums(kI, kJ)>(&sums(kI * kSide, first + kJ * kSide), sums_stride);
  });
}

template <int kDown>
[[gnu::flatten]] void MultiplyTiles(const Strip& strip) {
  const int cols = strip.sums.cols();
  Prefetcher prefetcher(strip.prefetches, CeilDiv(cols, kTileSide) * (strip.depth / kSide));
  int first = 0;
  for (; cols - first > kSide; first += kTileSide) MultiplyTile<kDown, 2>(strip, first, prefetcher);
  if (first < cols) MultiplyTile<kDown, 1>(strip, first, prefetcher);
}

void Multiply(const Strip& strip) {
  ShapeRegisters(strip.sums.rows());
  if (strip.sums.rows() > kSide) return MultiplyTiles<2>(strip);
  MultiplyTiles<1>(strip);
}

}  // namespace

const TileKernels& AmxTileKernels() {
  static const TileKernels kernels{.lanes = kSide,
                                   .tile_rows = kTileSide,
                                   .tile_cols = kTileSide,
                                   .word_depth = 2,
                                   .step_words = kSide,
                                   .block_words = 256,  // 32 KB of the first-level cache's 48
                                   .speedup = 4,
                                   .pack_left = Avx512Bf16TileKernels().pack_left,
                                   .pack_right = &PackRight,
                                   .multiply = &Multiply};
  return kernels;
}

}  // namespace doppio

#endif
