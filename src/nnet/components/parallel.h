#pragma once

#include "nnet/components/container.h"

namespace doppio {

/// Sends consecutive ranges of columns through models of their own, and joins their outputs.
class ParallelComponent final : public Container {
 public:
  static constexpr std::string_view kType = "<ParallelComponent>";

  explicit ParallelComponent(Dims dims) : Container(kType, dims) {}

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  void Write(ObjectWriter& writer) const override;

  /// Counted from 0.
  Components TakeNested(int index) &&;

  void Propagate(const Pass& pass) override;
  void BeginBackward(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;

 private:
  void CheckDims() const;
  /// Calls body(model, its first input column, its first output column) for each.
  template <typename Body>
  void ForEachModel(const Body& body);
};

}  // namespace doppio
