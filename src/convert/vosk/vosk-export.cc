#include "convert/vosk/vosk-export.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/config-text.h"
#include "base/scope-exit.h"
#include "convert/nnet3/nnet3-export.h"
#include "decoder/decode-table.h"
#include "feat/cmvn.h"
#include "feat/dot.h"
#include "feat/extract-features.h"
#include "feat/mfcc.h"
#include "fst/graph-file.h"
#include "fst/symbol-file.h"
#include "hmm/decoding-graph.h"
#include "io/codec.h"
#include "nnet/inference.h"
#include "nnet/input/feature-transform.h"
#include "nnet/model/network.h"
#include "nnet/model/subsampling.h"
#include "recogniser/model-features.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

// Vosk multiplies a lattice's graph costs by this, so the search must weigh the scores as much
// less.
constexpr float kVoskGraphScale = 0.9F;

/// Normalised. A pdf that training never saw gets a huge one, and so is never chosen.
Vector PriorsOf(const RecogniserFolder& recogniser) {
  if (!recogniser.has_priors()) return {};
  Vector priors = ReadObject<Vector>(recogniser.File("final.counts"));
  const double total = std::accumulate(priors.begin(), priors.end(), 0.0);
  for (float& prior : priors)
    prior =
        prior / total < InferenceOptions().prior_floor ? 1e30F : static_cast<float>(prior / total);
  return priors;
}

class VoskExporter {
 public:
  VoskExporter(const RecogniserFolder& recogniser, fs::path folder)
      : recogniser_(recogniser),
        folder_(std::move(folder)),
        features_(recogniser),
        hmms_(HmmSet::Read(recogniser.File("final.hmm"))) {
    recogniser.ReadConfig("forward.conf", inference_);
    recogniser.ReadConfig("decode.conf", decoding_);
  }

  void Run() {
    const Nnet3Builder network = ExportNetwork();
    GraphOptions graph_options;
    recogniser_.ReadConfig("graph.conf", graph_options);
    const GraphBuilder builder(hmms_.WithWordPositions(/*skips_states=*/merged_frames_ > 1),
                               recogniser_.File("lexicon.txt"), graph_options);
    WriteModel(builder.transition_model(), network);
    WriteFeatures();
    WriteGraphFiles(builder);
    WriteSearch(builder);
    if (recogniser_.has_ivectors()) fs::copy(recogniser_.File("ivector"), folder_ / "ivector");
  }

 private:
  std::string File(std::string_view name) const {
    fs::create_directories((folder_ / name).parent_path());
    return folder_ / name;
  }

  Moments TrainingMoments() const {
    Require(features_.has_training_stats(),
            "{} is normalised by speaker, so Vosk needs the mean of typical speech; import it "
            "again with --speech",
            recogniser_.path());
    return ComputeMoments(features_.training_stats());
  }

  /// Vosk takes each output for 30 ms when it gives times, so shorter frames are merged.
  void ChooseFrameRate(int frames_for_output) {
    constexpr double kSeconds = 0.03;
    const double own = frames_for_output * features_.frame_seconds();
    if (frames_for_output == 1 && hmms_.is_plain())
      merged_frames_ = static_cast<int>(std::lround(kSeconds / own));
    Require(std::abs(merged_frames_ * own - kSeconds) < 1e-5,
            "{} has an output every {:g} ms, but Vosk needs one every 30 ms", recogniser_.path(),
            1000 * own);
    frames_for_output_ = frames_for_output * merged_frames_;
  }

  Nnet3Builder ExportNetwork() {
    Nnet model = Nnet::Read(recogniser_.File("final.nnet"));
    // A model from Kaldi gets its MFCCs back, which is all that its transform makes.
    const Nnet transform = ChooseFeatureTransform(
        recogniser_.has_mfcc() ? "" : recogniser_.File("final.feature_transform"), model);
    model.KeepOutputs(std::array{model.network().wiring().outputs.front().name});
    Nnet3ExportOptions options{
        .subsampling = ChooseSubsampling(inference_.frame_subsampling_factor, model),
        .repeats_frames = inference_.repeat_frames,
        .logs_softmax = true};
    ChooseFrameRate(options.repeats_frames ? 1 : options.subsampling);
    options.merged_frames = merged_frames_;
    // Kaldi's online CMVN takes off the mean alone.
    if (recogniser_.normalisation() == Normalisation::kSpeaker) {
      for (const double variance : TrainingMoments().variance)
        options.input_scales.push_back(static_cast<float>(1 / std::sqrt(variance)));
    }
    return InContext(recogniser_.path(), [&] { return ExportNnet3(transform, model, options); });
  }

  void WriteModel(const TransitionModel& transitions, const Nnet3Builder& network) const {
    Output output(File("am/final.mdl"));
    ObjectWriter writer(output, /*binary=*/true);
    transitions.WriteBinary(writer);
    network.Write(writer);
    writer.WriteToken("<LeftContext>");
    writer.WriteInt(network.left_context());
    writer.WriteToken("<RightContext>");
    writer.WriteInt(network.right_context());
    writer.WriteToken("<Priors>");
    writer.WriteVector(PriorsOf(recogniser_));
    output.Close();
  }

  void WriteFeatures() const {
    std::vector<double> mean;
    if (recogniser_.normalisation() != Normalisation::kFixed) mean = TrainingMoments().mean;
    ExtractOptions extraction;
    if (recogniser_.has_mfcc()) {
      MfccOptions mfcc;
      recogniser_.ReadConfig("mfcc.conf", mfcc, extraction);
      fs::copy_file(recogniser_.File("mfcc.conf"), File("conf/mfcc.conf"));
      const Matrix dct = MfccOfFbank(mfcc);
      const Vector log_mel(mean.begin(), mean.end());
      mean.resize(mean.empty() ? 0 : dct.rows());
      for (int k = 0; k < std::ssize(mean); ++k) mean[k] = Dot(dct.Row(k), log_mel);
    } else {
      FbankOptions fbank;
      recogniser_.ReadConfig("fbank.conf", fbank, extraction);
      Require(extraction.vtln_warp == 1, "Vosk has no --vtln-warp");
      WriteBytes(File("conf/fbank.conf"),
                 FormatConfig(fbank) + "--allow-downsample=true\n" +
                     (extraction.allow_upsample ? "--allow-upsample=true\n" : ""));
    }
    if (mean.empty()) return;
    constexpr double kFrames = 1000;  // more than Kaldi takes of them
    DoubleMatrix stats = EmptyCmvnStats(static_cast<int>(mean.size()));
    for (int c = 0; c < std::ssize(mean); ++c) {
      stats(0, c) = kFrames * mean[c];
      stats(1, c) = kFrames * (mean[c] * mean[c] + 1);
    }
    stats.Row(0).back() = kFrames;
    WriteObject(File("am/global_cmvn.stats"), stats, /*binary=*/false);
  }

  void WriteGraphFiles(const GraphBuilder& builder) const {
    const std::string added = recogniser_.File("add-words.txt");
    Graph graph = BuildDecodingGraph(builder, recogniser_.File("lm.arpa.gz"),
                                     fs::file_size(added) > 0 ? added : "");
    WriteBytes(File("graph/words.txt"), FormatSymbols(graph.words));
    // Kaldi has no penalty in its search, and finds the pauses by their phones.
    for (Graph::State& state : graph.states) {
      for (Arc& arc : state.arcs) {
        if (arc.output == kPause) arc.output = kEpsilon;
        if (arc.output != kEpsilon) arc.cost += decoding_.word_penalty;
      }
    }
    WriteGraph(File("graph/HCLG.fst"), {.states = std::move(graph.states), .start = graph.start});

    constexpr std::array<std::string_view, 5> kPlaces = {"begin", "internal", "end", "singleton",
                                                         "nonword"};
    std::vector<std::string> phones = {"<eps>"};
    std::string boundaries;
    for (const std::string& phone : builder.hmms().phones().names()) {
      const auto mark = std::ranges::find_if(
          kWordPositionMarks, [&](std::string_view end) { return phone.ends_with(end); });
      boundaries +=
          fmt::format("{} {}\n", phones.size(), kPlaces[mark - kWordPositionMarks.begin()]);
      phones.push_back(phone);
    }
    WriteBytes(File("graph/phones.txt"), FormatSymbols(phones));
    WriteBytes(File("graph/phones/word_boundary.int"), boundaries);
  }

  void WriteSearch(const GraphBuilder& builder) const {
    const SearchOptions& search = decoding_.search;
    const float scale = search.acoustic_scale > 0               ? search.acoustic_scale
                        : builder.transition_model().is_chain() ? 1
                                                                : 0.1F;
    WriteBytes(File("conf/model.conf"),
               fmt::format(R"(--acoustic-scale={:.4g}
--frame-subsampling-factor={}
--beam={}
--min-active={}
--max-active={}
--lattice-beam=6
--endpoint.silence-phones={}
--endpoint.rule2.min-trailing-silence=0.6
--endpoint.rule3.min-trailing-silence=1
--endpoint.rule4.min-trailing-silence=2
)",
                           kVoskGraphScale * scale * merged_frames_, frames_for_output_,
                           search.beam, search.min_active, search.max_active, kSilence + 1));
  }

  const RecogniserFolder& recogniser_;
  fs::path folder_;
  ModelFeatures features_;
  HmmSet hmms_;
  InferenceOptions inference_;
  DecodeOptions decoding_;
  int merged_frames_ = 1;  // of the network's outputs, in one of Vosk's
  int frames_for_output_ = 1;
};

}  // namespace

void ExportVosk(const RecogniserFolder& recogniser, const std::string& out) {
  Require(recogniser.version() > 1,
          "{} is of version 1, which has no lexicon or language model; egs/steps/change-words.sh "
          "adds them",
          recogniser.path());
  Require(!recogniser.is_ctc(), "{} was trained by CTC, whose blanks within words Vosk can't align",
          recogniser.path());
  const fs::path target = (fs::absolute(out) / "").lexically_normal().parent_path();
  Require(!fs::exists(target) || (fs::is_directory(target) && fs::is_empty(target)),
          "{} exists; remove it, or choose another name", out);
  const fs::path staged = fmt::format("{}.unfinished-{}", target.string(), getpid());
  const ScopeExit tidy([&] {
    std::error_code ignored;
    fs::remove_all(staged, ignored);
  });
  VoskExporter(recogniser, staged).Run();
  fs::rename(staged, target);
}

}  // namespace doppio
