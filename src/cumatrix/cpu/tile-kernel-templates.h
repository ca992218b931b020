// TileKernels, written once on GCC's vector types. Each tile-kernels-*.cc includes this after it
// has chosen its instructions, and fills in a `Simd` like GenericSimd.
#pragma once

#include "cumatrix/cpu/tile-kernels.h"

namespace doppio {

/// A tile is kTileRows x kVectors vectors. With a row of `right` and a word of `left`, that should
/// just fill the registers.
template <int kLaneCount, int kVectorCount>
struct GenericSimd {
  static constexpr int kLanes = kLaneCount;
  static constexpr int kTileRows = 6;
  static constexpr int kVectors = kVectorCount;
  static constexpr int kWordDepth = 1;

  using Floats [[gnu::vector_size(4 * kLanes)]] = float;
  using Words [[gnu::vector_size(4 * kLanes)]] = uint32_t;
  using Halves [[gnu::vector_size(2 * kLanes)]] = uint16_t;

  /// The first `bytes` of a Vector, and zeros after them.
  template <typename Vector>
  static Vector LoadPart(const void* from, int bytes) {
    Vector vector{};
    std::memcpy(&vector, from, bytes);
    return vector;
  }

  /// Each half in the lower half of a word.
  template <typename Vector>
  static Words Widen(Vector halves) {
    return __builtin_convertvector(halves, Words);
  }

  /// sum += the word at `left` times each word of `right`.
  static void MultiplyAdd(const std::byte* left, Floats right, Floats& sum) {
    sum += *reinterpret_cast<const float*>(left) * right;
  }
};

template <typename Simd>
class TileKernelsFor {
 public:
  static const TileKernels& Get() {
    static constexpr TileKernels kKernels{.lanes = kLanes,
                                          .tile_rows = Simd::kTileRows,
                                          .tile_cols = kTileCols,
                                          .word_depth = Simd::kWordDepth,
                                          .step_words = 1,
                                          .block_words = 512,
                                          .speedup = 1,
                                          .pack_left = &PackLeft,
                                          .pack_right = &PackRight,
                                          .multiply = &Multiply};
    return kKernels;
  }

 private:
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Halves = typename Simd::Halves;
  using Square = std::array<Words, Simd::kLanes>;

  static constexpr int kLanes = Simd::kLanes;
  static constexpr int kTileCols = Simd::kVectors * kLanes;

  // ---- Packing ----

  /// Row r of a matrix from column c on, with zeros beyond its last column.
  template <typename Vector, typename T>
  static Vector Load(BasicMatrixView<const T> matrix, int r, int c) {
    const int bytes = (matrix.cols() - c) * int{sizeof(T)};
    if (bytes < int{sizeof(Vector)}) return Simd::template LoadPart<Vector>(&matrix(r, c), bytes);
    Vector vector;
    std::memcpy(&vector, &matrix(r, c), sizeof vector);
    return vector;
  }

  /// Each Bf16 in the lower half of a word.
  static Words Spread(BasicMatrixView<const Bf16> matrix, int r, int c) {
    return Simd::Widen(Load<Halves>(matrix, r, c));
  }

  /// Swaps the off-diagonal blocks of every 2 x 2 arrangement of blocks of kSize x kSize, and then
  /// of all smaller sizes, which transposes the square.
  template <int kSize = kLanes / 2, int... kLane>
  [[gnu::always_inline]] static void Transpose(Square& square,
                                               std::integer_sequence<int, kLane...> lanes) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      if ((i & kSize) != 0) continue;
      const Words upper = square[i];
      const Words lower = square[i + kSize];
      square[i] = Words{(kLane & kSize ? lower[kLane ^ kSize] : upper[kLane])...};
      square[i + kSize] = Words{(kLane & kSize ? lower[kLane] : upper[kLane ^ kSize])...};
    }
    if constexpr (kSize > 1) Transpose<kSize / 2>(square, lanes);
  }

  /// Writes the rows x cols words that load(r, c) gives a vector at a time, or their transpose.
  template <typename Loader>
  static void Arrange(int rows, int cols, const Loader& load, bool transposes, MatrixView to) {
    if (!transposes) {
      for (int r = 0; r < rows; ++r) {
        for (int c = 0; c < cols; c += kLanes) {
          const Words words = load(r, c);
          std::memcpy(&to(r, c), &words, sizeof words);
        }
      }
      return;
    }
    for (int r = 0; r < rows; r += kLanes) {
      for (int c = 0; c < cols; c += kLanes) {
        Square square;
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) square[i] = r + i < rows ? load(r + i, c) : Words{};
        Transpose(square, std::make_integer_sequence<int, kLanes>());
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) std::memcpy(&to(c + i, r), &square[i], sizeof(Words));
      }
    }
  }

  /// Packs a factor whose columns are its depth, as it stands or transposed.
  [[gnu::flatten]] static void Pack(const Factor& factor, bool depth_first, MatrixView to) {
    const bool transposes = factor.is_transposed() != depth_first;
    if (!factor.is_bf16()) {
      const ConstMatrixView from = factor.stored<float>();
      const auto load = [from](int r, int c) { return Load<Words>(from, r, c); };
      return Arrange(from.rows(), from.cols(), load, transposes, to);
    }
    const BasicMatrixView<const Bf16> from = factor.stored<Bf16>();
    if constexpr (Simd::kWordDepth == 1) {
      const auto widen = [from](int r, int c) { return Spread(from, r, c) << 16; };
      Arrange(from.rows(), from.cols(), widen, transposes, to);
    } else if (factor.is_transposed()) {
      const auto pair_rows = [from](int r, int c) {
        const Words second = 2 * r + 1 < from.rows() ? Spread(from, 2 * r + 1, c) : Words{};
        return Spread(from, 2 * r, c) | second << 16;
      };
      Arrange((from.rows() + 1) / 2, from.cols(), pair_rows, transposes, to);
    } else {
      const auto pair_columns = [from](int r, int c) { return Load<Words>(from, r, 2 * c); };
      Arrange(from.rows(), (from.cols() + 1) / 2, pair_columns, transposes, to);
    }
  }

  static void PackLeft(const Factor& a, MatrixView to) { Pack(a, /*depth_first=*/false, to); }

  static void PackRight(const Factor& b, float* to) {
    const int depth = (b.rows() + Simd::kWordDepth - 1) / Simd::kWordDepth;
    for (int first = 0; first < b.cols(); first += kTileCols) {
      const int cols = std::min(b.cols() - first, kTileCols);
      const MatrixView panel(to + int64_t{first} * depth, depth, cols,
                             (cols + kLanes - 1) / kLanes * kLanes);
      Pack(Transposed(b.ColRange(first, cols)), /*depth_first=*/true, panel);
    }
  }

  // ---- Multiplying ----

  /// The tile of a strip that starts at column `first`.
  template <int kRows, int kVectors>
  static void MultiplyTile(const Strip& strip, int first,
                           std::span<const std::byte* const> prefetches) {
    const auto sum_at = [&](int i) {
      return reinterpret_cast<Floats*>(&strip.sums(i / kVectors, first)) + i % kVectors;
    };
    std::array<Floats, kRows * kVectors> sums;
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = strip.accumulates ? *sum_at(i) : Floats{};

    const std::byte* left = strip.left;
    const std::byte* const end = left + 4 * ptrdiff_t{strip.depth};
    const ptrdiff_t stride = strip.left_stride_bytes;
    const auto* right = reinterpret_cast<const Floats*>(strip.right + int64_t{first} * strip.depth);
    const ptrdiff_t pace = 4 * std::max<ptrdiff_t>(strip.depth / (prefetches.size() + 1), 1);
    for (auto line = prefetches.begin(); left < end;) {
      const std::byte* stop = end;
      if (line != prefetches.end()) {
        __builtin_prefetch(*line++, /*for writing=*/0, /*into level=*/2);
        stop = left + pace;
      }
      do {
#pragma GCC unroll 32
        for (int i = 0; i < kRows * kVectors; ++i) {
          Simd::MultiplyAdd(left + i / kVectors * stride, right[i % kVectors], sums[i]);
        }
        left += 4;
        right += kVectors;
      } while (left != stop);
    }
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) *sum_at(i) = sums[i];
  }

  template <int... kIndex>
  static constexpr auto EveryTileShape(std::integer_sequence<int, kIndex...> /*indices*/) {
    return std::array{&MultiplyTile<kIndex / Simd::kVectors + 1, kIndex % Simd::kVectors + 1>...};
  }

  static void Multiply(const Strip& strip) {
    static constexpr auto kShapes =
        EveryTileShape(std::make_integer_sequence<int, Simd::kTileRows * Simd::kVectors>());
    const int cols = strip.sums.cols();
    const size_t tiles = (cols + kTileCols - 1) / kTileCols;
    const size_t share = (strip.prefetches.size() + tiles - 1) / tiles;
    std::span<const std::byte* const> lines = strip.prefetches;
    for (int first = 0; first < cols; first += kTileCols) {
      const int vectors = (std::min(cols - first, kTileCols) + kLanes - 1) / kLanes;
      const size_t count = std::min(share, lines.size());
      kShapes[(strip.sums.rows() - 1) * Simd::kVectors + vectors - 1](strip, first,
                                                                      lines.first(count));
      lines = lines.subspan(count);
    }
  }
};

}  // namespace doppio
