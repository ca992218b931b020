#pragma once

#include "cumatrix/ops/table-rows.h"
#include "nnet/component.h"

namespace doppio {

/// out = the row of a table whose id is in the one column of `in`. Kaldi has no such component.
/// Under SGD a batch changes only the rows that it uses, so the table has neither momentum nor
/// penalties.
class Embedding final : public Component {
 public:
  static constexpr std::string_view kType = "<Embedding>";

  explicit Embedding(Dims dims);

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  std::string Describe() const override;

  /// Ids are from 0 to one less than this.
  int vocabulary_size() const { return vocabulary_size_; }

  void Reserve(Device& device, const Capacity& capacity) override;
  void Propagate(const Pass& pass) override;
  /// Throws: ids have no derivative.
  void Backpropagate(const Pass& pass) override;
  void Gradient(const Pass& pass, Optimizer& optimizer) override;

 private:
  /// Once the options are known.
  void ShapeTable();

  int vocabulary_size_ = 0;
  Parameter table_;  // vocabulary_size x output_dim

  CuArray<int> leaders_;  // see RowSums
  BasicCuMatrix<int64_t> sums_;
};

}  // namespace doppio
