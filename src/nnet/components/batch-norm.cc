#include "nnet/components/batch-norm.h"

#include <algorithm>

#include "cumatrix/ops/sums.h"
#include "cumatrix/runtime/reducer.h"

namespace doppio {
namespace {

constexpr Learning kStatistic{.rate_coef = 0, .is_statistic = true};
constexpr float kDecay = 0.9F;  // so the statistics are those of the last ten batches or so

MatrixView BlocksFor(const Pass& pass, CuMatrix& sums) {
  return sums.view().RowRange(0, CeilDiv(pass.in.rows(), kBlockRows));
}

}  // namespace

BatchNormComponent::BatchNormComponent(Dims dims)
    : Component(kType, dims),
      mean_(Parameter::OfVector("mean", dims.input, kStatistic)),
      variance_(Parameter::OfVector("variance", dims.input, kStatistic)),
      count_(Parameter::OfVector("count", 1, kStatistic)) {
  RequireEqualDims();
  DeclareVersion();
  Declare({{"<Epsilon>", &epsilon_}, {"<Frozen>", &is_frozen_}});
  for (Parameter* statistic : {&mean_, &variance_, &count_}) Declare(*statistic);
}

std::unique_ptr<Component> BatchNormComponent::Of(const Vector& mean, const Vector& variance,
                                                  float count, float epsilon, bool is_frozen) {
  const int dim = static_cast<int>(mean.size());
  auto norm = std::make_unique<BatchNormComponent>(Dims{dim, dim});
  norm->epsilon_ = epsilon;
  norm->is_frozen_ = is_frozen;
  norm->mean_.Assign(Matrix(AsRow(ConstVectorView(mean))));
  norm->variance_.Assign(Matrix(AsRow(ConstVectorView(variance))));
  InitialValues::Constant(norm->count_, count);
  norm->Check();
  return norm;
}

void BatchNormComponent::Initialize(PrototypeLine& line, InitialValues& values) {
  Component::Initialize(line, values);
  InitialValues::Constant(mean_, 0);
  InitialValues::Constant(variance_, 1);
  InitialValues::Constant(count_, 0);
  Check();
}

void BatchNormComponent::Read(ModelReader& reader) {
  Component::Read(reader);
  Check();
}

void BatchNormComponent::Check() const {
  CheckVersion();
  Require(epsilon_ > 0, "<Epsilon> must be positive but is {}", epsilon_);
  for (const Parameter* statistic : {&variance_, &count_}) {
    const Matrix values = statistic->ToHost();
    Require(std::ranges::min(values.values()) >= 0, "the {} is negative", statistic->name());
  }
}

std::string BatchNormComponent::Describe() const {
  return fmt::format("{}\n  mean {}\n  variance {}", is_frozen_ ? "frozen" : "",
                     DescribeValues(mean_), DescribeValues(variance_));
}

void BatchNormComponent::StartMeasuring() {
  is_measuring_ = true;
  count_.Assign(Matrix(1, 1));
}

void BatchNormComponent::Reserve(Device& device, const Capacity& capacity) {
  learns_ = capacity.learns;
  moments_ = CuMatrix(device, BatchMoments::kRows, input_dim());
  if (!learns_) return;
  const int blocks = CeilDiv(capacity.rows, kBlockRows);
  sums_ = CuMatrix(device, blocks, 2 * input_dim() + 1);
  diff_sums_ = CuMatrix(device, blocks, input_dim() + 1);
  totals_ = CuVector(device, sums_.cols());
}

ConstMatrixView BatchNormComponent::AllSums(const Pass& pass) {
  if (pass.reducer == nullptr || is_measuring_) return BlocksFor(pass, sums_);
  pass.device.Run(AddRowSumMat{.x = BlocksFor(pass, sums_), .sum = totals_});
  pass.reducer->Sum(totals_);
  return AsRow(totals_.view());
}

SumMoments BatchNormComponent::MomentsOp(const Pass& pass) {
  return {.x = {pass.in}, .mask = RowMask(pass.sequences), .block_sums = BlocksFor(pass, sums_)};
}

void BatchNormComponent::SettleMoments(const Pass& pass) {
  if (!UsesBatch(pass))
    return pass.device.Run(UseStatistics{mean_.vector(), variance_.vector(), epsilon_, moments()});
  pass.device.Run(FinishMoments{AllSums(pass), epsilon_, moments()});
  pass.device.Beside([&] {
    const auto row = [](Parameter& statistic) { return statistic.value().floats().Row(0); };
    pass.device.Run(
        TrackStatistics{moments(), kDecay, row(mean_), row(variance_), row(count_).data()});
  });
}

SumNormDiffs BatchNormComponent::DiffSumsOp(const Pass& pass) {
  return {.x = {pass.out_diff},
          .input = pass.in,
          .moments = moments(),
          .mask = RowMask(pass.sequences),
          .block_sums = BlocksFor(pass, sums_)};
}

void BatchNormComponent::SettleDiffs(const Pass& pass) {
  if (UsesBatch(pass)) pass.device.Run(FinishNormDiffs{AllSums(pass), moments()});
}

DiffBatchNorm BatchNormComponent::DiffOp(const Pass& pass) {
  return {.y_diff = pass.out_diff,
          .x = pass.in,
          .moments = moments(),
          .mask = RowMask(pass.sequences),
          .x_diff = pass.in_diff,
          .block_sums = BlocksFor(pass, diff_sums_)};
}

void BatchNormComponent::Propagate(const Pass& pass) {
  if (UsesBatch(pass)) pass.device.Run(MomentsOp(pass));
  SettleMoments(pass);
  pass.device.Run(NormaliseOp(pass));
}

void BatchNormComponent::Backpropagate(const Pass& pass) {
  if (UsesBatch(pass)) pass.device.Run(DiffSumsOp(pass));
  SettleDiffs(pass);
  pass.device.Run(DiffOp(pass));
}

}  // namespace doppio
