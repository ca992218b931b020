// A recogniser as the folder that Vosk loads. docs/reference/recogniser.md lists its files.
#pragma once

#include <string>

#include "recogniser/folder.h"

namespace doppio {

/// The folder `out` appears whole or not at all, and must be new or empty.
void ExportVosk(const RecogniserFolder& recogniser, const std::string& out);

}  // namespace doppio
