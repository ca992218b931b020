#include "nnet/parameter.h"

#include <utility>

namespace doppio {

Parameter::Parameter(std::string name, int rows, int cols, bool is_vector, Learning learning)
    : name_(std::move(name)),
      rows_(rows),
      cols_(cols),
      is_vector_(is_vector),
      learning_(learning) {}

Parameter Parameter::OfMatrix(std::string name, int rows, int cols, Learning learning) {
  return {std::move(name), rows, cols, false, learning};
}

Parameter Parameter::OfVector(std::string name, int size, Learning learning) {
  return {std::move(name), 1, size, true, learning};
}

void Parameter::Assign(Matrix values) {
  if (values.rows() != rows_ || values.cols() != cols_) {
    if (is_vector_) Fail("{} has {} values but should have {}", name_, values.cols(), cols_);
    Fail("{} is {} x {} but should be {} x {}", name_, values.rows(), values.cols(), rows_, cols_);
  }
  if (device_ == nullptr) {
    on_host_ = std::move(values);
  } else {
    device_->Run(CopyH2D{.from = values, .to = value()});
    UpdateRounded(*device_, value());
  }
}

Matrix Parameter::ToHost() const {
  return device_ == nullptr ? on_host_ : doppio::ToHost(*device_, on_device_.values());
}

void Parameter::MoveTo(Device& device, bool with_rounded) {
  Matrix values = device_ == nullptr ? std::exchange(on_host_, {}) : ToHost();
  on_device_ = MixedMatrix(device, rows_, cols_, with_rounded && !is_vector_);
  device_ = &device;
  Assign(std::move(values));
}

}  // namespace doppio
