// The GPU's form of the ops that can follow a product: four neighbouring columns at a time.
//
// A FourWide<Op> is one thread's columns of an op, with what all their rows share. It does what the
// op's Take() does on the CPU, in two halves: Load() reads what a row needs beside its input, and
// Take() does the rest. So a thread can have many loads under way before its first store, which the
// compiler would not move them past.
#pragma once

#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/rbm.h"
#include "cumatrix/ops/update.h"

namespace doppio {

template <typename Op>
struct FourWide;

template <>
struct FourWide<StoreProduct> {
  using Op = StoreProduct;
  using Row = FourFloats;

  static bool IsAligned(const Op& op) { return HasAlignedFours(op.c); }

  __device__ void Start(const Op& /*op*/, Columns /*at*/) {}
  __device__ Row Load(const Op& op, int r, Columns at) const {
    return op.beta == 0 ? FourFloats{} : at.Load(op.c, r);
  }
  __device__ void Take(const Op& op, int r, Columns at, Row before, FourFloats sums) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] = op.alpha * sums[i] + op.beta * before[i];
    op.c.has_floats() ? at.Store(op.c, r, sums) : at.StoreRounded(op.c, r, sums);
  }
};

template <typename Function>
struct FourWide<Activate<Function>> {
  using Op = Activate<Function>;
  struct Row {};
  FourFloats bias;

  static bool IsAligned(const Op& op) {
    return HasAlignedFours(AsRow(op.bias)) && HasAlignedFours(op.y);
  }

  __device__ void Start(const Op& op, Columns at) {
    bias = op.bias.empty() ? FourFloats{} : at.Load(op.bias.data());
  }
  __device__ Row Load(const Op& /*op*/, int /*r*/, Columns /*at*/) const { return {}; }
  __device__ void Take(const Op& op, int r, Columns at, Row /*nothing*/, FourFloats x) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) x[i] = Function::Value(x[i] + bias[i]);
    at.Store(op.y, r, x);
  }
};

template <typename Function>
struct FourWide<DiffActivate<Function>> {
  using Op = DiffActivate<Function>;
  using Row = FourFloats;

  static bool IsAligned(const Op& op) {
    return HasAlignedFours(op.y) && HasAlignedFours(op.x_diff);
  }

  __device__ void Start(const Op& /*op*/, Columns /*at*/) {}
  __device__ Row Load(const Op& op, int r, Columns at) const { return at.Load(op.y, r); }
  __device__ void Take(const Op& op, int r, Columns at, Row y, FourFloats diff) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) diff[i] *= Function::Slope(y[i]);
    op.spares_floats() ? at.StoreRounded(op.x_diff, r, diff) : at.Store(op.x_diff, r, diff);
  }
};

/// What an update loads for a row: the weights, and so many matrices of its rule's state.
template <int kStates>
struct UpdateRow {
  FourWeights weights;
  FourFloats states[kStates];  // the velocity, and Adam's squares
};

template <>
struct UpdateRow<0> {
  FourWeights weights;
};

/// What the compiler may know of an update. See Update::is_plain(); and each matrix of state takes
/// as many registers as the weights. The plain kinds have 0, 1 and 2 of those.
enum class UpdateKind { kPlain, kPlainWithMomentum, kPlainAdam, kAny };

template <UpdateKind kKind>
struct FourWideUpdate {
  static constexpr bool kIsPlain = kKind != UpdateKind::kAny;
  static constexpr int kStates = kIsPlain ? static_cast<int>(kKind) : 2;

  using Op = Update;
  using Row = UpdateRow<kStates>;
  float rate;
  float scale;
  AdamGains gains;

  static bool IsAligned(const Op& op) {
    return HasAlignedFours(op.target.value) && HasAlignedFours(op.target.velocity) &&
           HasAlignedFours(op.target.squares);
  }

  __device__ void Start(const Op& op, Columns /*at*/) {
    rate = op.target.rule.rate();
    scale = op.scale == nullptr ? 1 : *op.scale;
    if (IsAdam(op)) gains = *op.target.rule.adam_gains;
  }
  __device__ Row Load(const Op& op, int r, Columns at) const {
    Row row{{op.target.value, IsSplit(op), r, at}};
    if constexpr (kStates > 0) {
      if (HasMomentum(op)) row.states[0] = at.Load(op.target.velocity, r);
    }
    if constexpr (kStates > 1) {
      if (IsAdam(op)) row.states[1] = at.Load(op.target.squares, r);
    }
    return row;
  }
  __device__ void Take(const Op& op, int r, Columns at, Row row, FourFloats sums) const {
    UpdateRule rule = op.target.rule;
    if (kIsPlain) rule.l1 = 0;
    FourFloats value = row.weights.Values(IsSplit(op));
    FourFloats velocity = {};
    FourFloats squares = {};
    if constexpr (kStates > 0) velocity = row.states[0];
    if constexpr (kStates > 1) squares = row.states[1];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float gradient = scale * sums[i];
      IsAdam(op) ? rule.ApplyAdam(rate, gains, gradient, value[i], velocity[i], squares[i])
                 : rule.ApplySgd(rate, gradient, value[i], velocity[i]);
    }
    FourWeights::Store(op.target.value, IsSplit(op), r, at, value);
    if (HasMomentum(op)) at.Store(&op.target.velocity(r, 0), velocity);
    if (IsAdam(op)) at.Store(&op.target.squares(r, 0), squares);
  }

 private:
  __device__ static bool IsSplit(const Op& op) { return kIsPlain || op.target.value.is_split(); }
  __device__ static bool HasMomentum(const Op& op) {
    return kIsPlain ? kStates > 0 : op.target.rule.momentum != 0;
  }
  __device__ static bool IsAdam(const Op& op) {
    return kIsPlain ? kStates > 1 : op.target.rule.is_adam();
  }
};

template <>
struct FourWide<Update> : FourWideUpdate<UpdateKind::kAny> {};

template <>
struct FourWide<RbmUpdate> {
  using Op = RbmUpdate;
  using Row = UpdateRow</*kStates=*/1>;
  RbmControl control;

  static bool IsAligned(const Op& op) {
    return HasAlignedFours(op.value) && HasAlignedFours(op.velocity);
  }

  __device__ void Start(const Op& op, Columns /*at*/) { control = *op.control; }
  __device__ Row Load(const Op& op, int r, Columns at) const {
    return {{op.value, op.value.is_split(), r, at}, {at.Load(op.velocity, r)}};
  }
  __device__ void Take(const Op& op, int r, Columns at, Row row, FourFloats sums) const {
    FourFloats value = row.weights.Values(op.value.is_split());
#pragma unroll
    for (int i = 0; i < 4; ++i) op.Apply(control, sums[i], value[i], row.states[0][i]);
    FourWeights::Store(op.value, op.value.is_split(), r, at, value);
    at.Store(&op.velocity(r, 0), row.states[0]);
  }
};

}  // namespace doppio
