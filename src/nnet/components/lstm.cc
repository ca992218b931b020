#include "nnet/components/lstm.h"

#include <algorithm>
#include <functional>

#include "cumatrix/gpu-limits.h"
#include "cumatrix/ops/product-plan.h"
#include "optimizer/device-state.h"

namespace doppio {
namespace {

constexpr int kMostCells = 1 << 20;  // keeps multiples of the count within an int

}  // namespace

Lstm::Lstm(std::string_view type, Dims dims, int direction_count, bool is_projected)
    : Component(type, dims), direction_count_(direction_count), is_projected_(is_projected) {
  Require(dims.output % direction_count == 0,
          "the output holds both directions, so its size must be even, but is {}", dims.output);
  if (is_projected) {
    Declare({{"<CellDim>", &cells_}});
  } else {
    cells_ = dims.output / direction_count;
    DeclareVersion();
  }
  Declare({{"<LearnRateCoef>", &learn_rate_coef_},
           {"<BiasLearnRateCoef>", &bias_learn_rate_coef_},
           {"<CellClip>", &clips_.cell},
           {"<DiffClip>", &clips_.gate_diff},
           {"<CellDiffClip>", &clips_.cell_diff},
           {"<GradClip>", &gradient_clip_},
           {"<ClipGradient>", &gradient_clip_, /*is_alias=*/true}});
}

void Lstm::MakeDirections() {
  CheckVersion();
  Require(cells_ != 0, "<CellDim> is missing");
  Require(std::min({learn_rate_coef_, bias_learn_rate_coef_, gradient_clip_, clips_.cell,
                    clips_.gate_diff, clips_.cell_diff}) >= 0,
          "coefficients and clips can't be negative");
  Require(cells_ > 0 && cells_ <= kMostCells, "<CellDim> must be from 1 to {}, but is {}",
          kMostCells, cells_);
  const LstmShape shape{input_dim(), cells_, output_dim() / direction_count_, is_projected_};
  for (int d = 0; d < direction_count_; ++d) {
    const char* prefix = direction_count_ == 1 ? "" : d == 0 ? "f_" : "b_";
    LstmDirection& direction = directions_.emplace_back(
        shape, /*is_reverse=*/d == 1, prefix,
        Learning{.rate_coef = learn_rate_coef_, .clip = gradient_clip_},
        Learning{.rate_coef = bias_learn_rate_coef_, .clip = gradient_clip_});
    for (Parameter* parameter : direction.Parameters()) Declare(*parameter);
  }
}

void Lstm::Initialize(PrototypeLine& line, InitialValues& values) {
  float range = 0.1F;
  // An open forget gate lets derivatives through. Kaldi's LstmProjected alone starts without.
  float forget_bias = type() == LstmProjected::kType ? 0 : 1;
  const int plain_cells = cells_;
  line.ReadOptions(
      options(),
      {{"<ParamRange>", &range}, {"<ForgetBias>", &forget_bias}, {"<CellDim>", &cells_}});
  Require(is_projected_ || cells_ == plain_cells,
          "{} has a cell for each output; another <CellDim> needs the projected kind", type());
  MakeDirections();
  for (Parameter* parameter : parameters()) values.Uniform(*parameter, 0, 2 * range);
  for (LstmDirection& direction : directions_) direction.AddToForgetBias(forget_bias);
}

void Lstm::Read(ModelReader& reader) {
  reader.ReadOptions(options());
  MakeDirections();
  for (Parameter* parameter : parameters()) reader.ReadParameter(*parameter);
}

std::span<Parameter* const> Lstm::ParametersOf(int direction) const {
  const size_t count = parameters().size() / direction_count_;
  return parameters().subspan(direction * count, count);
}

void Lstm::Write(ObjectWriter& writer) const {
  WriteOptions(writer);
  for (int d = 0; d < direction_count_; ++d) {
    writer.EndLine();
    WriteParameters(writer, ParametersOf(d));
  }
}

std::string Lstm::Describe() const {
  return fmt::format("cell-dim {}{}", direction_count_ == 2 ? "2x" : "", cells_) +
         Component::Describe();
}

void Lstm::SetLearnRateCoefs(float of_weights, float of_biases) {
  Component::SetLearnRateCoefs(of_weights, of_biases);
  for (Parameter* parameter : parameters()) {
    parameter->learning().rate_coef = parameter->is_vector() ? of_biases : of_weights;
  }
}

Lstm::Form Lstm::FormFor(const Device& device, int streams) const {
  const int projected = is_projected_ && fuses_ ? output_dim() / direction_count_ : 0;
  // The CPU folds where that takes no more arithmetic, which is seldom.
  if (!device.is_gpu()) return {2 * cells_ <= projected, "there is no GPU"};
  const LstmPlanOrReason plan =
      rounds_ ? PlanLstm(device.gpu_limits(), {cells_, projected, direction_count_, streams})
              : "the persistent kernels need --precision=mixed";
  if (const auto* fits = std::get_if<LstmPlan>(&plan)) {
    return {projected > 0 && !kLstmTilings[fits->tiling].projects, plan,
            PlanBackward(device.gpu_limits(), *fits, streams)};
  }
  // Step by step, folding saves a launch, which is worth up to twice the arithmetic.
  return {cells_ <= 2 * projected, plan};
}

void Lstm::Reserve(Device& device, const Capacity& capacity) {
  fuses_ = capacity.fuses;
  rounds_ = capacity.rounds;
  scratch_stride_ = PaddedStride(device, cells_);
  // Fewer streams may take the other form, or be spread less evenly and need more memory.
  bool may_fold = false;
  size_t bytes = 0;
  for (int streams = 1; fuses_ && streams <= capacity.streams; ++streams) {
    const Form form = FormFor(device, streams);
    may_fold = may_fold || form.is_folded;
    bytes = std::max(bytes, ExchangeBytes(form, capacity.learns));
  }
  for (LstmDirection& direction : directions_) direction.Reserve(device, capacity, may_fold);
  exchange_ = CuArray<std::byte>(device, bytes);
}

void Lstm::ExchangeCarried(Device& device, const StateExchange& state) {
  if (direction_count_ == 1) ExchangeMatrix(state, "state", device, directions_[0].saved_state());
}

size_t Lstm::ExchangeBytes(const Form& form, bool with_backward) const {
  const auto* plan = std::get_if<LstmPlan>(&form.plan);
  if (plan == nullptr) return 0;
  return direction_count_ * (plan->ExchangeBytes(false) +
                             (with_backward ? form.backward_plan.ExchangeBytes(true) : 0));
}

size_t Lstm::ScratchSize(int rows) const {
  return is_projected_ ? static_cast<size_t>(direction_count_) * rows * scratch_stride_ : 0;
}

LstmPass Lstm::PassOf(const Pass& pass, int direction) const {
  const int width = output_dim() / direction_count_;
  const int rows = is_projected_ ? pass.in.rows() : 0;
  const MatrixView scratch(pass.scratch.data(), direction_count_ * rows, cells_, scratch_stride_);
  const bool carries_state = pass.sequences.carries_state && direction_count_ == 1;
  // Products need their factors rounded, and for their full speed on 16 bytes.
  const bool is_out_a_factor = pass.out.has_rounded() == rounds_ && !IsOddWidth(direction * width);
  return {.pass = pass,
          .clips = clips_,
          .is_folded = FormFor(pass.device, pass.sequences.streams()).is_folded,
          .carries_state = carries_state,
          .r_is_out = pass.device.is_gpu() && fuses_ && !carries_state && is_out_a_factor,
          .scratch = scratch.RowRange(direction * rows, rows),
          .out = pass.out.ColRange(direction * width, width),
          .out_diff = pass.out_diff.empty() ? MixedView()
                                            : pass.out_diff.ColRange(direction * width, width)};
}

template <typename Body>
void Lstm::ForEachDirection(const Pass& pass, const Body& body) {
  for (int d = 0; d < direction_count_; ++d) std::invoke(body, directions_[d], PassOf(pass, d));
}

template <typename Body>
void Lstm::ForBothAtOnce(const Pass& pass, const Body& body) {
  const auto run = [&](int d) { std::invoke(body, directions_[d], PassOf(pass, d)); };
  if (direction_count_ == 1) return run(0);
  pass.device.Beside([&] { run(1); });
  run(0);
  pass.device.Join();
}

std::optional<LstmSequenceOp> Lstm::PrepareSequenceOp(const Pass& pass) {
  if (!fuses_) return std::nullopt;
  LstmSequenceOp op{
      .direction_count = direction_count_, .sequences = pass.sequences, .clips = clips_};
  if (pass.device.is_gpu()) {
    Form form = FormFor(pass.device, pass.sequences.streams());
    if (int64_t{pass.in.rows()} * PaddedStride(pass.device, 4 * cells_) >= kLstmMostGates)
      form.plan = "the batch is too long for the persistent kernels";
    if (const auto* reason = std::get_if<std::string>(&form.plan)) {
      pass.device.Note(fmt::format("An LSTM of {} cells ran step by step: {}.", cells_, *reason));
      return std::nullopt;
    }
    if (pass.out_diff.empty()) {
      op.plan = std::get<LstmPlan>(form.plan);
      op.exchange =
          exchange_.view().first(std::min(exchange_.size(), ExchangeBytes(form, pass.is_training)));
    } else {
      op.plan = form.backward_plan;
      op.exchange = exchange_.view().subspan(ExchangeBytes(form, /*with_backward=*/false));
    }
  }
  for (int d = 0; d < direction_count_; ++d) {
    op.directions[d] = directions_[d].Operands(PassOf(pass, d));
    op.projections[d] = directions_[d].ProjectionInLoop(PassOf(pass, d));
  }
  return op;
}

void Lstm::Propagate(const Pass& pass) {
  const std::optional<LstmSequenceOp> op = PrepareSequenceOp(pass);
  // What the backward pass needs cleared is cleared now too, off the chain of dependent ops.
  pass.device.Beside([&] {
    if (op && !op->exchange.empty()) pass.device.Run(SetZero{op->exchange});
    if (!pass.is_training) return;
    for (LstmDirection& direction : directions_) direction.ClearSums(pass.device);
  });
  ForBothAtOnce(pass, [](LstmDirection& direction, const LstmPass& x) {
    direction.Fold(x);
    direction.Start(x, /*with_input=*/true);
  });
  pass.device.Join();
  if (op) {
    pass.device.Run(LstmSequence{*op});
  } else {
    ForBothAtOnce(pass, &LstmDirection::RunSteps);
  }
  ForBothAtOnce(pass, &LstmDirection::Finish);
}

void Lstm::BeginBackward(const Pass& pass) {
  // Joining streams here would also wait for the updates of the layers above.
  ForEachDirection(pass, &LstmDirection::StartBackward);
  if (const std::optional<LstmSequenceOp> op = PrepareSequenceOp(pass)) {
    pass.device.Run(DiffLstmSequence{*op});
  } else {
    ForBothAtOnce(pass, &LstmDirection::RunStepsBackward);
  }
}

void Lstm::Backpropagate(const Pass& pass) {
  for (int d = 0; d < direction_count_; ++d) {
    // Only the whole sum needs its rounded copy.
    const MixedView sum =
        d + 1 == direction_count_ ? pass.in_diff : MixedView(pass.in_diff.values());
    directions_[d].Backpropagate(PassOf(pass, d), /*beta=*/d == 0 ? 0 : 1, sum);
  }
}

void Lstm::Gradient(const Pass& pass, Optimizer& optimizer) {
  ForEachDirection(
      pass, [&](LstmDirection& direction, const LstmPass& x) { direction.Gradient(x, optimizer); });
}

}  // namespace doppio
