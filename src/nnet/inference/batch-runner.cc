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

}  // namespace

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
      uploads_{Uploads(device), Uploads(device)},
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
  device.Synchronize();  // the side stream would not wait for the weights
}

int BatchRunner::chunk_size() const {
  return options_.chunk_size > 0 ? options_.chunk_size : std::numeric_limits<int>::max();
}

int BatchRunner::CountRows(int frames) const {
  return options_.repeats ? frames : CeilDiv(frames, options_.subsampling);
}

// With repeats, each frame gets the nearest step, and the earlier of two.
int BatchRunner::FirstOutputOf(int step, int frames) const {
  const int factor = options_.subsampling;
  if (!options_.repeats) return step;
  return step < CeilDiv(frames, factor) ? std::max(step * factor - (factor - 1) / 2, 0) : frames;
}

void BatchRunner::Run(std::span<const Utterance> utterances, const OutputRows& to) {
  size_t checked = 0;
  for (int begin = 0; begin < utterances.front().features.rows();) {
    const Chunk chunk = Cut(utterances, begin);
    const PackRows packed = RunChunk(chunk);
    if (chunk.is_one_of_many) {
      int first_packed = 0;
      int first_of_utterance = 0;
      for (size_t s = 0; const Window& window : chunk.windows) {
        device_.Run(CopyD2H{
            .from = packed.y.RowRange(first_packed, window.outputs),
            .to = to.values.RowRange(first_of_utterance + window.first_output, window.outputs)});
        first_packed += window.outputs;
        first_of_utterance += CountRows(utterances[s++].features.rows());
      }
    } else {
      device_.Run(CopyD2H{.from = packed.y, .to = to.values});
    }
    device_.Run(
        CopyD2H{.from = packed.checks, .to = to.checks.subspan(checked, packed.checks.size())});
    checked += packed.checks.size();
    begin += chunk.windows.front().frames;
  }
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
    const int first_step = begin / options_.subsampling;
    const int first_output = FirstOutputOf(first_step, features.rows());
    const int end_output = FirstOutputOf(first_step + steps, features.rows());
    const int middle = begin + (steps - 1) * options_.subsampling / 2;
    windows.push_back({.features = features.RowRange(begin - before, before + length + after),
                       .ivector = ivectors.empty()
                                      ? ConstVectorView()
                                      : ivectors.Row(std::min(middle / options_.ivector_period,
                                                              ivectors.rows() - 1)),
                       .context = before,
                       .frames = length,
                       .length = steps,
                       .first_row = pads() ? static_cast<int>(windows.size()) : frames,
                       .first_output = first_output,
                       .outputs = end_output - first_output});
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

ConstMatrixView BatchRunner::UploadFeatures(const Chunk& chunk, Uploads& host) {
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
    host.features.Resize(static_cast<size_t>(rows) * input_dim_);
    const MatrixView packed(host.features.view().data(), rows, input_dim_, input_dim_);
    for_each_window([&](const Window& window, int first, int count) {
      for (int r = 0; r < count; ++r) {
        const auto end =
            std::ranges::copy(window.features.Row(r), packed.Row(first + r).begin()).out;
        std::ranges::copy(window.ivector, end);
      }
    });
  });
  const ConstMatrixView features(Upload(device_, host.features, features_).data(), rows, input_dim_,
                                 input_dim_);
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
void BatchRunner::UploadExamples(const Chunk& chunk, Uploads& host, Randomize& op) {
  host.examples.Resize(0);
  host.pieces.Resize(0);
  int first = 0;
  for (const Window& window : chunk.windows) {
    const int last = first + window.features.rows() - 1;
    host.pieces.Append(
        {static_cast<int>(host.examples.size()), window.length, chunk.begin > 0 ? 1 : 0});
    for (int step = 0; step < (pads() ? 1 : window.length); ++step)
      host.examples.Append({first + window.context + step * options_.subsampling, first, last});
    first = last + 1;
  }
  op.cursor = zero_.data();
  op.examples = Upload(device_, host.examples, examples_);
  if (!pads()) return;
  op.all_pieces = Upload(device_, host.pieces, all_pieces_);
  op.pieces = Reserve(device_, pieces_, host.pieces.size());
}

std::span<const int> BatchRunner::UploadRows(const Chunk& chunk, Uploads& host) {
  const int factor = options_.repeats ? options_.subsampling : 1;
  const int first_step = chunk.begin / options_.subsampling;
  host.rows.Resize(0);
  for (const Window& window : chunk.windows) {
    for (int t = window.first_output; t < window.first_output + window.outputs; ++t) {
      const int step = std::min((t + (factor - 1) / 2) / factor - first_step, window.length - 1);
      host.rows.Append(window.first_row + step * chunk.row_step);
    }
  }
  return Upload(device_, host.rows, rows_);
}

MatrixView BatchRunner::Forward(const Chunk& chunk, Uploads& host) {
  PlanRunner& first = back_.front();
  Randomize gather{.frames = UploadFeatures(chunk, host), .window = first.input_window()};
  UploadExamples(chunk, host, gather);
  const BatchContext batch{
      {.pieces = gather.pieces, .carries_state = pads() && chunk.is_one_of_many}};
  first.Reserve(chunk.rows, batch.sequences.streams());
  first.Begin(chunk.rows, batch);
  gather.y = first.Input();
  front_.Gather(gather);
  first.Forward();
  return back_.size() == 1 ? first.Output() : back_.back().Run(first.Output(), batch);
}

// Only the main stream touches the packed output, so the next chunk need not wait for its copy.
PackRows BatchRunner::RunChunk(const Chunk& chunk) {
  Uploads& host = uploads_[chunks_++ % uploads_.size()];
  host.copied.Wait();
  PackRows pack;
  const auto compute = [&] {
    pack.rows = UploadRows(chunk, host);
    const MatrixView output = Forward(chunk, host);
    options_.finish(output);
    pack.x = output;
  };
  // Ops cost more to time on a side stream, which a short copy does not repay.
  constexpr int64_t kLeastOverlapped = 1 << 18;  // floats
  const bool overlaps = int64_t{chunk.rows} * output_dim_ >= kLeastOverlapped;
  device_.Ahead(
      [&] {
        if (overlaps) compute();
      },
      [&] {
        if (!overlaps) compute();
        host.copied.Set();
        const size_t rows = pack.rows.size();
        pack.y = {Reserve(device_, packed_, rows * output_dim_).data(), static_cast<int>(rows),
                  output_dim_, output_dim_};
        pack.checks = Reserve(device_, checks_, rows);
        device_.Run(pack);
      });
  return pack;
}

}  // namespace doppio
