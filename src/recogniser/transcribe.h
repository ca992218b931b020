// What transcribe-audio does: runs a recogniser over files and pipes.
#pragma once

#include <span>

#include "recogniser/recogniser.h"
#include "recogniser/transcript-writer.h"

namespace doppio {

/// Files share `threads` threads, and the network runs on batches of their segments. The results
/// keep their order, and are the same for any number of threads. A recording that can't be used is
/// reported to the writer, and the others go on. Returns the seconds of audio.
/// SIGINT and SIGTERM end a live recording in good order, and then this throws Stopped.
double Transcribe(Recogniser& recogniser, std::span<const AudioSource> sources, int threads,
                  TranscriptWriter& writer);

}  // namespace doppio
