#include "optimizer/parameter.h"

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
  if (is_on_device_) {
    on_device_.Assign(values);
  } else {
    on_host_ = std::move(values);
  }
}

Matrix Parameter::ToHost() const { return is_on_device_ ? on_device_.ToHost() : on_host_; }

void Parameter::MoveTo(Device& device, bool is_split) {
  const Matrix values = is_on_device_ ? ToHost() : std::exchange(on_host_, {});
  on_device_ = WeightsMatrix(device, rows_, cols_, is_split && !is_vector_);
  is_on_device_ = true;
  on_device_.Assign(values);
}

}  // namespace doppio
