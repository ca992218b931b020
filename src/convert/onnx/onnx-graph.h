// Builds an ONNX file. Only onnx-graph.cc sees ONNX's and Protobuf's headers.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "matrix/matrix.h"

namespace doppio {

/// A function from one tensor of floats to another, in the operators of ONNX's set 13.
class OnnxGraph {
 public:
  /// The name of a tensor.
  using Value = std::string;
  using Values = std::vector<Value>;
  using Ints = std::vector<int64_t>;
  struct Attribute {
    std::string_view name;
    std::variant<int, Ints> value;
  };

  /// The input or the output. Equal names for the rows say that their numbers are equal.
  struct Port {
    std::string name;
    std::string rows;
    int cols;
    bool has_batch_axis = false;  // in front of those two
  };

  /// A loop over the rows of a matrix. Its states are single rows, and start at 0.
  struct Loop {
    Value rows;
    int cols;
    std::vector<int> state_cols;
    bool is_reverse = false;
    std::function<Values(const Value& row, const Values& states)> next_states;
  };

  explicit OnnxGraph(const Port& input);
  ~OnnxGraph();

  /// Starts the names of what is added from now on, so that a viewer shows the layers.
  void SetScope(std::string scope);

  /// Constants. A matrix keeps its two axes unless `shape` is given.
  Value Floats(const Matrix& values, Ints shape = {});
  Value Float(float value);
  Value Integers(const Ints& values);
  Value Integer(int64_t value);

  Value Op(std::string_view type, const Values& inputs,
           const std::vector<Attribute>& attributes = {});
  /// x.ColRange(first, count).
  Value Columns(const Value& x, int first, int count);
  /// The number of x's rows, as a scalar; and 0, 1, 2 ... for each of them.
  Value CountRows(const Value& x);
  Value NumberRows(const Value& x);
  /// The rows of x at the indices, in their shape. An index beyond either end stands for that end.
  Value GatherRows(const Value& x, const Value& indices);
  Value ToIntegers(const Value& x);
  Value ToFloats(const Value& x);
  /// The last of the states, as it is after each row.
  Value Run(const Loop& loop);
  /// For batch x rows x cols values: what `body` makes of each matrix, in the same form.
  Value ForEachInBatch(const Value& x, int cols, int result_cols,
                       const std::function<Value(const Value& matrix)>& body);

  void AddMetadata(const std::string& key, const std::string& value);

  /// The file's bytes, once ONNX's checker has passed them. Throws above Protobuf's 2 GiB.
  std::string Finish(const Value& result, const Port& output);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace doppio
