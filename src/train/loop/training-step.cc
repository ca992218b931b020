#include "train/loop/training-step.h"

#include "nnet/components/softmax.h"
#include "nnet/model/network.h"

namespace doppio {
namespace {

constexpr std::string_view kLossLayer = "loss";
constexpr std::string_view kOptimizerLayer = "optimizer";
constexpr int kStepsForEachConstraint = 4;  // as in Kaldi

PlanOptions ForLearning(PlanOptions options) {
  options.learns = true;
  return options;
}

/// Marks the parameters of the last component that has any on the way to each output, through the
/// first input of each. Returns the model.
Nnet& WithOutputLayersMarked(Nnet& nnet) {
  const Wiring& wiring = nnet.network().wiring();
  for (const Wiring::Output& output : wiring.outputs) {
    int node = wiring.NodeOf(output.signal);
    while (node >= 0 && nnet.components()[node]->parameters().empty())
      node = wiring.NodeOf(wiring.nodes[node].from.front().signal);
    if (node < 0) continue;
    for (Parameter* parameter : nnet.components()[node]->parameters())
      parameter->learning().is_output = true;
  }
  return nnet;
}

}  // namespace

Objective ObjectiveFor(std::string_view text, const Nnet& nnet, float label_smoothing, bool fuse,
                       const LfMmiOptions& lfmmi, const LatticeLossOptions& lattice) {
  const Network& network = nnet.network();
  const Wiring& wiring = network.wiring();
  std::vector<OutputFacts> outputs;
  for (const auto& [name, signal] : wiring.outputs) {
    const std::string_view type = network.MakerOf(signal)->type();
    const bool is_softmax = type == SoftmaxComponent::kType || type == LogSoftmaxComponent::kType;
    const int offset = wiring.nodes[wiring.NodeOf(signal)].from.front().offset;
    outputs.push_back({name, network.DimOf(signal), is_softmax && offset == 0});
  }
  return Objective::Parse(text, outputs, label_smoothing, fuse, lfmmi, lattice);
}

TrainingStep::TrainingStep(Device& device, Nnet& nnet, Objective objective,
                           const OptimizerOptions& optimizer, const PlanOptions& options,
                           Reducer* reducer)
    : loss_(device, std::move(objective)),
      scored_(FindScored(nnet, loss_.objective())),
      runner_(device, WithOutputLayersMarked(nnet).components(), nnet.network().wiring(),
              ForLearning(options), scored_.outputs),
      optimizer_(device, runner_.Parameters(), optimizer, options.fuse, reducer),
      reducer_(reducer) {}

TrainingStep::Scored TrainingStep::FindScored(const Nnet& nnet, const Objective& objective) {
  const Wiring& wiring = nnet.network().wiring();
  Scored scored;
  for (const Task& task : objective.tasks()) {
    if (task.first_col == 0) {  // or else it shares the output of the task before
      int signal = wiring.outputs[task.output].signal;
      if (task.criterion->takes_logits())
        signal = wiring.nodes[wiring.NodeOf(signal)].from.front().signal;
      scored.outputs.push_back({signal, task.criterion->is_fused()});
    }
    scored.output_of_task.push_back(static_cast<int>(scored.outputs.size()) - 1);
  }
  return scored;
}

void TrainingStep::BeginIteration(const RatePlan& plan, int64_t earlier_steps) {
  optimizer_.BeginIteration(plan);
  runner_.SetTrainingSteps(earlier_steps);
}

bool TrainingStep::Reserve(const CriterionCapacity& capacity) {
  const bool has_moved = runner_.Reserve(capacity.rows, capacity.streams);
  return loss_.Reserve({runner_.capacity(), runner_.streams(), capacity.labels}) || has_moved;
}

void TrainingStep::Run(const BatchTargets& targets, const BatchContext& batch) {
  if (!batch.is_training) return ForwardAndScore(targets, batch);
  // Only the updates need the new rate, and they come after the criteria.
  runner_.device().Beside([&] { optimizer_.BeginStep(batch.sequences.share); });
  ForwardAndScore(targets, batch);
  runner_.device().Join();
  runner_.Backward(optimizer_);
  runner_.EndTrainingStep();
  const InLayer layer(runner_.device(), kOptimizerLayer, Phase::kUpdate);
  optimizer_.EndStep(static_cast<int>(targets.frames.size()));
}

void TrainingStep::ForwardAndScore(const BatchTargets& targets, const BatchContext& batch) {
  BatchContext shared = batch;
  shared.reducer = reducer_;
  const int rows = static_cast<int>(targets.frames.size());
  const Objective& objective = loss_.objective();
  runner_.Begin(rows, shared);
  runner_.Forward();
  const InLayer layer(runner_.device(), kLossLayer, Phase::kForward);
  for (int t = 0; t < std::ssize(scored_.output_of_task); ++t) {
    const Task& task = objective.tasks()[t];
    const int output = scored_.output_of_task[t];
    loss_.Evaluate(
        t, {.device = runner_.device(),
            .input = runner_.Output(output).ColRange(task.first_col, task.width),
            .targets =
                objective.IsDerived(task) ? objective.main_criterion().FrameTargets(rows) : targets,
            .sequences = batch.sequences,
            .diff = runner_.OutputDiff(output).ColRange(task.first_col, task.width),
            .is_training = batch.is_training,
            .bias = runner_.plan().OutputNode(output).bias});
  }
}

void TrainingStep::AfterBatch(int /*frames*/) {
  if (!works_between_batches() || ++steps_since_constraint_ < kStepsForEachConstraint) return;
  steps_since_constraint_ = 0;
  if (!constrain_) {
    constrain_ = runner_.device().Record([this] {
      const InLayer layer(runner_.device(), kOptimizerLayer, Phase::kUpdate);
      optimizer_.Constrain();
    });
  }
  constrain_();
}

// The room for batches counts too: it decides between kernels, which round differently.
void TrainingStep::Exchange(const StateExchange& state) {
  CriterionCapacity capacity{runner_.capacity(), runner_.streams()};
  state("rows", capacity.rows);
  state("streams", capacity.streams);
  Reserve(capacity);
  runner_.Exchange(state);
  optimizer_.Exchange(state.Part("optimizer"));
  if (works_between_batches()) state("steps-since-constraint", steps_since_constraint_);
}

}  // namespace doppio
