#include "base/command-line.h"
#include "base/cores.h"
#include "base/log.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"
#include "recogniser/align/mixture-training.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Train the Gaussian mixtures with which align-audio places boundaries, starting from alignments.
The features are log mel energies, normalised by speaker. They are all held in memory.
Usage:   train-mixtures [options] <hmms> <lexicon> <text-rspecifier> <features-rspecifier> <alignments-rspecifier> <mixtures-out>
Example: train-mixtures mono.hmm lexicon.txt ark:text ark:normalised.ark ark:mono.ali aligner.gmm)";

int main(int argc, char** argv) {
  return RunMain("train-mixtures", [&] {
    GraphOptions graph_options;
    int components = 16;
    int passes = 10;
    int threads = 0;
    CommandLine command_line(kUsage);
    graph_options.Register(command_line);
    command_line.Add("num-components", &components,
                     "The most Gaussians for a pdf; they double after every second pass");
    command_line.Add("num-iters", &passes, "Passes over the data; each but the first realigns it");
    command_line.Add("num-threads", &threads, "Threads to train with; 0 means one for each core");
    const auto [hmms, lexicon, text, features_table, alignments_table, output] =
        command_line.Parse<6>(argc, argv);
    DeclareOutputs({.main = output});
    Require(components >= 1 && components <= 256, "--num-components must be from 1 to 256");
    Require(passes >= 1, "--num-iters must be positive");
    Require(threads >= 0 && threads <= 9999, "--num-threads must be from 0 to 9999");

    const GraphBuilder builder(hmms, lexicon, graph_options);
    RandomAccessReader<Transcript> transcripts(text);
    RandomAccessReader<std::vector<int>> alignments(alignments_table);
    SequentialReader<Matrix> features(features_table);
    std::vector<MixtureUtterance> utterances;
    for (const auto& entry : features) {
      const std::vector<int>* alignment = alignments.Find(entry.key);
      if (alignment == nullptr || alignment->empty()) continue;  // it was too short for its words
      InContext(UtterancePlace(features.name(), entry.key), [&] {
        const Transcript* transcript = transcripts.Find(entry.key);
        Require(transcript != nullptr, "{} has no transcript for it", transcripts.name());
        Require(std::ssize(*alignment) == entry.value.rows(),
                "its {} frames have an alignment of {}", entry.value.rows(), alignment->size());
        Require(!FindNonFinite(entry.value), "it has NaN or infinity");
        for (const int pdf : *alignment) builder.hmms().CheckPdf(pdf);
        utterances.push_back({MixtureInputs(entry.value), transcript->words, *alignment});
      });
    }
    transcripts.Close();
    alignments.Close();
    Require(!utterances.empty(), "no utterance of {} is in {}", features.name(), alignments.name());

    const GaussianMixtures mixtures = TrainMixtures(builder, utterances, components, passes,
                                                    threads > 0 ? threads : UsableCores());
    WriteObject(output, mixtures.weights(), /*binary=*/true);
    Log("Trained {} components for each of {} pdfs on {} utterances", mixtures.components(),
        builder.hmms().pdfs(), utterances.size());
  });
}
