// Pooling along the feature axis.
#pragma once

#include "cumatrix/ops/convolution.h"
#include "nnet/component.h"

namespace doppio {

class Pooling : public Component {
 public:
  void Initialize(PrototypeLine& line, InitialValues& values) final {
    Component::Initialize(line, values);
    CheckGeometry();
  }
  void Read(ModelReader& reader) final {
    Component::Read(reader);
    CheckGeometry();
  }

  const PoolGeometry& geometry() const { return geometry_; }

  void Propagate(const Pass& pass) final { pass.device.Run(Pool{pass.in, geometry_, pass.out}); }
  void Backpropagate(const Pass& pass) final {
    pass.device.Run(DiffPool{pass.in, pass.out, pass.out_diff, geometry_, pass.in_diff});
  }

 protected:
  Pooling(std::string_view type, Dims dims, bool takes_maximum)
      : Component(type, dims), geometry_{takes_maximum} {
    Declare({{"<PoolSize>", &geometry_.size},
             {"<PoolStep>", &geometry_.step},
             {"<PoolStride>", &geometry_.stride}});
  }

 private:
  void CheckGeometry() const {
    const auto [takes_maximum, size, step, stride] = geometry_;
    Require(size > 0 && step > 0 && stride > 0,
            "<PoolSize>, <PoolStep> and <PoolStride> must be given, and be positive");
    const int groups = input_dim() / stride;
    Require(input_dim() % stride == 0 && groups >= size && (groups - size) % step == 0,
            "pools of {} groups of {}, {} apart, don't fill the {} inputs", size, stride, step,
            input_dim());
    Require(geometry_.OutputDim(input_dim()) == output_dim(), "the pools give {} values, not {}",
            geometry_.OutputDim(input_dim()), output_dim());
  }

  PoolGeometry geometry_;
};

struct MaxPooling final : Pooling {
  static constexpr std::string_view kType = "<MaxPoolingComponent>";
  explicit MaxPooling(Dims dims) : Pooling(kType, dims, /*takes_maximum=*/true) {}
};

struct AveragePooling final : Pooling {
  static constexpr std::string_view kType = "<AveragePoolingComponent>";
  explicit AveragePooling(Dims dims) : Pooling(kType, dims, /*takes_maximum=*/false) {}
};

}  // namespace doppio
