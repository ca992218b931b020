#include "train/block-averager.h"

#include <utility>

#include "cumatrix/ops/weights.h"
#include "nnet/device-state.h"

namespace doppio {
namespace {

constexpr int kFlatWidth = 4000;  // which no device pads
constexpr std::string_view kLayer = "averaging";

int64_t SizeOf(const Parameter& parameter) { return int64_t{parameter.rows()} * parameter.cols(); }

}  // namespace

BlockAverager::BlockAverager(Device& device, Reducer& reducer, std::vector<Parameter*> parameters,
                             int ranks, float momentum)
    : device_(device),
      reducer_(reducer),
      parameters_(std::move(parameters)),
      ranks_(ranks),
      momentum_(momentum) {
  std::erase_if(parameters_, [](const Parameter* parameter) { return !parameter->is_trainable(); });
  int64_t size = 0;
  for (const Parameter* parameter : parameters_) size += SizeOf(*parameter);
  for (CuMatrix* flat : {&start_, &velocity_, &change_})
    *flat = CuMatrix(device, CeilDiv(size, kFlatWidth), kFlatWidth);
}

void BlockAverager::Begin() {
  if (std::exchange(has_begun_, true)) return;
  Read(start_);
  device_.Run(SetZero{velocity_});
}

void BlockAverager::Merge() {
  const InLayer layer(device_, kLayer, Phase::kUpdate);
  const MatrixView change = change_;
  const MatrixView start = start_;
  const MatrixView velocity = velocity_;
  const float share = 1.0F / ranks_;
  Read(change_);
  device_.Run(AddMat{.alpha = -share, .x = start, .beta = share, .y = change});
  reducer_.Sum({change.data(), size_t(change.rows()) * change.stride()});
  device_.Run(AddMat{.x = change, .beta = 1, .y = start});
  if (momentum_ > 0) {
    device_.Run(AddMat{.x = change, .beta = momentum_, .y = velocity});
    device_.Run(AddMat{.alpha = momentum_, .x = velocity, .beta = 1, .y = start});
  }
  Write(start_);
}

void BlockAverager::End() {
  const InLayer layer(device_, kLayer, Phase::kUpdate);
  has_begun_ = false;
  device_.Run(AddMat{.alpha = -momentum_, .x = velocity_, .beta = 1, .y = start_.view()});
  Write(start_);
}

// A checkpoint follows a Merge(), when the start is the same as the parameters.
void BlockAverager::Exchange(const StateExchange& state) {
  state("has-begun", has_begun_);
  if (!has_begun_) return;
  if (state.restores()) Read(start_);
  if (momentum_ > 0) ExchangeMatrix(state, "velocity", device_, velocity_);
}

template <typename Body>
void BlockAverager::ForEachPart(CuMatrix& flat, const Body& body) {
  float* next = flat.view().data();
  for (Parameter* parameter : parameters_) {
    body(*parameter, MatrixView(next, parameter->rows(), parameter->cols(), parameter->cols()));
    next += SizeOf(*parameter);
  }
}

void BlockAverager::Read(CuMatrix& to) {
  ForEachPart(to, [&](Parameter& parameter, MatrixView part) {
    device_.Run(ReadWeights{parameter.value(), part});
  });
}

void BlockAverager::Write(CuMatrix& from) {
  ForEachPart(from, [&](Parameter& parameter, MatrixView part) {
    device_.Run(WriteWeights{part, parameter.value()});
  });
}

}  // namespace doppio
