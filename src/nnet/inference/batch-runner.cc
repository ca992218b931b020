#include "nnet/inference/batch-runner.h"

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

MatrixView RunStages(std::span<ForwardPass> stages, MatrixView signal, const Sequences& sequences) {
  for (ForwardPass& stage : stages) signal = stage.Run(stage.size(), signal, {sequences});
  return signal;
}

void CopyOnHost(ConstMatrixView from, MatrixView to) {
  for (int r = 0; r < from.rows(); ++r) std::ranges::copy(from.Row(r), to.Row(r).begin());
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

BatchRunner::BatchRunner(Device& device, const Nnet& transform, const Nnet& model, Options options)
    : device_(device),
      options_(std::move(options)),
      split_(SplitModel(transform, model, /*in_chunks=*/options_.chunk_size > 0,
                        /*subsamples=*/options_.subsampling > 1)),
      output_dim_((model.empty() ? transform : model).output_dim()),
      host_features_(device),
      host_pieces_(device),
      host_output_(device) {
  const int in_transform = std::min(split_.front_size, transform.size());
  AddStages(transform, in_transform, /*is_transform=*/true);
  AddStages(model, split_.front_size - in_transform, /*is_transform=*/false);
}

void BatchRunner::AddStages(const Nnet& nnet, int front_size, bool is_transform) {
  const auto add = [&](std::vector<ForwardPass>& stages, ComponentList components) {
    if (components.empty()) return;
    stages.emplace_back(
        device_, components, components.front()->input_dim(),
        ForwardOptions{
            .fuse = options_.fuse,
            .may_round = !is_transform,
            .layer_prefix = is_transform ? "transform " : "",
            .first_number = static_cast<int>(components.data() - nnet.components().data()) + 1});
  };
  add(front_, nnet.components().first(front_size));
  add(back_, nnet.components().subspan(front_size));
}

int BatchRunner::chunk_size() const {
  return options_.chunk_size > 0 ? options_.chunk_size : std::numeric_limits<int>::max();
}

std::vector<Matrix> BatchRunner::Run(std::span<const ConstMatrixView> utterances) {
  // The rows are appended, since filling a matrix with zeros first would take as long again.
  const int cols = output_dim_ > 0 ? output_dim_ : utterances.front().cols();
  const auto steps_of = [&](size_t s) {
    return CeilDiv(utterances[s].rows(), options_.subsampling);
  };
  std::vector<Vector> values(utterances.size());
  for (size_t s = 0; s < values.size(); ++s) values[s].reserve(size_t(steps_of(s)) * cols);
  for (int begin = 0; begin < utterances.front().rows();) {
    const Chunk chunk = Cut(utterances, begin);
    const MatrixView batch = RunFront(chunk, UploadFeatures(chunk));
    const MatrixView output = RunStages(back_, batch, UploadSequences(chunk));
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
      output = Repeated(output, options_.subsampling, utterances[s].rows());
    });
  }
  return outputs;
}

BatchRunner::Chunk BatchRunner::Cut(std::span<const ConstMatrixView> utterances, int begin) const {
  std::vector<Window> windows;
  int frames = 0;
  // The last streams end first, so the others keep their numbers, and with them their LSTM state.
  for (const ConstMatrixView features : utterances) {
    const int remaining = features.rows() - begin;
    if (remaining <= 0) break;
    // A window stops short only at a true end, which is where a Splice should repeat a frame.
    const int length = std::min(remaining, chunk_size());
    const int before = static_cast<int>(std::min<int64_t>(split_.left, begin));
    const int after = static_cast<int>(std::min<int64_t>(split_.right, remaining - length));
    windows.push_back({.features = features.RowRange(begin - before, before + length + after),
                       .context = before,
                       .frames = length,
                       .length = CeilDiv(length, options_.subsampling),
                       .first_row = pads() ? static_cast<int>(windows.size()) : frames});
    frames += windows.back().length;
  }
  const int streams = static_cast<int>(windows.size());
  const int rows = pads() ? streams * windows.front().length : frames;
  return {.begin = begin,
          .is_one_of_many = utterances.front().rows() > chunk_size(),
          .windows = std::move(windows),
          .rows = rows,
          .row_step = pads() ? streams : 1};
}

MatrixView BatchRunner::UploadFeatures(const Chunk& chunk) {
  const int cols = chunk.windows.front().features.cols();
  int rows = 0;
  for (const Window& window : chunk.windows) rows += window.features.rows();
  device_.WaitForHost(kPackingRow, [&] {
    host_features_.Resize(static_cast<size_t>(rows) * cols);
    const MatrixView packed(host_features_.view().data(), rows, cols, cols);
    int first = 0;
    for (const Window& window : chunk.windows) {
      CopyOnHost(window.features, packed.RowRange(first, window.features.rows()));
      first += window.features.rows();
    }
  });
  const VectorView features = Reserve(device_, features_, host_features_.size());
  device_.Run(CopyH2D{.from = host_features_, .to = features});
  return {features.data(), rows, cols, cols};
}

Sequences BatchRunner::UploadSequences(const Chunk& chunk) {
  if (!pads()) return {};
  host_pieces_.Resize(0);
  for (const Window& window : chunk.windows) {
    host_pieces_.Append({.length = window.length, .continues = chunk.begin > 0 ? 1 : 0});
  }
  const std::span<StreamPiece> pieces = Reserve(device_, pieces_, host_pieces_.size());
  device_.Run(CopyH2D{.from = host_pieces_, .to = pieces});
  return {.pieces = pieces, .carries_state = chunk.is_one_of_many};
}

MatrixView BatchRunner::RunFront(const Chunk& chunk, MatrixView features) {
  const auto run = [&](const Window& window, int first) {
    const MatrixView all = RunStages(front_, features.RowRange(first, window.features.rows()), {});
    return MatrixView(&all(window.context, 0), window.length, all.cols(),
                      options_.subsampling * all.stride());
  };
  if (chunk.windows.size() == 1 && options_.subsampling == 1) return run(chunk.windows.front(), 0);

  const int cols =
      front_.empty() ? features.cols() : front_.back().components().back()->output_dim();
  const VectorView values = Reserve(device_, batch_, static_cast<size_t>(chunk.rows) * cols);
  const MatrixView batch(values.data(), chunk.rows, cols, cols);
  if (pads()) device_.Run(SetZero{batch});
  int first = 0;
  for (const Window& window : chunk.windows) {
    device_.Run(CopyD2D{.from = run(window, first), .to = chunk.RowsOf(window, batch)});
    first += window.features.rows();
  }
  return batch;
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
