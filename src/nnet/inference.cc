#include "nnet/inference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <utility>
#include <vector>

#include "cumatrix/ops/arithmetic.h"
#include "io/codec.h"
#include "io/object-writer.h"
#include "io/table-writer.h"
#include "nnet/inference/batch-plan.h"
#include "nnet/inference/batch-runner.h"
#include "nnet/inference/feature-queue.h"
#include "nnet/inference/host-outputs.h"
#include "nnet/inference/ivector-table.h"
#include "nnet/inference/loaded-model.h"
#include "nnet/model/subsampling.h"

namespace doppio {

template <>
void Codec<ConstMatrixView>::Write(Output& output, const ConstMatrixView& value, bool binary) {
  ObjectWriter(output, binary).WriteMatrix(value);
}

namespace {

constexpr int kGpuStreams = 64;
// The rows of a batch. An LSTM's products cover one step, so it needs many more to fill a GPU.
constexpr int kMostPaddedRows = 32768;
constexpr int kMostUnpaddedRows = 8192;
// Sorting by length looks this many batches ahead, unless their floats would be more than this.
constexpr int64_t kBatchesInGroup = 4;
constexpr int64_t kMostValuesInPaddedGroup = int64_t{1} << 27;
// Without padding there is nothing to gain from sorting, and less memory is sooner pinned.
constexpr int64_t kMostValuesInUnpaddedGroup = int64_t{1} << 24;

// A chunk has one i-vector, so online ones need Kaldi's chunks to give Kaldi's result.
constexpr int kOnlineIvectorChunk = 50;

InferenceOptions CheckBatching(InferenceOptions options) {
  Require(options.num_streams >= 0, "--num-streams can't be negative");
  Require(options.chunk_size >= InferenceOptions::kChunksIfPossible,
          "--chunk-size can't be negative");
  return options;
}

/// 0 for whole utterances. Each chunk starts at a frame that subsampling keeps.
int ChunkSizeFor(const LoadedModel& loaded, const InferenceOptions& options) {
  const int factor = loaded.subsampling;
  const std::string obstacle = ObstacleToChunks(loaded.transform, loaded.model, factor);
  Require(options.usual_chunk_size > 0, "usual_chunk_size must be positive");
  if (options.chunk_size == InferenceOptions::kChunksIfPossible)
    return obstacle.empty() ? RoundUp(options.online_ivectors.empty() ? options.usual_chunk_size
                                                                      : kOnlineIvectorChunk,
                                      factor)
                            : 0;
  Require(options.chunk_size == 0 || obstacle.empty(), "--chunk-size {}", obstacle);
  // Kaldi rounds up too, and online i-vectors make the chunks matter.
  return RoundUp(std::min(options.chunk_size, 1 << 30), factor);
}

}  // namespace

void InferenceOptions::RegisterResult(CommandLine& command_line) {
  command_line.Add("feature-transform", &feature_transform,
                   "A model to run first, or '' for none; auto: the one that the model records");
  command_line.Add("output", &output,
                   "Which of the model's outputs to write; by default the first");
  command_line.Add("no-softmax", &no_softmax, "Leave a final softmax out, and write logits");
  command_line.Add("apply-log", &apply_log, "Write the logarithm of the output");
  command_line.Add("class-frame-counts", &class_frame_counts,
                   "A vector of counts, whose log priors are taken off the output");
  command_line.Add("prior-scale", &prior_scale, "Scale of the log priors");
  command_line.Add("prior-floor", &prior_floor, "A class with a smaller prior is ruled out");
  command_line.Add(
      kSubsamplingFlag, OrAuto{&frame_subsampling_factor},
      "There is an output for one in so many frames; auto: as the model records, or else 1");
  command_line.Add("repeat-frames", &repeat_frames,
                   "Give the frames in between the nearest output too, as HMMs need it");
}

void InferenceOptions::Register(CommandLine& command_line) {
  RegisterResult(command_line);
  command_line.Add("ivectors", &ivectors, "A table with an i-vector for each utterance or speaker");
  command_line.Add("utt2spk", &utt2spk, "A table of the utterances' speakers, for --ivectors");
  command_line.Add("online-ivectors", &online_ivectors,
                   "A table with a matrix of i-vectors for each utterance");
  command_line.Add("online-ivector-period", &online_ivector_period,
                   "Frames for each row of --online-ivectors");
  command_line.Add("fuse", &fuse, "Run neighbouring components as one op where possible");
  command_line.Add("num-streams", OrAuto{&num_streams},
                   fmt::format("The most utterances in a batch; auto: {} on a GPU and 1 on the CPU",
                               kGpuStreams));
  command_line.Add("chunk-size", OrAuto{&chunk_size, kChunksIfPossible},
                   fmt::format("Run this many frames of an utterance at a time, which bounds the "
                               "memory; 0: no chunks; auto: {}, or {} with --online-ivectors, "
                               "unless the model needs whole utterances",
                               usual_chunk_size, kOnlineIvectorChunk));
}

class Inference::Pipeline {
 public:
  Pipeline(Device& device, Nnet nnet, const InferenceOptions& options)
      : device_(device),
        options_(CheckBatching(options)),
        loaded_(std::move(nnet), options),
        ivectors_(options, IvectorDim(loaded_.model)),
        log_priors_(loaded_.log_priors.empty() ? CuVector() : CuVector(device, loaded_.log_priors)),
        runner_(MakeRunner(
            (loaded_.transform.empty() ? loaded_.model : loaded_.transform).input_dim())),
        outputs_{HostOutputs(device), HostOutputs(device)} {}

  Matrix Run(ConstMatrixView features) {
    CheckInput(features);
    if (features.rows() == 0) return {};
    FitRunnerTo(features);
    Matrix output(runner_->CountRows(features.rows()), runner_->output_dim());
    Vector checks(output.rows());
    const OutputRows rows{output, checks};
    runner_->Run(std::array{BatchRunner::Utterance{features}}, rows);
    device_.Synchronize();
    if (!rows.AreFinite()) CheckOutput(output);
    return output;
  }

  std::span<const ConstMatrixView> RunAll(std::span<const Matrix> features) {
    std::vector<BatchRunner::Utterance> utterances;
    for (const Matrix& frames : features) {
      CheckInput(frames);
      utterances.push_back({frames});
    }
    HostOutputs& outputs = outputs_.front();
    StartBatches(utterances, outputs);
    const std::span<const ConstMatrixView> views = outputs.Wait();
    if (!outputs.AreFinite()) {
      for (const ConstMatrixView output : views) CheckOutput(output);
    }
    return views;
  }

  int frames_per_output() const { return options_.repeat_frames ? 1 : loaded_.subsampling; }

  std::optional<FrameContext> FiniteContext() const {
    const auto is_recurrent = [](const auto& component) {
      return component->context() == Context::kPast;
    };
    if (frames_per_output() != loaded_.subsampling ||
        !ObstacleToChunks(loaded_.transform, loaded_.model, loaded_.subsampling).empty() ||
        std::ranges::any_of(loaded_.transform.components(), is_recurrent) ||
        std::ranges::any_of(loaded_.model.components(), is_recurrent))
      return std::nullopt;
    const auto [left, right] = runner_->ChunkContext();
    return FrameContext{static_cast<int>(left), static_cast<int>(right)};
  }

  Totals RunTable(std::string_view rspecifier, std::string_view wspecifier) {
    FeatureQueue queue(rspecifier, loaded_.check, LimitsOfGroup(), device_.timeline());
    TableWriter<ConstMatrixView> writer(wspecifier);
    Totals totals;
    const auto write = [&](const FeatureQueue::Group& group, const HostOutputs* outputs) {
      try {
        const std::span<const ConstMatrixView> views = outputs->Wait();
        const bool are_finite = outputs->AreFinite();
        for (size_t i = 0; i < group.size(); ++i) {
          if (!are_finite) InContext(queue.Place(group[i].key), [&] { CheckOutput(views[i]); });
          writer.Write(group[i].key, views[i]);
          totals.frames += views[i].rows();
        }
        totals.utterances += std::ssize(group);
      } catch (...) {
        queue.Stop();  // an error must not wait for input that has yet to come
        throw;
      }
    };
    // A GPU runs the next group while a thread waits for this one and writes it.
    const bool overlaps = device_.is_gpu();
    std::future<void> writing;
    const auto finish_writing = [&] {
      if (writing.valid()) device_.WaitForHost(kOutputWaitRow, [&] { writing.get(); });
    };
    for (size_t count = 0;; ++count) {
      FeatureQueue::Group group;
      device_.WaitForData([&] { group = queue.Take(); });
      if (group.empty()) break;
      HostOutputs& outputs = outputs_[overlaps ? count % outputs_.size() : 0];
      StartGroup(group, queue, outputs);
      finish_writing();
      writing = std::async(overlaps ? std::launch::async : std::launch::deferred, write,
                           std::move(group), &outputs);
      if (!overlaps) finish_writing();
    }
    finish_writing();
    queue.Close();
    Require(totals.utterances > 0, "{}: there are no utterances", queue.name());
    ivectors_.Close();
    writer.Close();
    return totals;
  }

 private:
  std::unique_ptr<BatchRunner> MakeRunner(int input_dim) {
    return std::make_unique<BatchRunner>(
        device_, loaded_.transform, loaded_.model, input_dim,
        BatchRunner::Options{.chunk_size = ChunkSizeFor(loaded_, options_),
                             .subsampling = loaded_.subsampling,
                             .repeats = options_.repeat_frames,
                             .ivector_period = std::max(options_.online_ivector_period, 1),
                             .fuse = options_.fuse,
                             .finish = [this](MatrixView output) { ApplyLogAndPriors(output); }});
  }

  /// Without any component, the features say how wide the input is.
  void FitRunnerTo(ConstMatrixView features) {
    if (loaded_.check.dim() == 0 && features.cols() != runner_->input_dim())
      runner_ = MakeRunner(features.cols());
  }

  BatchLimits LimitsOfBatch() const {
    const int usual = device_.is_gpu() ? kGpuStreams : 1;
    const int streams = options_.num_streams > 0 ? options_.num_streams : usual;
    // Without any component, utterances may differ in width and so can't share a matrix.
    return {.utterances = loaded_.check.dim() > 0 ? streams : 1,
            .rows = runner_->pads() ? kMostPaddedRows : kMostUnpaddedRows,
            .chunk_size = runner_->chunk_size(),
            .is_padded = runner_->pads()};
  }

  GroupLimits LimitsOfGroup() const {
    const BatchLimits batch = LimitsOfBatch();
    if (batch.utterances == 1) return {.utterances = 1, .frames = batch.rows};
    const int64_t values = batch.is_padded ? kMostValuesInPaddedGroup : kMostValuesInUnpaddedGroup;
    const int64_t fitting =
        std::max<int64_t>(values / (loaded_.check.dim() + loaded_.output_dim()), 1);
    // In chunks, a batch holds more frames than it has rows.
    const int64_t wanted = options_.chunk_size > 0 ? fitting : kBatchesInGroup * batch.rows;
    return {.utterances = kBatchesInGroup * batch.utterances, .frames = std::min(wanted, fitting)};
  }

  /// The outputs lie in the order in which they run, and their views are in the utterances'.
  void StartBatches(std::span<const BatchRunner::Utterance> all, HostOutputs& outputs) {
    std::vector<int> lengths;
    int total_rows = 0;
    for (const BatchRunner::Utterance& utterance : all) {
      lengths.push_back(utterance.features.rows());
      total_rows += runner_->CountRows(lengths.back());
    }
    const std::vector<std::vector<int>> batches = PlanBatches(lengths, LimitsOfBatch());
    if (!batches.empty()) FitRunnerTo(all[batches.front().front()].features);
    const OutputRows rows = outputs.Begin(total_rows, runner_->output_dim());
    std::vector<ConstMatrixView> views(all.size());
    int end = 0;
    for (const std::vector<int>& batch : batches) {
      const int begin = end;
      std::vector<BatchRunner::Utterance> utterances;
      for (const int i : batch) {
        utterances.push_back(all[i]);
        views[i] = rows.values.RowRange(end, runner_->CountRows(lengths[i]));
        end += views[i].rows();
      }
      runner_->Run(utterances, rows.RowRange(begin, end - begin));
    }
    outputs.End(std::move(views));
  }

  void StartGroup(const FeatureQueue::Group& group, const FeatureQueue& queue,
                  HostOutputs& outputs) {
    std::vector<Matrix> ivectors(group.size());
    std::vector<BatchRunner::Utterance> utterances;
    for (size_t i = 0; const auto& entry : group) {
      ivectors[i] = InContext(queue.Place(entry.key),
                              [&] { return ivectors_.Read(entry.key, entry.value.rows()); });
      utterances.push_back({entry.value, ivectors[i++]});
    }
    StartBatches(utterances, outputs);
  }

  void ApplyLogAndPriors(MatrixView output) {
    if (options_.apply_log) device_.Run(ApplyLog{.floor = kProbabilityFloor, .y = output});
    if (log_priors_.size() > 0) {
      device_.Run(AddVecToRows{.alpha = -options_.prior_scale, .row = log_priors_, .y = output});
    }
  }

  void CheckInput(ConstMatrixView features) const {
    Require(!options_.has_ivectors(), "tables of i-vectors need RunTable()");
    if (features.rows() > 0) loaded_.check(features);
  }

  void CheckOutput(ConstMatrixView output) const {
    const auto bad = FindNonFinite(output);
    if (!bad) return;
    const float value = output(bad->row, bad->col);
    Require(!options_.apply_log || !std::isnan(value),
            "output {} of frame {} is negative or NaN, so the model's outputs are not "
            "probabilities; leave --apply-log out",
            bad->col, bad->row);
    Fail("output {} of frame {} is {}", bad->col, bad->row, value);
  }

  Device& device_;
  InferenceOptions options_;
  LoadedModel loaded_;
  IvectorTable ivectors_;
  CuVector log_priors_;
  std::unique_ptr<BatchRunner> runner_;  // comes after that, to wait for its upload
  std::array<HostOutputs, 2> outputs_;   // one is written while the other is filled
};

Inference::Inference(Device& device, Nnet nnet, const InferenceOptions& options)
    : pipeline_(std::make_unique<Pipeline>(device, std::move(nnet), options)) {}

Inference::~Inference() = default;

Matrix Inference::Run(ConstMatrixView features) { return pipeline_->Run(features); }

std::span<const ConstMatrixView> Inference::RunAll(std::span<const Matrix> utterances) {
  return pipeline_->RunAll(utterances);
}

int Inference::frames_per_output() const { return pipeline_->frames_per_output(); }

std::optional<Inference::FrameContext> Inference::FiniteContext() const {
  return pipeline_->FiniteContext();
}

Inference::Totals Inference::RunTable(std::string_view features_rspecifier,
                                      std::string_view outputs_wspecifier) {
  return pipeline_->RunTable(features_rspecifier, outputs_wspecifier);
}

}  // namespace doppio
