#include "recogniser/align/file-aligner.h"

#include "recogniser/loaded-recogniser.h"

namespace doppio {

FileAligner::Network::Network(const RecogniserFolder& folder)
    : device(DeviceOptions::ForWorker()), inference(OpenNetwork(device, folder)) {}

// The transcript says that there is speech, so whispers count too.
FileAligner::FileAligner(const RecogniserFolder& folder, std::string_view lexicon_rxfilename,
                         int threads, bool allows_narrowband)
    : folder_(folder),
      options_{.voiced_only = false, .allow_narrowband = allows_narrowband},
      features_(folder),
      units_(folder.File("final.hmm"), lexicon_rxfilename),
      matcher_(units_.lexicon()),
      networks_(threads) {
  if (folder.has_aligner()) refiner_.emplace(folder, lexicon_rxfilename);
  networks_.front() = std::make_unique<Network>(folder);  // so that a fault is no recording's
}

std::optional<Alignment> FileAligner::Run(int thread, const AudioInput& audio,
                                          std::string_view transcript_rxfilename) {
  if (!networks_[thread]) networks_[thread] = std::make_unique<Network>(folder_);
  Network& network = *networks_[thread];
  const std::vector<TypedWord> words = matcher_.Read(transcript_rxfilename);
  Require(!words.empty(), "{} has no words", transcript_rxfilename);
  const Speech speech = InContext(audio.name, [&] { return Speech(audio, features_, options_); });
  const auto speaker_for = [&](Normalisation kind) {
    return SpeakerNormaliser(kind, features_.training_stats(), options_.prior_frames, speech.stats);
  };

  SpeechFrames frames(speech, network.inference.frames_per_output(), [&](Matrix features) {
    speaker_for(folder_.normalisation()).Apply(features);
    return units_.OnCommonScale(network.inference.Run(features));
  });
  std::optional<Alignment> alignment = Align(units_, words, frames);
  if (!alignment || !refiner_) return alignment;

  SpeechFrames fine_frames(speech, /*step=*/1, [&](Matrix features) {
    speaker_for(Normalisation::kSpeaker).Apply(features);
    return refiner_->mixtures().Scores(network.device, MixtureInputs(features));
  });
  refiner_->Refine(words, fine_frames, *alignment);
  return alignment;
}

}  // namespace doppio
