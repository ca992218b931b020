// Each of our components as nodes of nnet3.
#pragma once

#include "convert/nnet3/nnet3-builder.h"
#include "nnet/component.h"

namespace doppio {

/// What a component reads.
struct Nnet3Inputs {
  Nnet3Builder::Values edges;  // without the component's own time offsets
  int period;                  // frames for each step of those offsets
  int stride;                  // frames from one of its outputs to the next
};

/// Throws, with the component's type, if nnet3 can't express it.
Nnet3Value AddComponent(Nnet3Builder& builder, const Component& component,
                        const Nnet3Inputs& inputs);

}  // namespace doppio
