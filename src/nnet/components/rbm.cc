#include "nnet/components/rbm.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cumatrix/multiply-then.h"
#include "nnet/components/activation.h"
#include "nnet/components/affine-transform.h"
#include "nnet/components/shift-and-scale.h"
#include "nnet/model/model-file.h"

namespace doppio {
namespace {

constexpr Learning kFrozen{.rate_coef = 0};

bool IsGaussian(std::string_view side, std::string_view word) {
  if (word == "gauss" || word == "Gaussian") return true;
  Require(word == "bern" || word == "Bernoulli", "{} must be bern or gauss, but is {}", side,
          Quoted(word));
  return false;
}

/// The biases at which Bernoulli units have the means that a normalising model takes off.
Matrix BiasForMeans(const std::string& model) {
  const Components components = ReadModelFile(model).network.TakeComponents();
  auto* shift = components.empty() ? nullptr : dynamic_cast<AddShift*>(components[0].get());
  if (shift == nullptr) Fail("{} does not start with an {}", model, AddShift::kType);
  Matrix bias = shift->values().ToHost();
  for (float& value : bias.values()) {
    const float mean = std::clamp(-value, 1e-4F, 0.9999F);
    value = std::log(mean) - std::log(1 - mean);
  }
  return bias;
}

void ComputeMeans(Device& device, bool fuses, const AddMatMat& product, ConstVectorView bias,
                  bool is_gaussian, const MixedView& units) {
  if (!is_gaussian)
    return MultiplyThen(device, product, Sigmoid{.x = units, .bias = bias, .y = units}, fuses);
  device.Run(product);
  device.Run(AddVecToRows{.row = bias, .y = units});
}

}  // namespace

Rbm::Rbm(Dims dims)
    : Component(kType, dims),
      weights_(Parameter::OfMatrix("weights", dims.output, dims.input, kFrozen)),
      visible_bias_(Parameter::OfVector("visible_bias", dims.input, kFrozen)),
      hidden_bias_(Parameter::OfVector("hidden_bias", dims.output, kFrozen)) {
  for (Parameter* parameter : {&weights_, &visible_bias_, &hidden_bias_}) Declare(*parameter);
}

Rbm& Rbm::TheOneIn(ComponentList components) {
  auto* rbm = components.size() == 1 ? dynamic_cast<Rbm*>(components[0].get()) : nullptr;
  if (rbm == nullptr) Fail("expected a model that is one {} and nothing else", kType);
  return *rbm;
}

void Rbm::Initialize(PrototypeLine& line, InitialValues& values) {
  std::string visible;
  std::string hidden;
  std::string normaliser;
  AffineStart of_hidden{.bias_mean = 0, .bias_range = 0};
  float visible_mean = 0;
  float visible_range = 0;
  line.ReadOptions({}, {{"<VisibleType>", &visible},
                        {"<HiddenType>", &hidden},
                        {"<ParamStddev>", &of_hidden.stddev},
                        {"<HiddenBiasMean>", &of_hidden.bias_mean},
                        {"<HiddenBiasRange>", &of_hidden.bias_range},
                        {"<VisibleBiasMean>", &visible_mean},
                        {"<VisibleBiasRange>", &visible_range},
                        {"<VisibleBiasCmvnFilename>", &normaliser}});
  visible_is_gaussian_ = IsGaussian("<VisibleType>", visible);
  hidden_is_gaussian_ = IsGaussian("<HiddenType>", hidden);
  of_hidden.Draw(values, weights_, hidden_bias_);
  if (normaliser.empty()) return values.Uniform(visible_bias_, visible_mean, visible_range);
  visible_bias_.Assign(BiasForMeans(normaliser));
}

void Rbm::Read(ModelReader& reader) {
  visible_is_gaussian_ = IsGaussian("the visible type", reader.TakeToken());
  hidden_is_gaussian_ = IsGaussian("the hidden type", reader.TakeToken());
  Component::Read(reader);
}

void Rbm::Write(ObjectWriter& writer) const {
  for (const bool is_gaussian : {visible_is_gaussian_, hidden_is_gaussian_}) {
    writer.WriteToken(is_gaussian ? "gauss" : "bern");
  }
  WriteParameters(writer, parameters());
}

Components Rbm::AsLayer() const {
  Components layer;
  layer.push_back(AffineTransform::Of(weights_.ToHost(), hidden_bias_.ToHost()));
  if (!hidden_is_gaussian_)
    layer.push_back(std::make_unique<SigmoidComponent>(Dims{output_dim(), output_dim()}));
  return layer;
}

void Rbm::Up(Device& device, bool fuses, const MixedView& visible, const MixedView& hidden) {
  ComputeMeans(device, fuses,
               {.a = visible, .b = Transposed(weights_.value()), .c = hidden.values()},
               hidden_bias_.vector(), hidden_is_gaussian_, hidden);
}

void Rbm::Down(Device& device, bool fuses, const MixedView& hidden, const MixedView& visible) {
  ComputeMeans(device, fuses, {.a = hidden, .b = weights_.value(), .c = visible.values()},
               visible_bias_.vector(), visible_is_gaussian_, visible);
}

}  // namespace doppio
