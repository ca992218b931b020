// Puts a model of Kaldi's nnet3 together, node by node, and writes it.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "io/object-writer.h"
#include "matrix/matrix.h"

namespace doppio {

/// What a node can read: one of nnet3's descriptors.
struct Nnet3Value {
  std::string descriptor;
  int dim = 0;
  int left = 0;  // frames of the input that it needs on each side
  int right = 0;
  std::string source;  // the node that it offsets or scales, if it does

  const std::string& node() const { return source.empty() ? descriptor : source; }
  /// So many frames later.
  Nnet3Value Offset(int frames) const;
  Nnet3Value Scaled(float scale) const;
};

class Nnet3Builder {
 public:
  using Value = Nnet3Value;
  using Values = std::vector<Value>;
  /// A token of a component, and what follows it. A second value has an empty token.
  using Field =
      std::pair<std::string_view, std::variant<bool, int, float, std::vector<int>, Vector, Matrix>>;

  /// Later nodes get this name, or that with a number.
  void SetScope(std::string name) { scope_ = std::move(name); }

  Value Input(std::string_view name, int dim);
  void Output(std::string_view name, const Value& x);
  /// A node with a component of its own. `type` is as in "Tanh", and the fields are in the order of
  /// Kaldi's file. With a `reserved` name, earlier nodes may have read it.
  Value Node(std::string_view type, std::vector<Field> fields, const Value& x, int dim,
             const std::string& reserved = "");
  std::string ReserveName();

  Value Append(const Values& parts);
  Value Sum(const Values& terms);
  Value Copy(const Value& x, const std::string& reserved = "");
  Value Columns(const Value& x, int first, int count);
  /// Of Kaldi's nonlinear components, such as "RectifiedLinear".
  Value Nonlinear(std::string_view type, const Value& x);
  Value Product(const Value& a, const Value& b);
  /// Affine(), Scale() and Shift() are fixed: they learn nothing.
  Value Affine(const Value& x, Matrix weights, Vector bias);
  Value Scale(const Value& x, Vector scales);
  Value Shift(const Value& x, Vector shifts);

  /// From `<Nnet3>` to `</Nnet3>`, which is a .raw file.
  void Write(ObjectWriter& writer) const;
  /// Of all outputs.
  int left_context() const { return left_; }
  int right_context() const { return right_; }

 private:
  struct Component {
    std::string name;
    std::string type;
    std::vector<Field> fields;
  };

  std::string scope_;
  std::set<std::string, std::less<>> names_;
  std::string lines_;
  std::vector<Component> components_;
  int left_ = 0;
  int right_ = 0;
};

}  // namespace doppio
