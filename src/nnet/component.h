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
#include "optimizer/optimizer.h"
#include "nnet/model/option.h"
#include "optimizer/parameter.h"
#include "nnet/model/prototype-line.h"

namespace doppio {

class StateExchange;

struct Dims {
  int input;
  int output;
};

/// Which frames a component's output depends on.
enum class Context { kFrame, kNeighbours, kPast, kWholeSequence };

struct ForwardOptions {
  bool fuse = true;
  bool may_round = true;  // false keeps operands in fp32 even on a device in mixed precision
  bool learns = false;    // backward passes will come
  int seed = 0;
  int id = 0;  // tells the random choices of two passes with one seed apart
  /// The profile calls a layer by this prefix, its number and its type; or by the name of the layer
  /// that it is nested in.
  std::string layer_prefix;
  int first_number = 1;
  std::string outer_layer;
};

/// How a component will run.
struct Setting {
  bool rounds;            // its products take rounded operands
  ForwardOptions nested;  // for the models that it holds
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

  VectorView scratch;  // shared by all components, so it keeps nothing; not for Gradient()

  Sequences sequences;
  bool is_training;
  uint64_t random_key;  // differs between seeds and between components
  const int* step;      // on the device; differs between batches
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

  virtual Context context() const { return Context::kFrame; }
  /// Whether `in` and `out_diff` are factors of products, and so want rounded copies.
  virtual bool multiplies() const { return false; }
  /// If not, nothing in front of it can learn.
  virtual bool passes_derivative() const { return true; }
  /// Whether training uses Pass::step.
  virtual bool is_random() const { return false; }
  /// These two must come before any pass. Reserve() keeps a carried state unless streams are added.
  virtual void MoveTo(Device& device, const Setting& setting);
  virtual void Reserve(Device& /*device*/, const Capacity& /*capacity*/) {}

  /// What one batch leaves for the next, for a checkpoint.
  virtual void ExchangeCarried(Device& /*device*/, const StateExchange& /*state*/) {}

  /// How much of Pass::scratch it needs, after Reserve().
  virtual size_t ScratchSize(int /*rows*/) const { return 0; }

  /// Writes `out`.
  virtual void Propagate(const Pass& pass) = 0;
  /// Work that both of the next two need. It may use `out_diff` up.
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

using ComponentList = std::span<const std::unique_ptr<Component>>;

/// A component without values yet. `type` may be in any case.
std::unique_ptr<Component> MakeComponent(std::string_view type, Dims dims);

}  // namespace doppio
