// Public header. A model in Kaldi's nnet1 format, or in its extension to graphs.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace doppio {

class Component;
class Network;
class Parameter;

/// Components, as a chain or as a graph with named inputs and outputs. One that nnet-train wrote
/// also records its feature transform and its subsampling, which Inference applies.
class Nnet {
 public:
  Nnet();
  Nnet(Nnet&&) noexcept;
  Nnet& operator=(Nnet&&) noexcept;
  ~Nnet();

  /// Text or binary. Errors name the file and the component.
  static Nnet Read(std::string_view rxfilename);

  /// A new model from the text of a prototype, with a line for each component.
  static Nnet FromPrototype(std::string_view prototype, int seed);

  /// Refuses a model that holds NaN or infinity, and then leaves an old file as it was.
  void Write(std::string_view wxfilename, bool binary) const;

  /// What nnet-info prints.
  std::string Describe() const;

  bool empty() const { return size() == 0; }
  int size() const;
  /// Of all inputs side by side, and of the first output. Both are 0 for an empty model.
  int input_dim() const;
  int output_dim() const;

  /// Keeps these outputs, in this order, and what they need.
  void KeepOutputs(std::span<const std::string> names);
  /// What stands in front of `other` takes the place of its recorded transform. Throws if its
  /// subsampling would have to happen within the result.
  void Append(Nnet other);
  /// The rest takes what those components give, so the record goes with them.
  void RemoveFirst(int count);
  /// This and the next work back from the first output.
  void RemoveLast(int count);
  /// Returns whether the model ended in a softmax.
  bool RemoveFinalSoftmax();
  void SetDropoutRate(float rate);
  /// Components count from 0. 0 freezes, but a <MaxNorm> is still enforced.
  void SetLearnRateCoefs(int index, float of_weights, float of_biases);

  // Internal from here on.

  explicit Nnet(Network network, int subsampling = 1);
  const Network& network() const { return *network_; }
  std::span<const std::unique_ptr<Component>> components() const;
  /// What makes the first output. The model must not be empty.
  const Component& last_component() const;
  std::vector<Parameter*> Parameters() const;
  /// As recorded, and empty without a record.
  Nnet TakeTransform();
  /// As recorded, or else the network's own.
  int subsampling() const;

 private:
  std::unique_ptr<Network> network_;
  std::vector<std::unique_ptr<Component>> transform_;
  int subsampling_ = 1;
};

}  // namespace doppio
