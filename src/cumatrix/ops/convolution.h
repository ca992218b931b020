// Ops for convolution and pooling along the feature axis.
#pragma once

#include <algorithm>
#include <cmath>

#include "cumatrix/ops/op.h"

namespace doppio {

/// A frame is `blocks` blocks of `stride` values. A patch takes `dim` neighbours from each block,
/// and moves on by `step`.
struct PatchGeometry {
  int dim = 0;
  int step = 0;
  int stride = 0;
  int blocks = 0;

  DOPPIO_HOST_DEVICE int positions() const { return 1 + (stride - dim) / step; }
  void Check(ConstMatrixView frames, ConstMatrixView patches) const {
    Require(frames.cols() == blocks * stride && patches.cols() == blocks * dim &&
                patches.rows() == int64_t{frames.rows()} * positions(),
            "{} x {} are not the patches of {} x {}", patches.rows(), patches.cols(), frames.rows(),
            frames.cols());
  }
};

/// Row r * positions + p of `patches` = patch p of row r of x.
struct Unfold {
  ConstMatrixView x;
  PatchGeometry geometry;
  MixedView patches;

  std::string_view name() const { return "Unfold"; }
  void Check() const { geometry.Check(x, patches); }
  OpCost Cost() const { return {.bytes = x.bytes() + patches.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const int frame = r / geometry.positions();
    const int start = r % geometry.positions() * geometry.step;
    team.ForEach(geometry.blocks, geometry.dim, [&](int k) {
      return [this, r, k, frame, start](int j) {
        patches.Store(r, k * geometry.dim + j, x(frame, k * geometry.stride + start + j));
      };
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Unfold backwards: each value gets the sum of its places in all patches.
struct DiffUnfold {
  ConstMatrixView patch_diffs;
  PatchGeometry geometry;
  MixedView x_diff;

  std::string_view name() const { return "DiffUnfold"; }
  void Check() const { geometry.Check(x_diff, patch_diffs); }
  OpCost Cost() const {
    return {.flops = patch_diffs.size(), .bytes = patch_diffs.bytes() + x_diff.stored_bytes()};
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const int block = c / geometry.stride;
    const int place = c % geometry.stride;
    const int positions = geometry.positions();
    float sum = 0;
    for (int p = std::min(place / geometry.step, positions - 1);
         p >= 0 && place - p * geometry.step < geometry.dim; --p) {
      sum += patch_diffs(r * positions + p, block * geometry.dim + place - p * geometry.step);
    }
    x_diff.Store(r, c, sum);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// y = the values of x in the same order but in rows of another length, of which one is a multiple
/// of the other. The bias, if any, is added to the rows of x.
struct Reshape {
  ConstMatrixView x;
  ConstVectorView bias;
  MixedView y;

  std::string_view name() const { return bias.empty() ? "Reshape" : "AddVecToRows+Reshape"; }
  void Check() const {
    Require(x.size() == y.size() && width() > 0 && std::max(x.cols(), y.cols()) % width() == 0,
            "{} x {} can't become {} x {}", x.rows(), x.cols(), y.rows(), y.cols());
    if (!bias.empty()) RequireOnePerColumn("bias", bias.size(), "x", x);
  }
  OpCost Cost() const { return {.bytes = x.bytes() + y.stored_bytes()}; }
  DOPPIO_HOST_DEVICE int width() const { return std::min(x.cols(), y.cols()); }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    team.ForEach(y.cols() / width(), width(), [&](int k) {
      const int64_t first = int64_t{r} * y.cols() + k * width();
      const int row = static_cast<int>(first / x.cols());
      const int col = static_cast<int>(first % x.cols());
      return [this, r, k, row, col](int j) {
        y.Store(r, k * width() + j,
                bias.empty() ? x(row, col + j) : x(row, col + j) + bias[col + j]);
      };
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// A frame is groups of `stride` values. A pool takes `size` groups, and moves on by `step`.
struct PoolGeometry {
  bool takes_maximum;  // or else the mean
  int size = 0;
  int step = 0;
  int stride = 0;

  int OutputDim(int input_dim) const { return (1 + (input_dim / stride - size) / step) * stride; }
  void Check(ConstMatrixView x, ConstMatrixView y) const {
    Require(x.rows() == y.rows() && y.cols() == OutputDim(x.cols()),
            "{} x {} are not the pools of {} x {}", y.rows(), y.cols(), x.rows(), x.cols());
  }
};

struct Pool {
  ConstMatrixView x;
  PoolGeometry geometry;
  MixedView y;

  std::string_view name() const { return geometry.takes_maximum ? "MaxPool" : "AveragePool"; }
  void Check() const { geometry.Check(x, y); }
  OpCost Cost() const {
    return {.flops = geometry.size * y.size(), .bytes = x.bytes() + y.stored_bytes()};
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const int first = c / geometry.stride * geometry.step * geometry.stride + c % geometry.stride;
    float result = x(r, first);
    for (int k = 1; k < geometry.size; ++k) {
      const float value = x(r, first + k * geometry.stride);
      result = geometry.takes_maximum ? (value > result ? value : result) : result + value;
    }
    y.Store(r, c, geometry.takes_maximum ? result : result / geometry.size);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// As in Kaldi, a value gets the mean and not the sum of what its pools pass back.
struct DiffPool {
  ConstMatrixView x;
  ConstMatrixView y;
  ConstMatrixView y_diff;
  PoolGeometry geometry;
  MixedView x_diff;

  std::string_view name() const {
    return geometry.takes_maximum ? "DiffMaxPool" : "DiffAveragePool";
  }
  void Check() const {
    geometry.Check(x, y);
    RequireSameShape("x", x, "x_diff", x_diff);
    RequireSameShape("y", y, "y_diff", y_diff);
  }
  OpCost Cost() const {
    return {.flops = geometry.size * y.size(),
            .bytes = x.bytes() + 2 * y.bytes() + x_diff.stored_bytes()};
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const int group = c / geometry.stride;
    float sum = 0;
    int pools = 0;
    for (int q = std::min(group / geometry.step, y.cols() / geometry.stride - 1);
         q >= 0 && group - q * geometry.step < geometry.size; --q, ++pools) {
      const int out = q * geometry.stride + c % geometry.stride;
      const float share =
          geometry.takes_maximum ? (x(r, c) == y(r, out) ? 1.0F : 0.0F) : 1.0F / geometry.size;
      sum += share * y_diff(r, out);
    }
    x_diff.Store(r, c, pools > 0 ? sum / pools : 0);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
