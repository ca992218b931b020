#include "nnet/components/legacy/convolution.h"

#include <limits>

#include "nnet/components/affine-transform.h"

namespace doppio {

Convolution::Convolution(Dims dims)
    : Component(kType, dims),
      filters_(Parameter::OfMatrix("filters", 0, 0, {.has_momentum = false})),
      bias_(Parameter::OfVector("bias", 0, {.has_momentum = false})) {
  Declare({{"<PatchDim>", &geometry_.dim},
           {"<PatchStep>", &geometry_.step},
           {"<PatchStride>", &geometry_.stride},
           {"<LearnRateCoef>", &filters_.learning().rate_coef},
           {"<BiasLearnRateCoef>", &bias_.learning().rate_coef},
           {"<MaxNorm>", &filters_.learning().max_norm}});
  Declare(filters_);
  Declare(bias_);
}

void Convolution::ShapeFilters() {
  auto& [dim, step, stride, blocks] = geometry_;
  Require(dim > 0 && step > 0 && stride > 0,
          "<PatchDim>, <PatchStep> and <PatchStride> must be given, and be positive");
  Require(input_dim() % stride == 0, "the {} inputs are no whole number of blocks of {}",
          input_dim(), stride);
  Require(dim <= stride && (stride - dim) % step == 0,
          "patches of {}, {} apart, don't fill a block of {}", dim, step, stride);
  Require(output_dim() % geometry_.positions() == 0,
          "the {} outputs can't be shared among {} positions", output_dim(), geometry_.positions());
  blocks = input_dim() / stride;
  const int count = output_dim() / geometry_.positions();
  filters_ = Parameter::OfMatrix("filters", count, blocks * dim, filters_.learning());
  bias_ = Parameter::OfVector("bias", count, bias_.learning());
}

void Convolution::Initialize(PrototypeLine& line, InitialValues& values) {
  AffineStart start;
  start.Read(line, options());
  ShapeFilters();
  start.Draw(values, filters_, bias_);
}

void Convolution::Read(ModelReader& reader) {
  reader.ReadOptions(options());
  ShapeFilters();
  reader.Expect("<Filters>");
  reader.ReadParameter(filters_);
  reader.Expect("<Bias>");
  reader.ReadParameter(bias_);
}

void Convolution::Write(ObjectWriter& writer) const {
  constexpr size_t kOfGeometry = 3;
  WriteOptions(writer, options().first(kOfGeometry));
  writer.EndLine();
  WriteOptions(writer, options().subspan(kOfGeometry));
  writer.EndLine();
  for (const int i : {0, 1}) {
    writer.WriteToken(i == 0 ? "<Filters>" : "<Bias>");
    writer.EndLine();
    WriteParameters(writer, parameters().subspan(i, 1));
  }
}

void Convolution::Reserve(Device& device, const Capacity& capacity) {
  const int64_t rows = int64_t{capacity.rows} * geometry_.positions();
  Require(rows <= std::numeric_limits<int>::max(), "a batch of {} frames has too many patches",
          capacity.rows);
  patches_ = MixedMatrix(device, rows, filters_.cols(), capacity.rounds);
  responses_ = MixedMatrix(device, rows, filters_.rows(), capacity.rounds && capacity.learns);
  if (capacity.learns) patch_diffs_ = MixedMatrix(device, rows, filters_.cols(), false);
}

MixedView Convolution::RowsFor(const Pass& pass, MixedMatrix& buffer) const {
  return buffer.view().RowRange(0, pass.in.rows() * geometry_.positions());
}

void Convolution::Propagate(const Pass& pass) {
  const MixedView patches = RowsFor(pass, patches_);
  const MixedView responses = RowsFor(pass, responses_);
  pass.device.Run(Unfold{pass.in, geometry_, patches});
  pass.device.Run(
      AddMatMat{.a = patches, .b = Transposed(filters_.value()), .c = responses.values()});
  pass.device.Run(Reshape{.x = responses, .bias = bias_.vector(), .y = pass.out});
}

void Convolution::BeginBackward(const Pass& pass) {
  pass.device.Run(Reshape{.x = pass.out_diff, .y = RowsFor(pass, responses_)});
}

void Convolution::Backpropagate(const Pass& pass) {
  const MixedView patch_diffs = RowsFor(pass, patch_diffs_);
  pass.device.Run(
      AddMatMat{.a = RowsFor(pass, responses_), .b = filters_.value(), .c = patch_diffs});
  pass.device.Run(DiffUnfold{patch_diffs, geometry_, pass.in_diff});
}

void Convolution::Gradient(const Pass& pass, Optimizer& optimizer) {
  optimizer.StepAffine(filters_, bias_, RowsFor(pass, responses_), RowsFor(pass, patches_));
}

}  // namespace doppio
