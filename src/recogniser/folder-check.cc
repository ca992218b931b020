#include "recogniser/folder-check.h"

#include "hmm/hmm-set.h"
#include "recogniser/align/gaussian-mixtures.h"
#include "recogniser/loaded-recogniser.h"

namespace doppio {

void CheckContents(const RecogniserFolder& folder) {
  if (folder.has_aligner())
    GaussianMixtures::Read(folder.File("aligner.gmm"),
                           HmmSet::Read(folder.File("aligner.hmm")).pdfs());
  const WordSearch words(folder, {});
  if (folder.has_ivectors()) {
    for (const char* name : {"final.feature_transform", "final.nnet"})
      Nnet::Read(folder.File(name));
    return;
  }

  constexpr int kFrames = 10;
  const Matrix features(kFrames, ModelFeatures(folder).training_stats().cols() - 1);
  Device device(DeviceOptions::ForWorker());
  Inference network = OpenNetwork(device, folder);
  InContext(fmt::format("the files of {} don't fit together", folder.path()), [&] {
    BeamSearch search(words.graph());
    search.Begin(words.options());
    search.Advance(network.Run(features));
  });
}

}  // namespace doppio
