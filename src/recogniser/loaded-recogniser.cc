#include "recogniser/loaded-recogniser.h"

#include <utility>

#include "io/codec.h"

namespace doppio {
namespace {

std::optional<DoubleMatrix> ReadSpeakerStats(const RecogniserFolder& folder,
                                             const RecogniserOptions& options) {
  const bool has_flags = !options.speaker_stats.empty() || options.prior_frames >= 0;
  Require(!has_flags || folder.normalisation() != Normalisation::kFixed,
          "{} has fixed statistics, and so takes no --prior-frames or --speaker-stats",
          folder.path());
  if (options.speaker_stats.empty()) return std::nullopt;
  return ReadObject<DoubleMatrix>(options.speaker_stats);
}

}  // namespace

Inference OpenNetwork(Device& device, const RecogniserFolder& folder) {
  Require(!folder.has_ivectors(),
          "{} takes i-vectors, which doppio does not make. Run it in Vosk, after export-vosk",
          folder.path());
  InferenceOptions options{.feature_transform = folder.File("final.feature_transform")};
  folder.ReadConfig("forward.conf", options);
  // Even a short recording has a segment that long, so a rare longer one takes no more memory.
  options.usual_chunk_size = 1024;
  options.no_softmax = !folder.gives_likelihoods();
  if (folder.has_priors()) options.class_frame_counts = folder.File("final.counts");
  return {device, Nnet::Read(folder.File("final.nnet")), options};
}

LoadedRecogniser::LoadedRecogniser(Device& own_device, const RecogniserFolder& folder,
                                   RecogniserOptions own_options)
    : device(own_device),
      options(std::move(own_options)),
      features(folder),
      speaker_stats(ReadSpeakerStats(folder, options)),
      network(OpenNetwork(device, folder)),
      words(folder, options) {}

Segment LoadedRecogniser::SegmentOf(const AudioSegment& audio, BeamSearch& search) const {
  const double rate = features.sample_rate();
  Segment segment{.start = audio.first_sample / rate,
                  .end = (audio.first_sample + std::ssize(audio.samples)) / rate};
  words.Finish(search, features.frame_seconds() * network.frames_per_output(), segment);
  return segment;
}

}  // namespace doppio
