#pragma once

#include <utility>

#include "base/log.h"
#include "cumatrix/ops/rows.h"
#include "nnet/component.h"

namespace doppio {

/// Picks and repeats columns. As in Kaldi, it passes derivatives of 0 on.
class CopyComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<Copy>";

  explicit CopyComponent(Dims dims) : Component(kType, dims) {}

  void Initialize(PrototypeLine& line, InitialValues& /*values*/) override {
    SetNumbers(line.ReadIntVector(output_dim()));
    line.ReadOptions({});
  }
  void Read(ModelReader& reader) override { SetNumbers(reader.objects().ReadIntVector()); }
  void Write(ObjectWriter& writer) const override { writer.WriteIntVector(numbers_); }
  std::string Describe() const override { return DescribeList("columns", numbers_); }

  bool is_identity() const {
    int next = 0;
    return input_dim() == output_dim() &&
           std::ranges::all_of(numbers_, [&](int number) { return number == ++next; });
  }

  /// The input's column for each of the output's, counted from 0.
  std::vector<int> Columns() const {
    std::vector<int> columns = numbers_;
    for (int& column : columns) --column;
    return columns;
  }

  void MoveTo(Device& device, const Setting& /*setting*/) override {
    columns_ = CuArray<int>(device, Columns());
  }

  void Propagate(const Pass& pass) override {
    pass.device.Run(CopyCols{.x = pass.in, .columns = columns_, .y = pass.out});
  }

  void Backpropagate(const Pass& pass) override {
    if (!std::exchange(has_warned_, true)) Warn("Nothing learns through a {}", kType);
    pass.device.Run(Set{.value = 0, .y = pass.in_diff});
  }

 private:
  void SetNumbers(std::vector<int> numbers) {
    Require(std::ssize(numbers) == output_dim(), "{} columns don't make the output's {}",
            numbers.size(), output_dim());
    for (const int number : numbers) {
      Require(number >= 1 && number <= input_dim(), "there is no column {} among 1 to {}", number,
              input_dim());
    }
    numbers_ = std::move(numbers);
  }

  std::vector<int> numbers_;  // from 1, as in the file
  CuArray<int> columns_;      // from 0
  bool has_warned_ = false;
};

}  // namespace doppio
