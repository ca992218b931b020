// Finds a damaged recogniser before it is given any audio.
#pragma once

#include "recogniser/folder.h"

namespace doppio {

/// Reads the network, the graph and the aligner, and throws if one is damaged. Unless the network
/// takes i-vectors, it also decodes a few frames, which shows that network and graph fit together.
void CheckContents(const RecogniserFolder& folder);

}  // namespace doppio
