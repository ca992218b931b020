// A matrix or vector of a model.
#pragma once

#include <string>
#include <string_view>

#include "cumatrix/weights-matrix.h"
#include "matrix/matrix.h"

namespace doppio {

/// How the optimiser treats a parameter. A limit of 0 means none.
struct Learning {
  float rate_coef = 1;
  bool has_momentum = true;
  bool is_penalised = false;           // by L1 and L2
  float clip = 0;                      // of each element of the gradient, with its momentum
  float max_norm = 0;                  // of each row
  bool penalties_ignore_coef = false;  // as Kaldi's LinearTransform has it
  float fixed_rate = 0;                // if set, in place of the optimiser's
  bool is_sparse = false;              // a batch changes few rows, so no whole gradient is kept
  bool is_semi_orthogonal = false;     // see Optimizer::Constrain()
  bool is_output = false;              // of the last layer before a loss; see Optimizer
  bool is_statistic = false;           // its component measures it; ranks average it
};

/// The values live in one place: on the host at first, and on a device after MoveTo().
class Parameter {
 public:
  /// Neither allocates, since the shape may come from a damaged file.
  static Parameter OfMatrix(std::string name, int rows, int cols, Learning learning = {});
  static Parameter OfVector(std::string name, int size, Learning learning = {});

  const std::string& name() const { return name_; }
  int rows() const { return rows_; }
  int cols() const { return cols_; }
  int64_t size() const { return int64_t{rows_} * cols_; }
  /// A vector is one row.
  bool is_vector() const { return is_vector_; }

  Learning& learning() { return learning_; }
  const Learning& learning() const { return learning_; }
  bool is_trainable() const { return learning_.rate_coef != 0 || learning_.max_norm > 0; }

  /// Throws if the shape is wrong. On a device the memory stays, so recorded steps remain valid.
  void Assign(Matrix values);
  Matrix ToHost() const;

  /// `is_split` makes a matrix a bfloat16 factor. The device must outlive all use of the values.
  void MoveTo(Device& device, bool is_split);

  /// On the device.
  WeightsView value() { return on_device_.view(); }
  ConstVectorView vector() const { return on_device_.floats().Row(0); }

 private:
  Parameter(std::string name, int rows, int cols, bool is_vector, Learning learning);

  std::string name_;
  int rows_;
  int cols_;
  bool is_vector_;
  Learning learning_;
  Matrix on_host_;
  bool is_on_device_ = false;
  WeightsMatrix on_device_;
};

}  // namespace doppio
