// Turns a TDNN or a TDNN-F of Kaldi's nnet3 into a network of ours.
#pragma once

#include "convert/nnet3/nnet3-file.h"
#include "nnet/model/network.h"

namespace doppio {

/// It computes what nnet3-compute does. Nodes keep their names, and `output` is the first output.
Network ImportNnet3(const Nnet3File& file);

}  // namespace doppio
