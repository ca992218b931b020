// A model's file: its network, and then what it was trained to take.
#pragma once

#include <string_view>

#include "nnet/model/network-io.h"

namespace doppio {

struct ModelFile {
  Network network;
  Components transform;  // runs on the features first
  int subsampling = 1;   // there is an output for one in so many of the transform's frames
};

/// Errors name the file and the component.
ModelFile ReadModelFile(std::string_view rxfilename);

/// Kaldi's reader stops at `</Nnet>`, and the input is recorded after that. Without a transform and
/// subsampling there is no record.
void WriteModelFile(std::string_view wxfilename, bool binary, const Network& network,
                    ComponentList transform = {}, int subsampling = 1);

}  // namespace doppio
