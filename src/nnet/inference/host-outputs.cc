#include "nnet/inference/host-outputs.h"

#include <utility>

#include "matrix/matrix.h"

namespace doppio {

bool OutputRows::AreFinite() const { return !FindNonFinite(AsRow(checks)); }

OutputRows HostOutputs::Begin(int rows, int cols) {
  const size_t size = static_cast<size_t>(rows) * cols;
  float* data = Reserve(size + rows);
  rows_ = {MatrixView(data, rows, cols, cols), VectorView(data + size, rows)};
  return rows_;
}

void HostOutputs::End(std::vector<ConstMatrixView> utterances) {
  utterances_ = std::move(utterances);
  arrival_.Set();
}

std::span<const ConstMatrixView> HostOutputs::Wait() const {
  arrival_.Wait();
  return utterances_;
}

float* HostOutputs::Reserve(size_t size) {
  // The system can't swap pinned memory out, so a very long recording gets ordinary memory. Copies
  // into that are slower, and make the host wait.
  constexpr size_t kMostPinned = size_t{1} << 28;  // floats
  if (size > kMostPinned) return unpinned_.Reserve(size);
  unpinned_ = {};
  if (size > capacity_) {
    const size_t capacity = size + size / 4;  // pinning is slow, and groups differ a little in size
    capacity_ = 0;
    const auto allocate = [&] {
      pinned_.reset();
      pinned_ = device_.Allocate(Memory::kHost, capacity * sizeof(float));
    };
    device_.is_gpu() ? device_.WaitForHost("(pinning memory)", allocate) : allocate();
    capacity_ = capacity;
  }
  return reinterpret_cast<float*>(pinned_.get());
}

}  // namespace doppio
