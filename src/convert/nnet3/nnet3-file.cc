#include "convert/nnet3/nnet3-file.h"

#include <algorithm>
#include <array>
#include <variant>

#include "base/error.h"
#include "base/text.h"
#include "hmm/transition-model.h"
#include "io/object-reader.h"
#include "io/whole-input.h"

namespace doppio {
namespace {

using Kind = Nnet3Component::Kind;

constexpr std::array<std::pair<std::string_view, Kind>, 13> kTypes = {{
    {"<TdnnComponent>", Kind::kAffine},
    {"<NaturalGradientAffineComponent>", Kind::kAffine},
    {"<AffineComponent>", Kind::kAffine},
    {"<LinearComponent>", Kind::kAffine},
    {"<FixedAffineComponent>", Kind::kFixedAffine},
    {"<FixedBiasComponent>", Kind::kFixedBias},
    {"<FixedScaleComponent>", Kind::kFixedScale},
    {"<BatchNormComponent>", Kind::kBatchNorm},
    {"<RectifiedLinearComponent>", Kind::kRelu},
    {"<LogSoftmaxComponent>", Kind::kLogSoftmax},
    {"<NoOpComponent>", Kind::kIdentity},
    {"<GeneralDropoutComponent>", Kind::kMask},
    {"<SpecAugmentTimeMaskComponent>", Kind::kMask},
}};

/// A descriptor has spaces, so a value lasts until the word that holds the next `=`.
Nnet3Node ParseNode(std::string_view line) {
  const std::vector<std::string_view> words = Split(line);
  Nnet3Node node{std::string(words.front())};
  std::string* value = nullptr;
  for (const std::string_view word : std::span(words).subspan(1)) {
    const size_t equals = word.find('=');
    if (equals != std::string_view::npos) value = &node.fields[std::string(word.substr(0, equals))];
    Require(value != nullptr, "expected name=value but found {}", Quoted(word));
    *value += equals != std::string_view::npos ? word.substr(equals + 1) : word;
  }
  return node;
}

/// They are lines of text even in a binary file, and end with an empty one.
std::vector<Nnet3Node> ReadNodes(Input& input) {
  std::vector<Nnet3Node> nodes;
  for (std::string line; input.ReadLine(line);) {
    if (!Trim(line).empty()) {
      nodes.push_back(
          InContext(fmt::format("node {}", nodes.size() + 1), [&] { return ParseNode(line); }));
    } else if (!nodes.empty()) {
      break;
    }
  }
  return nodes;
}

/// Passes over numbers and flags. A token may have none, one or two.
void SkipScalars(ObjectReader& reader) {
  for (int next = reader.Peek(); next != '<'; next = reader.Peek()) {
    next == 'T' || next == 'F' ? static_cast<void>(reader.ReadBool())
                               : static_cast<void>(reader.ReadFloat());
  }
}

void ReadField(ObjectReader& reader, std::string_view token, Nnet3Component& component) {
  const std::map<std::string_view, std::variant<int*, float*, Vector*, Matrix*>> fields = {
      {"<Dim>", &component.dim},
      {"<BlockDim>", &component.block_dim},
      {"<LinearParams>", &component.weights},
      {"<Params>", &component.weights},
      {"<BiasParams>", &component.bias},
      {"<Bias>", &component.bias},
      {"<Scales>", &component.scales},
      {"<LearningRateFactor>", &component.learning_rate_factor},
      {"<OrthonormalConstraint>", &component.orthonormal_constraint},
      {"<StatsMean>", &component.mean},
      {"<StatsVar>", &component.variance},
      {"<Count>", &component.count},
      {"<Epsilon>", &component.epsilon},
      {"<TargetRms>", &component.target_rms}};
  struct {
    ObjectReader& reader;
    void operator()(int* value) const { *value = reader.ReadInt(); }
    void operator()(float* value) const { *value = reader.ReadFloat(); }
    void operator()(Vector* value) const { *value = reader.ReadVector(); }
    void operator()(Matrix* value) const { *value = reader.ReadMatrix(); }
  } const read{reader};

  if (const auto field = fields.find(token); field != fields.end()) {
    std::visit(read, field->second);
  } else if (token == "<TimeOffsets>") {
    component.time_offsets = reader.ReadIntVector();
  } else if (token == "<TestMode>" && component.kind == Kind::kBatchNorm) {
    component.is_in_test_mode = reader.ReadBool();
  } else if (token == "<ValueAvg>" || token == "<DerivAvg>" || token == "<OderivRms>") {
    reader.ReadVector();  // Kaldi's diagnostics
  } else {
    SkipScalars(reader);  // settings of Kaldi's training
  }
}

Nnet3Component ReadComponent(ObjectReader& reader) {
  const std::string type = reader.ReadToken();
  const auto known = std::ranges::find(kTypes, type, &std::pair<std::string_view, Kind>::first);
  Require(known != kTypes.end(), "doppio has no {}; it imports TDNN and TDNN-F models",
          Quoted(type));
  Nnet3Component component{known->second};
  const std::string end = "</" + type.substr(1);
  for (std::string token; (token = reader.ReadToken()) != end;)
    InContext(Quoted(token), [&] { ReadField(reader, token, component); });
  return component;
}

Nnet3File ReadModel(ObjectReader& reader) {
  Nnet3File file;
  constexpr std::string_view kTransitions = "<TransitionModel>";
  const bool has_hmms = reader.Peek() == '<' &&
                        reader.input().Lookahead(kTransitions.size()).starts_with(kTransitions);
  if (has_hmms) file.is_chain = TransitionModel::Read(reader).is_chain();
  const std::string first = reader.ReadToken();
  Require(first == "<Nnet3>", "expected <Nnet3> but found {}{}", Quoted(first),
          first == "<Nnet>" ? ". The programs read an nnet1 model as it is" : "");
  file.nodes = ReadNodes(reader.input());
  reader.ExpectToken("<NumComponents>");
  for (int left = reader.ReadCount("components"); left > 0; --left) {
    reader.ExpectToken("<ComponentName>");
    const std::string name = reader.ReadToken();
    file.components.insert_or_assign(
        name, InContext("component " + Quoted(name), [&] { return ReadComponent(reader); }));
  }
  reader.ExpectToken("</Nnet3>");
  if (!has_hmms) return file;
  for (const std::string_view context : {"<LeftContext>", "<RightContext>"}) {
    reader.ExpectToken(context);
    reader.ReadInt();
  }
  reader.ExpectToken("<Priors>");
  file.priors = reader.ReadVector();
  return file;
}

}  // namespace

const std::string& Nnet3Node::Field(std::string_view name) const {
  const auto found = fields.find(name);
  Require(found != fields.end(), "a {} lacks {}=", Quoted(kind), name);
  return found->second;
}

Nnet3File ReadNnet3File(std::string_view rxfilename) {
  return ParseFile(rxfilename, [](Input& input) {
    ObjectReader reader(input);
    return ReadModel(reader);
  });
}

}  // namespace doppio
