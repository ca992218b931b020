// The two components that give every frame a summary of its sequence.
#pragma once

#include "cumatrix/ops/over-time.h"
#include "nnet/components/container.h"

namespace doppio {

/// Gives every step of a sequence the sum or the mean of all its steps.
class SequenceSummary {
 public:
  void Reserve(Device& device, int streams, int dim) { sums_ = CuMatrix(device, streams, dim); }

  /// `sum` needs all but its last field.
  void Run(Device& device, SumOverTime sum, const MixedView& to) {
    sum.sums = sums_.view().RowRange(0, sum.sequences.streams());
    device.Run(sum);
    device.Run(RepeatOverTime{sum.sums, sum.sequences, to});
  }

 private:
  CuMatrix sums_;
};

/// out = the input's sum over the sequence, or that over (its length + shrinkage).
class SimpleSentenceAveraging final : public Component {
 public:
  static constexpr std::string_view kType = "<SimpleSentenceAveragingComponent>";

  explicit SimpleSentenceAveraging(Dims dims) : Component(kType, dims) {
    RequireEqualDims();
    Declare({{"<GradientBoost>", &boost_},
             {"<Shrinkage>", &shrinkage_},
             {"<OnlySumming>", &only_sums_}});
  }

  void Initialize(PrototypeLine& line, InitialValues& values) override {
    Component::Initialize(line, values);
    CheckShrinkage();
  }
  void Read(ModelReader& reader) override {
    Component::Read(reader);
    CheckShrinkage();
  }

  bool only_sums() const { return only_sums_; }
  float shrinkage() const { return shrinkage_; }

  Context context() const override { return Context::kWholeSequence; }
  void Reserve(Device& device, const Capacity& capacity) override {
    summary_.Reserve(device, capacity.streams, input_dim());
  }

  void Propagate(const Pass& pass) override {
    summary_.Run(pass.device, {1, pass.in, pass.sequences, !only_sums_, shrinkage_}, pass.out);
  }
  void Backpropagate(const Pass& pass) override {
    summary_.Run(pass.device, {boost_, pass.out_diff, pass.sequences, !only_sums_, shrinkage_},
                 pass.in_diff);
  }

 private:
  void CheckShrinkage() const { Require(shrinkage_ >= 0, "<Shrinkage> can't be negative"); }

  float boost_ = 100;
  float shrinkage_ = 0;
  bool only_sums_ = false;
  SequenceSummary summary_;
};

/// out = [the mean of a nested model's output over the sequence, in]. As in Kaldi, that model
/// learns by plain SGD at a fixed rate, and passes no derivative on.
class SentenceAveraging final : public Container {
 public:
  static constexpr std::string_view kType = "<SentenceAveragingComponent>";

  explicit SentenceAveraging(Dims dims) : Container(kType, dims) {}

  void Initialize(PrototypeLine& line, InitialValues& values) override {
    std::string file;
    std::string prototype;
    float unused_factor = 0;  // as in Kaldi
    line.ReadOptions({}, {{"<NestedNnetFilename>", &file},
                          {"<NestedNnetProto>", &prototype},
                          {"<LearnRateFactor>", &unused_factor}});
    Require(file.empty() != prototype.empty(),
            "give either <NestedNnetFilename> or <NestedNnetProto>");
    Adopt(Load(file.empty() ? prototype : file, /*is_prototype=*/file.empty(), values));
  }
  void Read(ModelReader& reader) override { Adopt(ReadComponents(reader)); }
  void Write(ObjectWriter& writer) const override {
    WriteComponents(writer, nested()[0].components());
  }
  /// As in Kaldi, the nested model keeps its own.
  void SetLearnRateCoefs(float /*of_weights*/, float /*of_biases*/) override {}

  Context context() const override { return Context::kWholeSequence; }
  void MoveTo(Device& device, const Setting& setting) override {
    Setting own = setting;
    own.nested.derives_input = false;  // as in Kaldi, no derivative passes through the summary
    Container::MoveTo(device, own);
  }
  void Reserve(Device& device, const Capacity& capacity) override {
    Container::Reserve(device, capacity);
    summary_.Reserve(device, capacity.streams, summary_dim());
  }

  void Propagate(const Pass& pass) override {
    WriteMean(pass, models()[0].Propagate(pass, pass.in), pass.out.ColRange(0, summary_dim()));
    pass.device.Run(
        AddMat{.x = pass.in, .beta = 0, .y = pass.out.ColRange(summary_dim(), input_dim())});
  }
  void BeginBackward(const Pass& pass) override {
    if (!is_trainable()) return;
    WriteMean(pass, pass.out_diff.ColRange(0, summary_dim()), models()[0].OutputDiff());
    models()[0].Backward();
  }
  void Backpropagate(const Pass& pass) override {
    pass.device.Run(AddMat{
        .x = pass.out_diff.ColRange(summary_dim(), input_dim()), .beta = 0, .y = pass.in_diff});
  }

 private:
  int summary_dim() const { return output_dim() - input_dim(); }

  void Adopt(Components components) {
    const NestedModel& model = Nest(std::move(components));
    Require(model.input_dim() == input_dim() && model.output_dim() == summary_dim(),
            "its model leads from {} values to {}, not from {} to {}", model.input_dim(),
            model.output_dim(), input_dim(), summary_dim());
    for (Parameter* parameter : parameters()) {
      Learning& learning = parameter->learning();
      learning.fixed_rate = 0.008F;
      learning.has_momentum = learning.is_penalised = false;
    }
  }
  void WriteMean(const Pass& pass, ConstMatrixView from, const MixedView& to) {
    summary_.Run(pass.device, {.x = from, .sequences = pass.sequences, .divides = true}, to);
  }

  SequenceSummary summary_;
};

}  // namespace doppio
