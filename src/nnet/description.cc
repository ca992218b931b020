#include "nnet/description.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "io/input.h"

namespace doppio {
namespace {

constexpr std::string_view kPrefix = "net:";
constexpr int kMostRepeats = 1000;

int ParseSize(std::string_view text) {
  const int size = ParseNumber<int>(text);
  Require(size > 0, "expected a positive size but found {}", size);
  return size;
}

/// Writes a prototype layer by layer, with initial values that suit each kind.
class PrototypeBuilder {
 public:
  explicit PrototypeBuilder(int input_dim) : dim_(input_dim) {}

  void Add(std::string_view kind, std::string_view argument) {
    if (kind == "splice") return AddSplice(ParseNumber<int>(argument));
    if (kind == "delay") {
      return AddLine("Splice", dim_,
                     fmt::format("<ReadVector> [ {} ]", ParseNumber<int>(argument)));
    }
    if (kind == "lstm" || kind == "blstm") return AddLstm(kind == "lstm" ? 1 : 2, argument);
    if (kind == "embed") return AddEmbedding(argument);
    if (kind == "layernorm") {
      Require(argument.empty(), "a layernorm takes no size");
      return AddActivation("LayerNorm");
    }
    if (kind == "dropout") {
      return AddLine("Dropout", dim_,
                     fmt::format("<DropoutRate> {}", ParseNumber<float>(argument)));
    }
    const auto size = [&] { return ParseSize(argument); };
    // Sigmoid and softmax layers start as in Kaldi's recipes, whose learning rates then carry
    // over. Their scale suits inputs between 0 and 1, and is cut for normalised features.
    constexpr double kSigmoidGain = 3.5;
    if (kind == "sigmoid") {
      const double gain = has_weights_ ? kSigmoidGain : kSigmoidGain / std::sqrt(12);
      AddAffine(size(), gain * Glorot(size()), "<BiasMean> -2 <BiasRange> 4");
      AddActivation("Sigmoid");
    } else if (kind == "softmax") {
      AddAffine(size(), (follows_sigmoid_ ? kSigmoidGain : 1) * Glorot(size()),
                "<BiasMean> 0 <BiasRange> 0 <BiasLearnRateCoef> 0.1");
      AddActivation("Softmax");
    } else if (kind == "tanh") {
      AddAffine(size(), Glorot(size()));
      AddActivation("Tanh");
    } else if (kind == "relu") {
      AddAffine(size(), std::sqrt(2.0 / dim_));
      AddActivation("ParametricRelu");
    } else if (kind == "linear") {
      AddAffine(size(), Glorot(size()));
    } else {
      const std::vector<std::string> kinds = {"sigmoid", "tanh",    "relu",   "linear",
                                              "softmax", "dropout", "splice", "delay",
                                              "lstm",    "blstm",   "embed",  "layernorm"};
      Fail("unknown layer {}{}", Quoted(kind), Suggestion(kind, kinds));
    }
  }

  std::string Finish() const { return "<NnetProto>\n" + lines_ + "</NnetProto>\n"; }

 private:
  double Glorot(int size) const { return std::sqrt(2 / (static_cast<double>(dim_) + size)); }

  void AddLine(std::string_view type, int output_dim, std::string_view options = "") {
    lines_ += fmt::format("<{}> <InputDim> {} <OutputDim> {}{}{}\n", type, dim_, output_dim,
                          options.empty() ? "" : " ", options);
    dim_ = output_dim;
  }

  void AddAffine(int size, double stddev, std::string_view bias = "<BiasMean> 0 <BiasRange> 0") {
    AddLine("AffineTransform", size, fmt::format("<ParamStddev> {:.6g} {}", stddev, bias));
    has_weights_ = true;
    follows_sigmoid_ = false;
  }

  void AddActivation(std::string_view type) {
    AddLine(type, dim_);
    follows_sigmoid_ = type == "Sigmoid";
  }

  /// `sizes` is "cells" or "cells/projection", for each direction.
  void AddLstm(int directions, std::string_view sizes) {
    const size_t slash = sizes.find('/');
    const bool is_projected = slash != std::string_view::npos;
    const int cells = ParseSize(sizes.substr(0, slash));
    const int output = is_projected ? ParseSize(sizes.substr(slash + 1)) : cells;
    Require(output <= std::numeric_limits<int>::max() / directions, "the layer is too wide");
    AddLine(
        fmt::format("{}{}", directions == 1 ? "Lstm" : "Blstm", is_projected ? "Projected" : ""),
        directions * output,
        fmt::format("{}<ParamRange> {:.6g} <ForgetBias> 1",
                    is_projected ? fmt::format("<CellDim> {} ", cells) : "",
                    std::min(0.1, std::sqrt(3.0 / cells))));
    has_weights_ = true;
    follows_sigmoid_ = false;
  }

  /// `sizes` is "vocabulary/dimension".
  void AddEmbedding(std::string_view sizes) {
    Require(lines_.empty() && dim_ == 1, "an embedding comes first, after an input size of 1");
    const size_t slash = sizes.find('/');
    Require(slash != std::string_view::npos, "expected two sizes, as in embed:10000/50");
    AddLine("Embedding", ParseSize(sizes.substr(slash + 1)),
            fmt::format("<VocabularySize> {}", ParseSize(sizes.substr(0, slash))));
  }

  void AddSplice(int context) {
    const int64_t size = dim_ * (2 * int64_t{context} + 1);
    Require(context >= 0 && size <= std::numeric_limits<int>::max(),
            "can't splice {} frames on each side", context);
    AddLine("Splice", static_cast<int>(size),
            fmt::format("<BuildVector> {}:{} </BuildVector>", -context, context));
  }

  int dim_;
  bool has_weights_ = false;
  bool follows_sigmoid_ = false;
  std::string lines_;
};

/// Adds `[count*]kind:argument`.
void AddItem(PrototypeBuilder& builder, std::string_view item) {
  int count = 1;
  if (const size_t star = item.find('*'); star != std::string_view::npos) {
    count = ParseSize(Trim(item.substr(0, star)));
    Require(count <= kMostRepeats, "at most {} layers can be repeated", kMostRepeats);
    item = Trim(item.substr(star + 1));
  }
  const size_t colon = item.find(':');
  const bool has_argument = colon != std::string_view::npos;
  Require(has_argument || item == "layernorm", "expected kind:size, such as sigmoid:256");
  for (int i = 0; i < count; ++i)
    builder.Add(item.substr(0, colon), has_argument ? item.substr(colon + 1) : "");
}

std::string Expand(std::string_view description) {
  const std::vector<std::string_view> items = Split(description, ",");
  Require(items.size() >= 2, "expected an input size and layers, as in net:40,softmax:10");
  PrototypeBuilder builder(InContext("the input size", [&] { return ParseSize(Trim(items[0])); }));
  for (size_t i = 1; i < items.size(); ++i) {
    InContext(Quoted(items[i]), [&] { AddItem(builder, Trim(items[i])); });
  }
  return builder.Finish();
}

}  // namespace

std::string LoadPrototype(std::string_view source) {
  if (source.starts_with(kPrefix)) {
    return InContext(source, [&] { return Expand(source.substr(kPrefix.size())); });
  }
  Require(source.find(',') == std::string_view::npos ||
              source.find(':') == std::string_view::npos || source.ends_with('|') ||
              std::filesystem::exists(source),
          "there is no file {}; a description starts with '{}'", Quoted(source), kPrefix);
  Input input(source);
  std::string text;
  InContext(input.name(), [&] {
    RejectWrapped(input);
    for (std::string line; input.ReadLine(line);) text += line + '\n';
  });
  input.Close();
  return text;
}

}  // namespace doppio
