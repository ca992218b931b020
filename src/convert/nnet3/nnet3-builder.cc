#include "convert/nnet3/nnet3-builder.h"

#include <algorithm>

#include "base/error.h"

namespace doppio {
namespace {

/// With the dimension of `parts` side by side, and all their context.
Nnet3Value Joined(std::string descriptor, std::span<const Nnet3Value> parts) {
  Nnet3Value joined{std::move(descriptor), 0, parts[0].left, parts[0].right};
  for (const Nnet3Value& part : parts) {
    joined.dim += part.dim;
    joined.left = std::max(joined.left, part.left);
    joined.right = std::max(joined.right, part.right);
  }
  return joined;
}

struct FieldWriter {
  ObjectWriter& writer;

  void operator()(bool value) const { writer.WriteBool(value); }
  void operator()(int value) const { writer.WriteInt(value); }
  void operator()(float value) const { writer.WriteFloat(value); }
  void operator()(const std::vector<int>& values) const { writer.WriteIntVector(values); }
  void operator()(const Vector& values) const { writer.WriteVector(values); }
  void operator()(const Matrix& values) const { writer.WriteMatrix(values); }
};

}  // namespace

Nnet3Value Nnet3Value::Offset(int frames) const {
  if (frames == 0) return *this;
  return {fmt::format("Offset({}, {})", descriptor, frames), dim, left - frames, right + frames,
          node()};
}

Nnet3Value Nnet3Value::Scaled(float scale) const {
  if (scale == 1) return *this;
  return {fmt::format("Scale({}, {})", scale, descriptor), dim, left, right, node()};
}

std::string Nnet3Builder::ReserveName() {
  std::string name = scope_;
  for (int number = 2; !names_.insert(name).second; ++number)
    name = fmt::format("{}.{}", scope_, number);
  return name;
}

Nnet3Value Nnet3Builder::Input(std::string_view name, int dim) {
  names_.emplace(name);
  lines_ += fmt::format("input-node name={} dim={}\n", name, dim);
  return {std::string(name), dim};
}

void Nnet3Builder::Output(std::string_view name, const Value& x) {
  Require(names_.emplace(name).second,
          "nnet3 can't have an output and a node that are both called {}", name);
  lines_ += fmt::format("output-node name={} input={} objective=linear\n", name, x.descriptor);
  left_ = std::max(left_, x.left);
  right_ = std::max(right_, x.right);
}

Nnet3Value Nnet3Builder::Node(std::string_view type, std::vector<Field> fields, const Value& x,
                              int dim, const std::string& reserved) {
  const std::string name = reserved.empty() ? ReserveName() : reserved;
  lines_ += fmt::format("component-node name={0} component={0} input={1}\n", name, x.descriptor);
  components_.push_back({name, fmt::format("{}Component", type), std::move(fields)});
  return {name, dim, x.left, x.right};
}

Nnet3Value Nnet3Builder::Copy(const Value& x, const std::string& reserved) {
  return Node("NoOp", {{"<Dim>", x.dim}, {"<BackpropScale>", 1.0F}}, x, x.dim, reserved);
}

// Append() and Sum() make a node, since Kaldi can't nest descriptors in every order.
Nnet3Value Nnet3Builder::Append(const Values& parts) {
  if (parts.size() == 1) return parts[0];
  std::string list;
  for (const Value& part : parts) list.append(list.empty() ? "" : ", ").append(part.descriptor);
  return Copy(Joined(fmt::format("Append({})", list), parts));
}

Nnet3Value Nnet3Builder::Sum(const Values& terms) {
  Value sum = Joined(terms[0].descriptor, terms);
  std::set<std::string> nodes = {terms[0].node()};
  for (const Value& term : std::span(terms).subspan(1)) {
    // Within one descriptor, Kaldi gives a node only one scale.
    const bool is_new = nodes.insert(term.node()).second;
    sum.descriptor =
        fmt::format("Sum({}, {})", sum.descriptor, (is_new ? term : Copy(term)).descriptor);
  }
  sum.dim = terms[0].dim;
  return Copy(sum);
}

Nnet3Value Nnet3Builder::Columns(const Value& x, int first, int count) {
  if (count == x.dim) return x;
  const Value node = names_.contains(x.descriptor) ? x : Copy(x);
  const std::string name = ReserveName();
  lines_ += fmt::format("dim-range-node name={} input-node={} dim-offset={} dim={}\n", name,
                        node.descriptor, first, count);
  return {name, count, x.left, x.right};
}

Nnet3Value Nnet3Builder::Nonlinear(std::string_view type, const Value& x) {
  return Node(
      type,
      {{"<Dim>", x.dim}, {"<ValueAvg>", Vector()}, {"<DerivAvg>", Vector()}, {"<Count>", 0.0F}}, x,
      x.dim);
}

Nnet3Value Nnet3Builder::Product(const Value& a, const Value& b) {
  return Node("ElementwiseProduct", {{"<InputDim>", 2 * a.dim}, {"<OutputDim>", a.dim}},
              Append({a, b}), a.dim);
}

Nnet3Value Nnet3Builder::Affine(const Value& x, Matrix weights, Vector bias) {
  const int dim = weights.rows();
  return Node("FixedAffine",
              {{"<LinearParams>", std::move(weights)}, {"<BiasParams>", std::move(bias)}}, x, dim);
}

Nnet3Value Nnet3Builder::Scale(const Value& x, Vector scales) {
  return Node("FixedScale", {{"<Scales>", std::move(scales)}}, x, x.dim);
}

Nnet3Value Nnet3Builder::Shift(const Value& x, Vector shifts) {
  return Node("FixedBias", {{"<Bias>", std::move(shifts)}}, x, x.dim);
}

void Nnet3Builder::Write(ObjectWriter& writer) const {
  writer.WriteToken("<Nnet3>");
  // The nodes are lines of text even in a binary file, and end with an empty one.
  writer.WriteBare<char>(fmt::format("\n{}\n", lines_));
  writer.WriteToken("<NumComponents>");
  writer.WriteInt(static_cast<int>(components_.size()));
  writer.EndLine();
  for (const auto& [name, type, fields] : components_) {
    writer.WriteToken("<ComponentName>");
    writer.WriteToken(name);
    writer.WriteToken(fmt::format("<{}>", type));
    for (const auto& [token, value] : fields) {
      if (!token.empty()) writer.WriteToken(token);
      std::visit(FieldWriter{writer}, value);
    }
    writer.WriteToken(fmt::format("</{}>", type));
    writer.EndLine();
  }
  writer.WriteToken("</Nnet3>");
}

}  // namespace doppio
