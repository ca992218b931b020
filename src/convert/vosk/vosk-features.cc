#include "convert/vosk/vosk-features.h"

#include <cmath>

#include "base/config-text.h"
#include "feat/cmvn.h"
#include "feat/dot.h"
#include "feat/extract-features.h"
#include "feat/mfcc.h"
#include "io/codec.h"
#include "recogniser/model-features.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

// Vosk has these settings built in. Paths are from the model's folder.
constexpr std::string_view kIvectorConfig = R"(--splice-config=ivector/splice.conf
--cmvn-config=ivector/online_cmvn.conf
--lda-matrix=ivector/final.mat
--global-cmvn-stats=ivector/global_cmvn.stats
--diag-ubm=ivector/final.dubm
--ivector-extractor=ivector/final.ie
--max-count=100
)";

/// Of the filterbanks. Nothing if the model has fixed statistics.
Moments MomentsForSpeakers(const RecogniserFolder& recogniser) {
  if (recogniser.normalisation() == Normalisation::kFixed) return {};
  const ModelFeatures features(recogniser);
  Require(features.has_training_stats(),
          "{} is normalised by speaker, so Vosk needs the mean of typical speech; import it again "
          "with --speech",
          recogniser.path());
  return ComputeMoments(features.training_stats());
}

DoubleMatrix StatsWithMean(const Vector& mean) {
  constexpr double kFrames = 1000;  // more than Kaldi takes of them
  DoubleMatrix stats = EmptyCmvnStats(static_cast<int>(mean.size()));
  for (int c = 0; c < std::ssize(mean); ++c) {
    stats(0, c) = kFrames * mean[c];
    stats(1, c) = kFrames * (mean[c] * mean[c] + 1);
  }
  stats.Row(0).back() = kFrames;
  return stats;
}

}  // namespace

Vector WriteVoskFeatures(const RecogniserFolder& recogniser, const fs::path& folder) {
  const auto write = [&](const std::string& name, std::string_view text) {
    WriteBytes((folder / name).string(), text);
  };
  const Moments moments = MomentsForSpeakers(recogniser);
  Vector mean(moments.mean.begin(), moments.mean.end());
  FbankOptions fbank;
  ExtractOptions extraction;
  recogniser.ReadConfig("fbank.conf", fbank, extraction);
  Require(extraction.vtln_warp == 1, "Vosk has no --vtln-warp");
  std::string options = FormatConfig(fbank);
  if (recogniser.has_mfcc()) {
    MfccOptions mfcc;
    ExtractOptions before_tuning;
    recogniser.ReadConfig("mfcc.conf", mfcc, before_tuning);
    options = FormatConfig(mfcc);
    const Matrix dct = MfccOfFbank(mfcc);
    const Vector log_mel = std::exchange(mean, Vector(mean.empty() ? 0 : dct.rows()));
    for (int k = 0; k < std::ssize(mean); ++k) mean[k] = Dot(dct.Row(k), log_mel);
  }
  const std::string_view type = recogniser.has_mfcc() ? "mfcc" : "fbank";
  write(fmt::format("conf/{}.conf", type),
        fmt::format("{}--allow-downsample=true\n--allow-upsample={}\n", options,
                    extraction.allow_upsample));

  std::string for_kaldi = fmt::format("--feature-type={0}\n--{0}-config=conf/{0}.conf\n", type);
  if (!mean.empty()) {
    WriteObject((folder / "am/global_cmvn.stats").string(), StatsWithMean(mean), /*binary=*/false);
    write("conf/online_cmvn.conf", "--norm-means=true\n");
    for_kaldi += "--cmvn-config=conf/online_cmvn.conf\n--global-cmvn-stats=am/global_cmvn.stats\n";
  }
  if (recogniser.has_ivectors()) {
    fs::copy(recogniser.File("ivector"), folder / "ivector");
    write("conf/ivector_extractor.conf", kIvectorConfig);
    for_kaldi += "--ivector-extraction-config=conf/ivector_extractor.conf\n";
  }
  write("conf/online.conf", for_kaldi);

  Vector scales;
  if (recogniser.normalisation() == Normalisation::kSpeaker) {
    for (const double variance : moments.variance)
      scales.push_back(static_cast<float>(1 / std::sqrt(variance)));
  }
  return scales;
}

}  // namespace doppio
