// All four kinds of LSTM: with or without Kaldi's projection and peepholes, in one direction or
// two.
#pragma once

#include <deque>
#include <optional>

#include "nnet/components/lstm-direction.h"

namespace doppio {

class Lstm : public Component {
 public:
  void Initialize(PrototypeLine& line, InitialValues& values) final;
  void Read(ModelReader& reader) final;
  void Write(ObjectWriter& writer) const final;
  std::string Describe() const final;
  void SetLearnRateCoefs(float of_weights, float of_biases) final;

  int direction_count() const { return direction_count_; }
  bool is_projected() const { return is_projected_; }
  int cells() const { return cells_; }
  float cell_clip() const { return clips_.cell; }
  /// The order of a direction's parameters. A plain layer has only the first three.
  enum ParameterIndex : int {
    kInput,
    kRecurrent,
    kBias,
    kPeepholeI,
    kPeepholeF,
    kPeepholeO,
    kProjection
  };
  /// The order of the blocks of cells() rows in each of the first three.
  enum Gate : int { kG, kI, kF, kO };
  std::span<Parameter* const> ParametersOf(int direction) const;

  Context context() const final {
    return direction_count_ == 1 ? Context::kPast : Context::kWholeSequence;
  }
  bool multiplies() const final { return true; }
  void Reserve(Device& device, const Capacity& capacity) final;
  void ExchangeCarried(Device& device, const StateExchange& state) final;
  size_t ScratchSize(int rows) const final;

  void Propagate(const Pass& pass) final;
  void BeginBackward(const Pass& pass) final;
  void Backpropagate(const Pass& pass) final;
  void Gradient(const Pass& pass, Optimizer& optimizer) final;

 protected:
  Lstm(std::string_view type, Dims dims, int direction_count, bool is_projected);

 private:
  friend class LstmStack;

  /// How a batch runs.
  struct Form {
    bool is_folded;
    LstmPlanOrReason plan;   // for a GPU's persistent kernels
    LstmPlan backward_plan;  // if there is a plan
  };

  /// Once the options are known.
  void MakeDirections();
  /// It depends on the batch and not on the capacity, so that a resumed run rounds alike.
  Form FormFor(const Device& device, int streams) const;
  /// The forward pass's come first. It is 0 without a plan.
  size_t ExchangeBytes(const Form& form, bool with_backward) const;
  LstmPass PassOf(const Pass& pass, int direction) const;
  /// Calls body(direction, its pass) for each.
  template <typename Body>
  void ForEachDirection(const Pass& pass, const Body& body);
  /// The same, with the directions side by side.
  template <typename Body>
  void ForBothAtOnce(const Pass& pass, const Body& body);
  /// The operands for one op that runs all steps, or nothing if they must run one by one.
  /// In training, the forward op's exchange runs on over the backward op's, so one op clears both.
  std::optional<LstmSequenceOp> PrepareSequenceOp(const Pass& pass);

  int direction_count_;
  bool is_projected_;
  int cells_ = 0;
  float learn_rate_coef_ = 1;
  float bias_learn_rate_coef_ = 1;
  float gradient_clip_ = 250;
  LstmClips clips_;

  std::deque<LstmDirection> directions_;
  bool fuses_ = false;
  bool rounds_ = false;
  int scratch_stride_ = 0;
  CuArray<std::byte> exchange_;  // for the forward pass, and then for the backward one
};

struct LstmProjected final : Lstm {
  static constexpr std::string_view kType = "<LstmProjected>";
  explicit LstmProjected(Dims dims) : Lstm(kType, dims, 1, /*is_projected=*/true) {}
};

struct BlstmProjected final : Lstm {
  static constexpr std::string_view kType = "<BlstmProjected>";
  explicit BlstmProjected(Dims dims) : Lstm(kType, dims, 2, /*is_projected=*/true) {}
};

struct PlainLstm final : Lstm {
  static constexpr std::string_view kType = "<Lstm>";
  explicit PlainLstm(Dims dims) : Lstm(kType, dims, 1, /*is_projected=*/false) {}
};

struct PlainBlstm final : Lstm {
  static constexpr std::string_view kType = "<Blstm>";
  explicit PlainBlstm(Dims dims) : Lstm(kType, dims, 2, /*is_projected=*/false) {}
};

}  // namespace doppio
