#include "nnet/description.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <utility>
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
    if (kind == "layernorm" || kind == "batchnorm") {
      Require(argument.empty(), "a {} takes no size", kind);
      return AddActivation(kind == "layernorm" ? "LayerNorm" : "BatchNorm");
    }
    if (kind == "tdnn") return AddTdnn(Split(argument, "/"));
    if (kind == "tdnnf") return AddTdnnf(Split(argument, "/"));
    if (kind == "bottleneck") return AddBottleneck(ParseSize(argument), "0");
    if (kind == "prefinal") return AddPrefinal(Split(argument, "/"));
    if (kind == "subsample")
      return AddLine("Subsample", dim_, fmt::format("<Factor> {}", ParseSize(argument)));
    if (kind == "head") return BeginHead(argument);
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
      has_softmax_ = true;
    } else if (kind == "tanh") {
      AddAffine(size(), Glorot(size()));
      AddActivation("Tanh");
    } else if (kind == "relu") {
      AddAffine(size(), std::sqrt(2.0 / dim_));
      AddActivation("ParametricRelu");
    } else if (kind == "linear") {
      AddAffine(size(), Glorot(size()));
    } else {
      const std::vector<std::string> kinds = {
          "sigmoid", "tanh",       "relu",     "linear",    "softmax",   "dropout",   "splice",
          "delay",   "lstm",       "blstm",    "embed",     "layernorm", "batchnorm", "tdnn",
          "tdnnf",   "bottleneck", "prefinal", "subsample", "head"};
      Fail("unknown layer {}{}", Quoted(kind), Suggestion(kind, kinds));
    }
  }

  std::string Finish() {
    EndHead();
    return "<NnetProto>\n" + lines_ + outputs_ + "</NnetProto>\n";
  }

 private:
  /// Where heads branch off.
  struct Trunk {
    std::string signal;
    int dim;
    bool ends_in_sigmoid;
  };

  /// A line's signal goes by the line's number.
  std::string LastSignal() const {
    return !from_.empty() ? from_ : count_ > 0 ? std::to_string(count_) : "input";
  }

  void BeginHead(std::string_view name) {
    Require(!name.empty(), "expected a name, as in head:output");
    Require(!head_.empty() || !has_softmax_,
            "the layers before the first head are shared, so they can't have a softmax. Put "
            "head:output in front of the main head's layers");
    if (head_.empty()) trunk_ = {LastSignal(), dim_, follows_sigmoid_};
    EndHead();
    head_ = name;
    from_ = trunk_.signal;
    dim_ = trunk_.dim;
    follows_sigmoid_ = trunk_.ends_in_sigmoid;
  }

  void EndHead() {
    if (!head_.empty()) outputs_ += fmt::format("<Output> {} <From> {}\n", head_, LastSignal());
  }

  void AddReluAndNorm() {
    AddActivation("ParametricRelu");
    AddActivation("BatchNorm");
  }

  void AddProducts(int size, std::string_view offsets, std::string_view options = "") {
    AddLine("Tdnn", size, fmt::format("<Offsets> {}{}", offsets, options));
    has_weights_ = true;
    follows_sigmoid_ = false;
  }

  void AddBottleneck(int size, std::string_view offsets) {
    AddProducts(size, offsets, " <HasBias> F <SemiOrthogonal> T");
  }

  /// `sizes` is the width, and then any offsets.
  void AddTdnn(const std::vector<std::string_view>& sizes) {
    Require(!sizes.empty(), "expected a size, as in tdnn:512 or tdnn:512/-3/0/3");
    std::string offsets(sizes.size() == 1 ? "-1,0,1" : "");
    for (size_t i = 1; i < sizes.size(); ++i)
      offsets += fmt::format("{}{}", i > 1 ? "," : "", ParseNumber<int>(sizes[i]));
    AddProducts(ParseSize(sizes[0]), offsets);
    AddReluAndNorm();
  }

  /// `sizes` is the width and the bottleneck, and then perhaps the time stride and a dropout rate.
  void AddTdnnf(const std::vector<std::string_view>& sizes) {
    Require(sizes.size() >= 2 && sizes.size() <= 4,
            "expected tdnnf:WIDTH/BOTTLENECK[/STRIDE[/DROPOUT]]");
    const int width = ParseSize(sizes[0]);
    const int stride = sizes.size() > 2 ? ParseNumber<int>(sizes[2]) : 1;
    Require(stride >= 0, "the stride can't be negative");
    const std::string input = LastSignal();
    const bool has_bypass = dim_ == width;
    AddBottleneck(ParseSize(sizes[1]), stride == 0 ? "0" : fmt::format("{},0", -stride));
    AddProducts(width, stride == 0 ? "0" : fmt::format("0,{}", stride));
    AddReluAndNorm();
    if (sizes.size() > 3) {
      AddLine("Dropout", width,
              fmt::format("<DropoutRate> {} <SharedInTime> T", ParseNumber<float>(sizes[3])));
    }
    if (!has_bypass) return;
    from_ = fmt::format("{},{}", input, count_);
    AddLine("Sum", width, "<Scales> 0.66,1");
  }

  void AddPrefinal(const std::vector<std::string_view>& sizes) {
    Require(sizes.size() == 2, "expected two sizes, as in prefinal:768/192");
    AddProducts(ParseSize(sizes[0]), "0");
    AddReluAndNorm();
    AddBottleneck(ParseSize(sizes[1]), "0");
    AddActivation("BatchNorm");
  }

  double Glorot(int size) const { return std::sqrt(2 / (static_cast<double>(dim_) + size)); }

  void AddLine(std::string_view type, int output_dim, std::string_view options = "") {
    if (!from_.empty()) lines_ += fmt::format("<From> {} ", std::exchange(from_, ""));
    ++count_;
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
  bool has_softmax_ = false;
  bool follows_sigmoid_ = false;
  std::string lines_;
  int count_ = 0;     // of those
  std::string from_;  // what the next line reads, unless that is the line before
  std::string head_;  // that is being built
  Trunk trunk_{};
  std::string outputs_;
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
  Require(has_argument || item.ends_with("norm"),
          "expected kind:size, such as sigmoid:256 or tdnn:256/-1/0/1");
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
