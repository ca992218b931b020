#include <algorithm>
#include <limits>

#include "base/command-line.h"
#include "base/cores.h"
#include "base/in-order.h"
#include "base/log.h"
#include "feat/cmvn.h"
#include "io/codec.h"
#include "recogniser/audio-sources.h"
#include "recogniser/speech-finder.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Print the mean and variance of one speaker's speech, for transcribe-audio --speaker-stats.
Usage:   compute-speaker-stats [options] <recogniser> <audio>...
Example: compute-speaker-stats work/recogniser/dnn anna/*.wav >anna.stats)";

int main(int argc, char** argv) {
  return RunMain("compute-speaker-stats", [&] {
    RecogniserOptions options;
    int channel = AudioInput::kMixChannels;
    int threads = 0;
    CommandLine command_line(kUsage);
    RegisterChannel(command_line, channel);
    options.RegisterSegments(command_line);
    command_line.Add("num-threads", &threads,
                     "Recordings to read at once; 0 means one for each core");
    const std::vector<std::string> arguments =
        command_line.Parse(argc, argv, 2, std::numeric_limits<int>::max());
    Require(threads >= 0, "--num-threads can't be negative");

    const ModelFeatures model((RecogniserFolder(arguments.front())));
    Require(model.normalisation() != Normalisation::kFixed,
            "{} has fixed statistics, and needs none of a speaker", arguments.front());
    const std::vector<AudioSource> sources =
        ListAudioSources(std::span(arguments).subspan(1), channel);
    const int dim = model.training_stats().cols() - 1;
    DoubleMatrix total = EmptyCmvnStats(dim);
    auto next = sources.begin();
    const auto measure = [&](int /*thread*/, const AudioSource& source) {
      DoubleMatrix stats = EmptyCmvnStats(dim);
      InContext(source.place(), [&] {
        ForEachSpeechSegment(source.input, model, options, [&](const AudioSegment& segment) {
          const Matrix features = model.Compute(segment.samples);
          if (!features.empty()) AccumulateCmvnStats(features, /*weights=*/{}, stats);
        });
      });
      return stats;
    };
    InOrder<AudioSource, DoubleMatrix>::Run(
        std::min<int64_t>(threads > 0 ? threads : UsableCores(), std::ssize(sources)),
        {.read = [&] { return next == sources.end() ? std::nullopt : std::optional(*next++); },
         .work = measure,
         .write =
             [&](const DoubleMatrix& stats) {
               std::ranges::transform(total.values(), stats.values(), total.values().begin(),
                                      std::plus());
             },
         .cancel_read = [] {}});
    WriteObject("-", total, /*binary=*/false);
    Log("The statistics are of {:.1f} s of speech", total(0, dim) * model.frame_seconds());
  });
}
