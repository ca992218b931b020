#include "bench/subject.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <random>
#include <utility>

#include "base/text.h"
#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/convolution.h"
#include "cumatrix/ops/sums.h"
#include "io/input.h"
#include "nnet/components/embedding.h"
#include "nnet/components/softmax.h"
#include "nnet/description.h"
#include "nnet/model/network.h"
#include "train/loop/training-step.h"

namespace doppio {
namespace {

/// Values from -1 to 1, or else whole numbers below `ids`.
void Randomise(Device& device, const MixedView& matrix, int ids = 0) {
  Matrix host(matrix.rows(), matrix.cols());
  std::minstd_rand random(1);
  std::ranges::generate(host.values(), [&] {
    return ids > 0 ? static_cast<float>(random() % ids)
                   : 2 * std::generate_canonical<float, 24>(random) - 1;
  });
  device.Run(CopyH2D{.from = host, .to = matrix});
  UpdateRounded(device, matrix);
}

Nnet LoadModel(const std::string& source, int hidden) {
  if (!source.starts_with("net:")) return Nnet::Read(source);
  std::string description;
  for (const char c : source) description += c == 'H' ? std::to_string(hidden) : std::string(1, c);
  const auto make = [&] { return Nnet::FromPrototype(LoadPrototype(description), /*seed=*/1); };
  return description == source ? make()
                               : InContext(fmt::format("{} with H = {}", source, hidden), make);
}

class ModelStep {
 public:
  ModelStep(Device& device, Nnet nnet, const StepSize& size, bool trains, bool fuses)
      : nnet_(std::move(nnet)), rows_(size.frames()) {
    const int streams = size.steps > 0 ? size.batch : 1;
    const StreamPiece whole{.length = size.steps > 0 ? size.steps : rows_};
    pieces_ = CuArray<StreamPiece>(device, std::vector(streams, whole));
    if (trains) {
      const bool is_xent = nnet_.last_component().type() == SoftmaxComponent::kType;
      // So small a rate that the model stays as it is, however long it is timed.
      training_ = std::make_unique<TrainingStep>(
          device, nnet_,
          ObjectiveFor(is_xent ? "xent" : "mse", nnet_, /*label_smoothing=*/0, fuses),
          OptimizerOptions{.learn_rate = 1e-12F}, PlanOptions{.fuse = fuses});
      training_->Reserve({rows_, streams});
      MakeTargets(device);
    } else {
      forward_ = std::make_unique<PlanRunner>(device, nnet_.components(), nnet_.network().wiring(),
                                              PlanOptions{.fuse = fuses});
      forward_->Reserve(rows_, streams);
    }
    const auto* embedding = dynamic_cast<const Embedding*>(nnet_.components().front().get());
    Randomise(device,
              training_ ? training_->Input(rows_, streams) : forward_->Input(rows_, streams),
              embedding != nullptr ? embedding->vocabulary_size() : 0);
  }

  void Run() {
    const BatchContext batch{.sequences = {pieces_}, .is_training = training_ != nullptr};
    if (training_) return training_->Run({frames_, entries_}, batch);
    forward_->Begin(rows_, batch);
    forward_->Forward();
  }

 private:
  void MakeTargets(Device& device) {
    std::vector<FrameTarget> frames;
    std::vector<PosteriorEntry> entries;
    for (int r = 0; r < rows_; ++r) {
      frames.push_back({.first = r, .count = 1, .weight = 1});
      entries.push_back({.id = r % nnet_.output_dim(), .weight = 1});
    }
    frames_ = CuArray<FrameTarget>(device, frames);
    entries_ = CuArray<PosteriorEntry>(device, entries);
  }

  Nnet nnet_;
  int rows_;
  CuArray<StreamPiece> pieces_;
  CuArray<FrameTarget> frames_;
  CuArray<PosteriorEntry> entries_;
  std::unique_ptr<TrainingStep> training_;  // one of these two
  std::unique_ptr<PlanRunner> forward_;
};

/// Batch x hidden, but for the weights, which are hidden x hidden.
struct Operands {
  MixedMatrix x;
  MixedMatrix weights;
  CuMatrix y;
  CuVector row;
};

using OpRunner = void (*)(Device& device, Operands& m);

constexpr std::array<std::pair<std::string_view, OpRunner>, 10> kOps = {{
    {"AddMatMat",
     [](Device& d, Operands& m) {
       d.Run(AddMatMat{.a = m.x.view(), .b = Transposed(m.weights.view()), .c = m.y});
     }},
    {"AddMat", [](Device& d, Operands& m) { d.Run(AddMat{.x = m.x.values(), .y = m.y}); }},
    {"AddVecToRows", [](Device& d, Operands& m) { d.Run(AddVecToRows{.row = m.row, .y = m.y}); }},
    {"AddRowSumMat",
     [](Device& d, Operands& m) { d.Run(AddRowSumMat{.x = m.x.values(), .sum = m.row}); }},
    {"Sigmoid", [](Device& d, Operands& m) { d.Run(Sigmoid{.x = m.x.values(), .y = m.y}); }},
    {"Tanh", [](Device& d, Operands& m) { d.Run(Tanh{.x = m.x.values(), .y = m.y}); }},
    {"DiffSigmoid",
     [](Device& d, Operands& m) {
       d.Run(DiffSigmoid{.y = m.x.values(), .y_diff = m.y, .x_diff = m.y});
     }},
    {"Softmax", [](Device& d, Operands& m) { d.Run(Softmax{.x = m.x.values(), .y = m.y}); }},
    {"SetZero", [](Device& d, Operands& m) { d.Run(SetZero{m.y}); }},
    {"CopyFromMatD2D",
     [](Device& d, Operands& m) { d.Run(CopyD2D{.from = m.x.values(), .to = m.y}); }},
}};

constexpr std::string_view kConvolution = "op:Convolution";

/// The ops of a speech model's first layer: `hidden` filters of 8 bands slide over 11 frames of 40.
std::function<void()> PrepareConvolution(Device& device, const StepSize& size) {
  constexpr PatchGeometry kGeometry{.dim = 8, .step = 1, .stride = 40, .blocks = 11};
  constexpr int kPatchCols = kGeometry.blocks * kGeometry.dim;
  Require(size.batch <= std::numeric_limits<int>::max() / kGeometry.positions(),
          "a batch of {} frames has too many patches", size.batch);
  const int patch_rows = size.batch * kGeometry.positions();
  const bool rounds = device.precision() == Precision::kMixed;
  struct Buffers {
    MixedMatrix frames;
    MixedMatrix patches;
    MixedMatrix filters;
    CuMatrix responses;
  };
  const auto m = std::make_shared<Buffers>(
      Buffers{.frames = {device, size.batch, kGeometry.blocks * kGeometry.stride, false},
              .patches = {device, patch_rows, kPatchCols, rounds},
              .filters = {device, size.hidden, kPatchCols, rounds},
              .responses = {device, patch_rows, size.hidden}});
  Randomise(device, m->frames.view());
  Randomise(device, m->filters.view());
  return [&device, m, geometry = kGeometry] {
    device.Run(Unfold{m->frames.values(), geometry, m->patches.view()});
    device.Run(
        AddMatMat{.a = m->patches.view(), .b = Transposed(m->filters.view()), .c = m->responses});
  };
}

OpRunner FindOp(std::string_view source) {
  const std::string_view name = source.substr(source.find(':') + 1);
  std::string names;
  for (const auto& [known, runner] : kOps) {
    if (known == name) return runner;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", known);
  }
  Fail("there is no op {} to time; there are {} and Convolution", Quoted(name), names);
}

std::function<void()> PrepareOp(Device& device, std::string_view source, const StepSize& size) {
  const bool multiplies = source == "op:AddMatMat";
  const bool rounds = multiplies && device.precision() == Precision::kMixed;
  const auto operands = std::make_shared<Operands>(
      Operands{.x = {device, size.batch, size.hidden, rounds},
               .weights = {device, multiplies ? size.hidden : 1, size.hidden, rounds},
               .y = {device, size.batch, size.hidden},
               .row = {device, static_cast<size_t>(size.hidden)}});
  Randomise(device, operands->x.view());
  Randomise(device, operands->weights.view());
  return [&device, operands, run = FindOp(source)] { run(device, *operands); };
}

}  // namespace

Subject::Subject(std::string source, bool trains, bool fuses)
    : source_(std::move(source)), trains_(trains), fuses_(fuses) {
  if (is_op()) {
    if (source_ != kConvolution) FindOp(source_);
    return;
  }
  Require(source_.starts_with("net:") || CanReadTwice(source_),
          "the model is read for each point, so it can't come from {}", source_);
  const Nnet nnet = LoadModel(source_, /*hidden=*/2);
  Require(!nnet.empty(), "{} has no components", source_);
  Require(!trains || std::ranges::any_of(nnet.components(), &Component::is_trainable),
          "{} has nothing to train; try --pass=forward", source_);
  needs_sequences_ = HasTimeStructure(nnet.components(), nnet.network().wiring()) ||
                     std::ranges::any_of(nnet.components(), [](const auto& part) {
                       return part->context() >= Context::kPast;
                     });
}

bool Subject::has_hidden_size() const {
  return is_op() || (source_.starts_with("net:") && source_.find('H') != std::string::npos);
}

std::function<void()> Subject::Prepare(Device& device, const StepSize& size) const {
  if (source_ == kConvolution) return PrepareConvolution(device, size);
  if (is_op()) return PrepareOp(device, source_, size);
  const auto step =
      std::make_shared<ModelStep>(device, LoadModel(source_, size.hidden), size, trains_, fuses_);
  return [&device, step] {
    step->Run();
    device.Join();  // the next step needs the new weights
  };
}

}  // namespace doppio
