#include "convert/nnet3/nnet3-import.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "convert/nnet3/descriptor.h"
#include "nnet/components/batch-norm.h"
#include "nnet/components/routing.h"
#include "nnet/components/shift-and-scale.h"
#include "nnet/components/softmax.h"
#include "nnet/components/tdnn.h"
#include "nnet/model/timing.h"

namespace doppio {
namespace {

using Kind = Nnet3Component::Kind;

bool IsPlainTerm(const std::vector<DescriptorTerm>& sum) {
  return sum.size() == 1 && sum[0].scale == 1;
}

/// Adds nodes on demand, from the outputs down. So they come in order, and none is unused.
class Importer {
 public:
  explicit Importer(const Nnet3File& file) : file_(file) {}

  Network Run() && {
    std::vector<const Nnet3Node*> outputs;
    for (const Nnet3Node& node : file_.nodes) {
      if (node.kind == "output-node") {
        outputs.insert(node.Field("name") == kMainOutput ? outputs.begin() : outputs.end(), &node);
      } else {
        nodes_[node.Field("name")] = &node;
      }
    }
    Require(!outputs.empty(), "the model has no output");
    for (const std::string_view name : {kMainInput, kIvectorInput}) {
      const auto found = nodes_.find(name);
      if (found == nodes_.end() || found->second->kind != "input-node") continue;
      const int dim = ParseNumber<int>(found->second->Field("dim"));
      made_[found->first] = Edge{network_.AddInput(found->first, dim)};
    }
    for (const Nnet3Node* output : outputs) {
      Edge edge = Join(ParseDescriptor(output->Field("input")), "");
      if (edge.offset != 0 || network_.MakerOf(edge.signal) == nullptr)
        edge = AddSum({edge}, {1}, "");
      network_.AddOutput(output->Field("name"), edge.signal);
    }
    if (masks_ > 0)
      Log("Left out {} dropout and SpecAugment node(s), which act only in training", masks_);
    network_.Finish();
    return std::move(network_);
  }

 private:
  int DimOf(const Edge& edge) const { return network_.DimOf(edge.signal); }

  Edge Add(std::unique_ptr<Component> component, const std::string& name, std::vector<Edge> from) {
    return {network_.AddNode(std::move(component), name, std::move(from))};
  }

  Edge AddSum(std::vector<Edge> terms, Vector scales, const std::string& name) {
    const int dim = DimOf(terms.front());
    return Add(std::make_unique<SumComponent>(Dims{dim, dim}, std::move(scales)), name,
               std::move(terms));
  }

  Edge Find(const DescriptorTerm& term) {
    constexpr int kDeepest = 1000;
    const auto node = nodes_.find(term.node);
    Require(node != nodes_.end(), "there is no node {}", Quoted(term.node));
    const auto [made, is_new] = made_.try_emplace(term.node);
    std::optional<Edge>& edge = made->second;
    if (is_new) {
      Require(++depth_ < kDeepest, "the network is more than {} nodes deep", kDeepest);
      edge = Make(*node->second);
      --depth_;
    }
    if (!edge)
      Fail("the node {} depends on itself, and doppio imports no recurrent model",
           Quoted(term.node));
    const int64_t offset = int64_t{edge->offset} + term.offset;
    Require(std::abs(offset) <= kMostContext, "the node {} is read {} frames away",
            Quoted(term.node), offset);
    return {edge->signal, static_cast<int>(offset)};
  }

  /// The last node that this needs, if any, gets the name.
  Edge Join(const Descriptor& descriptor, const std::string& name) {
    std::vector<Edge> parts;
    int64_t dim = 0;
    for (const std::vector<DescriptorTerm>& sum : descriptor) {
      std::vector<Edge> terms;
      Vector scales;
      for (const DescriptorTerm& term : sum) {
        terms.push_back(Find(term));
        scales.push_back(term.scale);
      }
      parts.push_back(IsPlainTerm(sum) ? terms.front()
                                       : AddSum(terms, scales, descriptor.size() == 1 ? name : ""));
      dim += DimOf(parts.back());
    }
    if (parts.size() == 1) return parts.front();
    const int width = static_cast<int>(std::min<int64_t>(dim, INT32_MAX));
    return Add(std::make_unique<AppendComponent>(Dims{width, width}), name, parts);
  }

  Edge Make(const Nnet3Node& node) {
    const std::string& name = node.Field("name");
    const auto within = [&](const auto& body) { return InContext("node " + Quoted(name), body); };
    if (node.kind == "dim-range-node") {
      const Edge source = Find({node.Field("input-node")});
      return within([&] { return AddRange(node, source); });
    }
    Require(node.kind == "component-node",
            "doppio has no {} {}; its inputs are 'input' and 'ivector'", Quoted(node.kind),
            Quoted(name));
    const auto found = file_.components.find(node.Field("component"));
    Require(found != file_.components.end(), "there is no component {}",
            Quoted(node.Field("component")));
    if (!found->second.weights.empty() && !used_.insert(found->first).second)
      Warn("Each node of the component {} gets its own copy, and training would part them",
           Quoted(found->first));
    const Descriptor input = within([&] { return ParseDescriptor(node.Field("input")); });
    // The nodes below come first, so that an error names only its own node.
    for (const std::vector<DescriptorTerm>& sum : input) {
      for (const DescriptorTerm& term : sum) Find(term);
    }
    return within([&] { return AddComponent(found->second, input, name); });
  }

  Edge AddRange(const Nnet3Node& node, const Edge& source) {
    const Dims dims{DimOf(source), ParseNumber<int>(node.Field("dim"))};
    const int first = ParseNumber<int>(node.Field("dim-offset"));
    Require(dims.output > 0, "it has no columns");
    if (first == 0 && dims.output == dims.input) return source;
    return Add(std::make_unique<DimRange>(dims, first), node.Field("name"), {source});
  }

  Edge AddComponent(const Nnet3Component& component, const Descriptor& input,
                    const std::string& name) {
    if (component.kind == Kind::kAffine || component.kind == Kind::kFixedAffine)
      return AddAffine(component, input, name);
    if (component.kind == Kind::kFixedBias) return AddFixed<AddShift>(component.bias, input, name);
    if (component.kind == Kind::kFixedScale)
      return AddFixed<Rescale>(component.scales, input, name);
    const bool is_left_out = component.kind == Kind::kIdentity || component.kind == Kind::kMask;
    const Edge source = Join(input, is_left_out ? name : "");
    const Dims dims{component.dim, component.dim};
    Require(component.dim == DimOf(source), "it takes {} values but gets {}", component.dim,
            DimOf(source));
    if (component.kind == Kind::kMask) ++masks_;
    if (is_left_out) return source;
    if (component.kind == Kind::kBatchNorm) return AddBatchNorm(component, source, name);
    if (component.kind == Kind::kLogSoftmax)
      return Add(std::make_unique<LogSoftmaxComponent>(dims), name, {source});
    std::unique_ptr<Component> relu = MakeComponent("<ParametricRelu>", dims);
    PrototypeLine defaults("");
    InitialValues unused(0);
    relu->Initialize(defaults, unused);
    return Add(std::move(relu), name, {source});
  }

  template <typename Column>
  Edge AddFixed(const Vector& values, const Descriptor& input, const std::string& name) {
    const Edge source = Join(input, "");
    Require(std::ssize(values) == DimOf(source), "it takes {} values but gets {}", values.size(),
            DimOf(source));
    return Add(MakeColumnComponent<Column>(values, /*learn_rate_coef=*/0), name, {source});
  }

  Edge AddAffine(const Nnet3Component& component, const Descriptor& input,
                 const std::string& name) {
    std::vector<int> offsets = component.time_offsets;
    const std::string& first = input.front().front().node;
    const auto is_frame_of_first = [&](const auto& sum) {
      return IsPlainTerm(sum) && sum[0].node == first;
    };
    Edge source{};
    if (offsets.empty() && std::ranges::all_of(input, is_frame_of_first)) {
      // Frames of one node side by side are a Tdnn's offsets, and need no copy.
      for (const auto& sum : input) offsets.push_back(sum[0].offset);
      source = Find({first});
    } else {
      if (offsets.empty()) offsets = {0};
      source = Join(input, "");
    }
    std::unique_ptr<Component> tdnn =
        Tdnn::Of(offsets, component.weights, component.bias, component.orthonormal_constraint != 0);
    // Other factors make up for a head's small weight, which AdamW does by itself.
    if (component.kind == Kind::kFixedAffine || component.learning_rate_factor == 0)
      tdnn->SetLearnRateCoefs(0, 0);
    return Add(std::move(tdnn), name, {source});
  }

  Edge AddBatchNorm(const Nnet3Component& norm, const Edge& source, const std::string& name) {
    Require(norm.block_dim == norm.dim,
            "its <BlockDim> is less than its <Dim>, as in a convolutional model");
    // A model that has seen no data has no statistics.
    const Vector mean = norm.count > 0 ? norm.mean : Vector(norm.dim, 0);
    Vector variance = norm.count > 0 ? norm.variance : Vector(norm.dim, 1);
    Require(std::ssize(mean) == norm.dim, "it has {} means for {} values", mean.size(), norm.dim);
    for (float& value : variance) value = std::max(value, 0.0F);  // Kaldi's rounding can go below
    const Edge normalised =
        Add(BatchNormComponent::Of(mean, variance, norm.count, norm.epsilon, norm.is_in_test_mode),
            name, {source});
    return norm.target_rms == 1 ? normalised : AddSum({normalised}, {norm.target_rms}, "");
  }

  const Nnet3File& file_;
  std::map<std::string, const Nnet3Node*, std::less<>> nodes_;
  std::map<std::string, std::optional<Edge>> made_;  // empty while the nodes below are being made
  std::set<std::string> used_;                       // components with weights
  Network network_;
  int depth_ = 0;
  int masks_ = 0;
};

}  // namespace

Network ImportNnet3(const Nnet3File& file) { return Importer(file).Run(); }

}  // namespace doppio
