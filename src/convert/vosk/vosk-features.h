// The files from which Vosk, and Kaldi's online decoder, make a recogniser's features.
#pragma once

#include <filesystem>

#include "matrix/matrix.h"
#include "recogniser/folder.h"

namespace doppio {

/// Writes into `folder`, whose subfolders am and conf must exist. Returns the scales that the
/// network must give its features, if any, since Kaldi's online CMVN takes off the mean alone.
Vector WriteVoskFeatures(const RecogniserFolder& recogniser, const std::filesystem::path& folder);

}  // namespace doppio
