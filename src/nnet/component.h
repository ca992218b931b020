// One layer of a model: its place in a file, and its maths as a list of ops.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cumatrix/device.h"
#include "cumatrix/mixed-view.h"
#include "cumatrix/ops/sequences.h"
#include "io/object-writer.h"
#include "nnet/model/initial-values.h"
#include "nnet/model/model-reader.h"
#include "nnet/model/option.h"
#include "nnet/model/prototype-line.h"
#include "optimizer/optimizer.h"
#include "optimizer/parameter.h"

namespace doppio {

class Reducer;
class StateExchange;

struct Dims {
  int input;
  int output;
};

/// Which other rows of its sequence a component reads, beside those at its time_offsets().
enum class Context { kFrame, kNeighbours, kPast, kWholeSequence };

struct PlanOptions {
  bool fuse = true;
  bool may_round = true;       // false keeps operands in fp32 even on a device in mixed precision
  bool learns = false;         // backward passes will come
  bool derives_input = false;  // and go down to the input
  int subsampling = 0;         // there is an output for one in so many frames; 0: the network's own
  int seed = 0;
  int id = 0;  // tells the random choices of two plans with one seed apart
  /// The profile calls a layer by this prefix, its number and its type; or by the name of the layer
  /// that it is nested in.
  std::string layer_prefix;
  int first_number = 1;
  std::string outer_layer;
};

/// How a component will run.
struct Setting {
  bool rounds;         // its products take rounded operands
  PlanOptions nested;  // for the models that it holds
};

/// The batches that a component must be ready for.
struct Capacity {
  int rows;
  int streams;
  bool rounds;  // its products take rounded operands
  bool learns;  // backward passes will come
  bool fuses;
};

/// One component's part in one batch. Every matrix has a row for each frame, and the component
/// must keep the rounded copy of what it writes up to date (see MixedView).
struct Pass {
  Device& device;
  MixedView in;
  MixedView out;
  MixedView in_diff;  // the loss's derivatives; empty in the forward pass
  MixedView out_diff;
  /// A tap is one input at one time offset; `in` is the first. They are views, so nothing is
  /// copied. Each has a derivative of its own, which is empty if nothing below learns. The plan
  /// adds them up.
  std::vector<MixedView> taps;
  std::vector<MixedView> tap_diffs;
  /// If all taps lie in one matrix: that, and the row at which each starts.
  MixedView all_taps;
  std::vector<int> tap_rows;

  VectorView scratch;  // shared by all components, so it keeps nothing; not for Gradient()

  Sequences sequences;  // of `out`
  bool is_training;
  uint64_t random_key;  // differs between seeds and between components
  const int* step;      // on the device; differs between batches
  Reducer* reducer;     // to the ranks that have the rest of the batch; or null
};

/// A subclass declares its options and parameters in its constructor, in the file's order. That
/// is all that reading, writing and describing most components needs.
class Component {
 public:
  virtual ~Component() = default;
  Component(const Component&) = delete;
  Component& operator=(const Component&) = delete;

  /// The token that starts it in a file, such as "<Sigmoid>".
  std::string_view type() const { return type_; }
  int input_dim() const { return dims_.input; }
  int output_dim() const { return dims_.output; }
  std::span<Parameter* const> parameters() const { return parameters_; }
  bool is_trainable() const;

  /// Takes what follows the dimensions in a prototype, or in a model.
  virtual void Initialize(PrototypeLine& line, InitialValues& values);
  virtual void Read(ModelReader& reader);
  virtual void Write(ObjectWriter& writer) const;
  /// What nnet-info prints after the dimensions.
  virtual std::string Describe() const;
  /// Sets <LearnRateCoef> and <BiasLearnRateCoef>, if it has them.
  virtual void SetLearnRateCoefs(float of_weights, float of_biases);

  /// Is told the widths of its inputs, and throws unless they suit it. Most take one.
  virtual void Connect(std::span<const int> input_dims);
  /// The steps of its input that it reads for step 0 of its output.
  virtual std::span<const int> time_offsets() const;
  /// It has an output for one in so many steps of its input.
  virtual int subsampling() const { return 1; }
  virtual Context context() const { return Context::kFrame; }

  /// Whether `in` and `out_diff` are factors of products, and so want rounded copies.
  virtual bool multiplies() const { return false; }
  /// Whether it can do without the floats of what it reads, and of what it writes. The plan keeps a
  /// signal in 16 bits alone where its writer and all its readers can.
  virtual bool reads_rounded() const { return false; }
  virtual bool writes_rounded() const { return false; }
  /// If not, nothing in front of it can learn.
  virtual bool passes_derivative() const { return true; }
  /// Whether training uses Pass::step.
  virtual bool is_random() const { return false; }
  /// MoveTo() and Reserve() must come before any pass. Reserve() keeps a carried state unless
  /// streams are added.
  virtual void MoveTo(Device& device, const Setting& setting);
  virtual void Reserve(Device& /*device*/, const Capacity& /*capacity*/) {}

  /// What one batch leaves for the next, for a checkpoint.
  virtual void ExchangeCarried(Device& /*device*/, const StateExchange& /*state*/) {}

  /// How much of Pass::scratch it needs, after Reserve().
  virtual size_t ScratchSize(int /*rows*/) const { return 0; }

  /// Writes `out`.
  virtual void Propagate(const Pass& pass) = 0;
  /// Work that both Backpropagate() and Gradient() need. It may overwrite `out_diff`.
  virtual void BeginBackward(const Pass& /*pass*/) {}
  /// Writes `in_diff`. The lowest trainable component is spared this.
  virtual void Backpropagate(const Pass& pass) = 0;
  /// Hands the optimiser each parameter's gradient, summed over the rows. This comes after
  /// Backpropagate(), which needs the old values, and runs beside the components below.
  virtual void Gradient(const Pass& /*pass*/, Optimizer& /*optimizer*/) {}

  /// The Backpropagate() of a component that passes no derivative.
  [[noreturn]] void FailToBackpropagate() const;

 protected:
  Component(std::string_view type, Dims dims) : type_(type), dims_(dims) {}

  void Declare(std::initializer_list<Option> options);
  /// For the components that Kaldi lacks. It comes first in a file, and any other is refused.
  void DeclareVersion() { Declare({{"<Version>", &version_}}); }
  void CheckVersion() const;
  void Declare(Parameter& parameter) { parameters_.push_back(&parameter); }
  std::span<const Option> options() const { return options_; }

  static std::string DescribeValues(const Parameter& parameter);
  static std::string DescribeList(std::string_view name, std::span<const int> values);
  void RequireEqualDims() const;
  void WriteOptions(ObjectWriter& writer) const { WriteOptions(writer, options_); }
  static void WriteOptions(ObjectWriter& writer, std::span<const Option> options);
  static void WriteParameters(ObjectWriter& writer, std::span<Parameter* const> parameters);

 private:
  std::string_view type_;
  Dims dims_;
  int version_ = 1;
  std::vector<Option> options_;
  std::vector<Parameter*> parameters_;
};

using Components = std::vector<std::unique_ptr<Component>>;
using ComponentList = std::span<const std::unique_ptr<Component>>;

std::vector<Parameter*> ParametersOf(ComponentList components);

/// A component without values yet. `type` may be in any case.
std::unique_ptr<Component> MakeComponent(std::string_view type, Dims dims);

}  // namespace doppio
