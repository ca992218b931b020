#include "nnet/inference/batch-runner.h"
#include "nnet/model/network.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace doppio {
namespace {

/// The first `size` elements of an array that grows, and then forgets what it held.
template <typename T>
std::span<T> Reserve(Device& device, CuArray<T>& array, size_t size) {
  if (size > array.size()) {
    array = {};
    array = CuArray<T>(device, size + size / 4);  // batches differ a little in size
  }
  return array.view().first(size);
}

template <typename T>
std::span<T> Upload(Device& device, const PinnedVector<T>& from, CuArray<T>& array) {
  const std::span<T> to = Reserve(device, array, from.size());
  device.Run(CopyH2D{.from = from, .to = to});
  return to;
}

/// The components from `begin` up to `end`, which may lie outside the chain.
ChainPart PartOf(const Nnet& chain, int begin, int end, bool is_transform, bool fuse) {
  begin = std::clamp(begin, 0, chain.size());
  end = std::clamp(end, begin, chain.size());
  return {chain.components().subspan(begin, end - begin),
          {.fuse = fuse,
           .may_round = !is_transform,
           .layer_prefix = is_transform ? "transform " : "",
           .first_number = begin + 1}};
}

void AppendRows(ConstMatrixView rows, Vector& values) {
  for (int r = 0; r < rows.rows(); ++r)
    values.insert(values.end(), rows.Row(r).begin(), rows.Row(r).end());
}

/// For each of `frames`, the nearest of the steps, which stand for one frame in `factor`.
Matrix Repeated(ConstMatrixView steps, int factor, int frames) {
  Vector values;
  values.reserve(static_cast<size_t>(frames) * steps.cols());
  for (int t = 0; t < frames; ++t)
    AppendRows(steps.RowRange(std::min((t + (factor - 1) / 2) / factor, steps.rows() - 1), 1),
               values);
  return {frames, steps.cols(), std::move(values)};
}

}  // namespace

MatrixView BatchRunner::Chunk::RowsOf(const Window& window, MatrixView batch) const {
  return {batch.Row(window.first_row).data(), window.length, batch.cols(),
          row_step * batch.stride()};
}

BatchRunner::BatchRunner(Device& device, const Nnet& transform, const Nnet& model, int input_dim,
                         Options options)
    : device_(device),
      options_(std::move(options)),
      split_(SplitModel(transform, model, /*in_chunks=*/options_.chunk_size > 0,
                        options_.subsampling)),
      input_dim_(input_dim),
      output_dim_(!model.empty()       ? model.output_dim()
                  : !transform.empty() ? transform.output_dim()
                                       : input_dim),
      front_(device,
             {PartOf(transform, 0, split_.front_size, /*is_transform=*/true, options_.fuse),
              PartOf(model, 0, split_.front_size - transform.size(), /*is_transform=*/false,
                     options_.fuse)},
             input_dim),
      host_features_(device),
      host_examples_(device),
      host_pieces_(device),
      host_output_(device),
      zero_(device, 1) {
  const ChainPart rest =
      PartOf(transform, split_.front_size, transform.size(), /*is_transform=*/true, options_.fuse);
  if (!rest.components.empty()) back_.emplace_back(device, rest.components, rest.options);

  auto [components, plan] = PartOf(model, split_.front_size - transform.size(), model.size(),
                                   /*is_transform=*/false, options_.fuse);
  plan.subsampling = options_.subsampling;
  const int size = static_cast<int>(components.size());
  const int dim = components.empty() ? output_dim_ : components.front()->input_dim();
  back_.emplace_back(
      device, components,
      model.network().is_chain() ? Wiring::Chain(size, dim) : model.network().wiring(), plan);
}

int BatchRunner::chunk_size() const {
  return options_.chunk_size > 0 ? options_.chunk_size : std::numeric_limits<int>::max();
}

std::vector<Matrix> BatchRunner::Run(std::span<const Utterance> utterances) {
  // The rows are appended, since filling a matrix with zeros first would take as long again.
  const int cols = output_dim_;
  const auto steps_of = [&](size_t s) {
    return CeilDiv(utterances[s].features.rows(), options_.subsampling);
  };
  std::vector<Vector> values(utterances.size());
  for (size_t s = 0; s < values.size(); ++s) values[s].reserve(size_t(steps_of(s)) * cols);
  for (int begin = 0; begin < utterances.front().features.rows();) {
    const Chunk chunk = Cut(utterances, begin);
    const MatrixView output = RunChunk(chunk);
    options_.finish(output);
    const MatrixView on_host = Download(output);
    device_.WaitForHost(kPackingRow, [&] {
      for (size_t s = 0; s < chunk.windows.size(); ++s)
        AppendRows(chunk.RowsOf(chunk.windows[s], on_host), values[s]);
    });
    begin += chunk.windows.front().frames;
  }
  std::vector<Matrix> outputs;
  outputs.reserve(values.size());
  for (size_t s = 0; s < values.size(); ++s) {
    Matrix& output = outputs.emplace_back(steps_of(s), cols, std::move(values[s]));
    if (!options_.repeats || options_.subsampling == 1) continue;
    device_.WaitForHost(kPackingRow, [&] {
      output = Repeated(output, options_.subsampling, utterances[s].features.rows());
    });
  }
  return outputs;
}

std::pair<int64_t, int64_t> BatchRunner::ChunkContext() const {
  const FrameSpan reach = back_.front().plan().timing().input();
  return {split_.left + std::max(-reach.first, 0), split_.right + std::max(reach.last, 0)};
}

BatchRunner::Chunk BatchRunner::Cut(std::span<const Utterance> utterances, int begin) const {
  const auto [left, right] = ChunkContext();
  std::vector<Window> windows;
  int frames = 0;
  // The last streams end first, so the others keep their numbers, and with them their LSTM state.
  for (const auto& [features, ivectors] : utterances) {
    const int remaining = features.rows() - begin;
    if (remaining <= 0) break;
    // A window stops short only at a true end, which is where a frame should be repeated.
    const int length = std::min(remaining, chunk_size());
    const int before = static_cast<int>(std::min<int64_t>(left, begin));
    const int after = static_cast<int>(std::min<int64_t>(right, remaining - length));
    const int steps = CeilDiv(length, options_.subsampling);
    const int middle = begin + (steps - 1) * options_.subsampling / 2;
    windows.push_back({.features = features.RowRange(begin - before, before + length + after),
                       .ivector = ivectors.empty()
                                      ? ConstVectorView()
                                      : ivectors.Row(std::min(middle / options_.ivector_period,
                                                              ivectors.rows() - 1)),
                       .context = before,
                       .frames = length,
                       .length = steps,
                       .first_row = pads() ? static_cast<int>(windows.size()) : frames});
    frames += windows.back().length;
  }
  const int streams = static_cast<int>(windows.size());
  const int rows = pads() ? streams * windows.front().length : frames;
  return {.begin = begin,
          .is_one_of_many = utterances.front().features.rows() > chunk_size(),
          .windows = std::move(windows),
          .rows = rows,
          .row_step = pads() ? streams : 1};
}

ConstMatrixView BatchRunner::UploadFeatures(const Chunk& chunk) {
  int rows = 0;
  for (const Window& window : chunk.windows) rows += window.features.rows();
  const auto for_each_window = [&](const auto& body) {
    int first = 0;
    for (const Window& window : chunk.windows) {
      body(window, first, window.features.rows());
      first += window.features.rows();
    }
  };
  device_.WaitForHost(kPackingRow, [&] {
    host_features_.Resize(static_cast<size_t>(rows) * input_dim_);
    const MatrixView packed(host_features_.view().data(), rows, input_dim_, input_dim_);
    for_each_window([&](const Window& window, int first, int count) {
      for (int r = 0; r < count; ++r) {
        const auto end =
            std::ranges::copy(window.features.Row(r), packed.Row(first + r).begin()).out;
        std::ranges::copy(window.ivector, end);
      }
    });
  });
  const ConstMatrixView features(Upload(device_, host_features_, features_).data(), rows,
                                 input_dim_, input_dim_);
  if (!front_.transforms_utterances()) return features;

  const int dim = front_.dim();
  const MatrixView transformed(Reserve(device_, transformed_, size_t(rows) * dim).data(), rows, dim,
                               dim);
  for_each_window([&](const Window& /*window*/, int first, int count) {
    front_.Transform(features.RowRange(first, count), {}, transformed.RowRange(first, count));
  });
  return transformed;
}

// A piece needs only its first example.
void BatchRunner::UploadExamples(const Chunk& chunk, Randomize& op) {
  host_examples_.Resize(0);
  host_pieces_.Resize(0);
  int first = 0;
  for (const Window& window : chunk.windows) {
    const int last = first + window.features.rows() - 1;
    host_pieces_.Append(
        {static_cast<int>(host_examples_.size()), window.length, chunk.begin > 0 ? 1 : 0});
    for (int step = 0; step < (pads() ? 1 : window.length); ++step)
      host_examples_.Append({first + window.context + step * options_.subsampling, first, last});
    first = last + 1;
  }
  op.cursor = zero_.data();
  op.examples = Upload(device_, host_examples_, examples_);
  if (!pads()) return;
  op.all_pieces = Upload(device_, host_pieces_, all_pieces_);
  op.pieces = Reserve(device_, pieces_, host_pieces_.size());
}

MatrixView BatchRunner::RunChunk(const Chunk& chunk) {
  PlanRunner& first = back_.front();
  Randomize gather{.frames = UploadFeatures(chunk), .window = first.input_window()};
  UploadExamples(chunk, gather);
  const BatchContext batch{
      {.pieces = gather.pieces, .carries_state = pads() && chunk.is_one_of_many}};
  first.Reserve(chunk.rows, batch.sequences.streams());
  first.Begin(chunk.rows, batch);
  gather.y = first.Input();
  front_.Gather(gather);
  first.Forward();
  return back_.size() == 1 ? first.Output() : back_.back().Run(first.Output(), batch);
}

MatrixView BatchRunner::Download(ConstMatrixView output) {
  // The gaps between the rows come along, since one long copy is much faster than many short ones.
  const ConstVectorView values(output.data(), static_cast<size_t>(output.rows()) * output.stride());
  host_output_.Resize(values.size());
  device_.Run(CopyD2H{.from = values, .to = host_output_});
  device_.Synchronize();
  return {host_output_.view().data(), output.rows(), output.cols(), output.stride()};
}

}  // namespace doppio
