#include "convert/onnx/onnx-graph.h"

#include <onnx/checker.h>
#include <onnx/onnx_pb.h>

#include <bit>
#include <limits>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/version.h"

namespace doppio {
namespace {

// Both are those of ONNX 1.8, so that old run times read the file too.
constexpr int kFormatVersion = 7;
constexpr int kOperatorSet = 13;

/// Declares a matrix of floats: of one row, unless `rows` names their number.
void Declare(onnx::ValueInfoProto& info, const OnnxGraph::Port& port) {
  info.set_name(port.name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(onnx::TensorProto::FLOAT);
  if (port.has_batch_axis) tensor.mutable_shape()->add_dim()->set_dim_param("batch");
  auto& rows = *tensor.mutable_shape()->add_dim();
  port.rows.empty() ? rows.set_dim_value(1) : rows.set_dim_param(port.rows);
  tensor.mutable_shape()->add_dim()->set_dim_value(port.cols);
}

onnx::AttributeProto& AddAttribute(onnx::NodeProto& node, std::string_view name,
                                   onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(std::string(name));
  attribute.set_type(type);
  return attribute;
}

}  // namespace

struct OnnxGraph::State {
  onnx::ModelProto model;
  onnx::GraphProto* graph = model.mutable_graph();  // or a loop's body, while that is built
  std::string scope;
  int names = 0;

  Value NewName(std::string_view kind) { return fmt::format("{}/{}_{}", scope, kind, ++names); }

  /// Constants stand in the outermost graph, where a loop's body sees them too.
  template <typename T>
  Value AddConstant(std::span<const T> values, const Ints& shape) {
    static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");
    onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(NewName("constant"));
    tensor.set_data_type(std::is_same_v<T, float> ? onnx::TensorProto::FLOAT
                                                  : onnx::TensorProto::INT64);
    for (const int64_t size : shape) tensor.add_dims(size);
    tensor.set_raw_data(values.data(), values.size_bytes());
    return tensor.name();
  }

  onnx::NodeProto& LastNode() const { return *graph->mutable_node()->rbegin(); }
};

OnnxGraph::OnnxGraph(const Port& input) : state_(std::make_unique<State>()) {
  onnx::ModelProto& model = state_->model;
  model.set_ir_version(kFormatVersion);
  model.add_opset_import()->set_version(kOperatorSet);
  model.set_producer_name("doppio");
  model.set_producer_version(std::string(kVersion));
  state_->graph->set_name("nnet");
  Declare(*state_->graph->add_input(), input);
}

OnnxGraph::~OnnxGraph() = default;

void OnnxGraph::SetScope(std::string scope) { state_->scope = std::move(scope); }

OnnxGraph::Value OnnxGraph::Floats(const Matrix& values, Ints shape) {
  if (shape.empty()) shape = {values.rows(), values.cols()};
  return state_->AddConstant(values.values(), shape);
}

OnnxGraph::Value OnnxGraph::Float(float value) {
  return state_->AddConstant<float>({&value, 1}, {});
}

OnnxGraph::Value OnnxGraph::Integers(const Ints& values) {
  return state_->AddConstant<int64_t>(values, {std::ssize(values)});
}

OnnxGraph::Value OnnxGraph::Integer(int64_t value) {
  return state_->AddConstant<int64_t>({&value, 1}, {});
}

OnnxGraph::Value OnnxGraph::Op(std::string_view type, const Values& inputs,
                               const std::vector<Attribute>& attributes) {
  onnx::NodeProto& node = *state_->graph->add_node();
  node.set_op_type(std::string(type));
  node.set_name(state_->NewName(type));
  for (const Value& input : inputs) node.add_input(input);
  node.add_output(node.name());
  for (const auto& [name, value] : attributes) {
    if (const int* number = std::get_if<int>(&value)) {
      AddAttribute(node, name, onnx::AttributeProto::INT).set_i(*number);
    } else {
      onnx::AttributeProto& list = AddAttribute(node, name, onnx::AttributeProto::INTS);
      for (const int64_t item : std::get<Ints>(value)) list.add_ints(item);
    }
  }
  return node.name();
}

OnnxGraph::Value OnnxGraph::Columns(const Value& x, int first, int count) {
  return Op("Slice", {x, Integers({first}), Integers({first + count}), /*axes=*/Integers({1})});
}

OnnxGraph::Value OnnxGraph::CountRows(const Value& x) {
  return Op("Gather", {Op("Shape", {x}), Integer(0)});
}

OnnxGraph::Value OnnxGraph::NumberRows(const Value& x) {
  return Op("Range", {Integer(0), CountRows(x), Integer(1)});
}

OnnxGraph::Value OnnxGraph::GatherRows(const Value& x, const Value& indices) {
  const Value last = Op("Sub", {CountRows(x), Integer(1)});
  return Op("Gather", {x, Op("Clip", {indices, Integer(0), last})});
}

OnnxGraph::Value OnnxGraph::ToFloats(const Value& x) {
  return Op("Cast", {x}, {{"to", onnx::TensorProto::FLOAT}});
}

OnnxGraph::Value OnnxGraph::ToIntegers(const Value& x) {
  return Op("Cast", {x}, {{"to", onnx::TensorProto::INT64}});
}

OnnxGraph::Value OnnxGraph::Run(const Loop& loop) {
  // Scan's body takes the states and then a row, and gives the states and then what is kept.
  onnx::GraphProto body;
  body.set_name(state_->NewName("step"));
  Values operands;
  Values states;
  for (const int cols : loop.state_cols) {
    operands.push_back(Floats(Matrix(1, cols)));
    Declare(*body.add_input(),
            {.name = states.emplace_back(state_->NewName("state")), .cols = cols});
  }
  operands.push_back(Op("Unsqueeze", {loop.rows, Integers({1})}));  // steps x 1 x cols
  const Value row = state_->NewName("row");
  Declare(*body.add_input(), {.name = row, .cols = loop.cols});

  onnx::GraphProto* const outer = std::exchange(state_->graph, &body);
  const Values next = loop.next_states(row, states);
  for (size_t s = 0; s < next.size(); ++s) {
    Declare(*body.add_output(), {.name = next[s], .cols = loop.state_cols[s]});
  }
  Declare(*body.add_output(),
          {.name = Op("Identity", {next.back()}), .cols = loop.state_cols.back()});
  state_->graph = outer;

  const Ints direction{loop.is_reverse ? 1 : 0};
  Op("Scan", operands,
     {{"num_scan_inputs", 1},
      {"scan_input_directions", direction},
      {"scan_output_directions", direction}});
  onnx::NodeProto& scan = state_->LastNode();
  *AddAttribute(scan, "body", onnx::AttributeProto::GRAPH).mutable_g() = std::move(body);
  // Its outputs are the final states, which nothing reads, and then the kept rows.
  for (size_t s = 0; s < states.size(); ++s) scan.add_output(state_->NewName("Scan"));
  return Op("Flatten", {*scan.output().rbegin()});
}

OnnxGraph::Value OnnxGraph::ForEachInBatch(const Value& x, int cols, int result_cols,
                                           const std::function<Value(const Value&)>& body) {
  onnx::GraphProto graph;
  graph.set_name(state_->NewName("sequence"));
  const Value matrix = state_->NewName("matrix");
  const std::string rows = fmt::format("rows_{}", state_->names);
  Declare(*graph.add_input(), {matrix, rows, cols});
  onnx::GraphProto* const outer = std::exchange(state_->graph, &graph);
  const Value result = Op("Identity", {body(matrix)});
  Declare(*graph.add_output(), {result, rows, result_cols});
  state_->graph = outer;

  Value all = Op("Scan", {x}, {{"num_scan_inputs", 1}});
  *AddAttribute(state_->LastNode(), "body", onnx::AttributeProto::GRAPH).mutable_g() =
      std::move(graph);
  return all;
}

void OnnxGraph::AddMetadata(const std::string& key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *state_->model.add_metadata_props();
  entry.set_key(key);
  entry.set_value(value);
}

std::string OnnxGraph::Finish(const Value& result, const Port& output) {
  Op("Identity", {result});
  state_->LastNode().set_output(0, output.name);
  Declare(*state_->graph->add_output(), output);
  const size_t bytes = state_->model.ByteSizeLong();
  Require(bytes < std::numeric_limits<int32_t>::max(),
          "the model takes {} MiB, but an ONNX file holds less than 2048", bytes >> 20);
  onnx::checker::check_model(state_->model);
  return state_->model.SerializeAsString();
}

}  // namespace doppio
