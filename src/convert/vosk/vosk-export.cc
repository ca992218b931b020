#include "convert/vosk/vosk-export.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <optional>

#include "base/scope-exit.h"
#include "convert/nnet3/nnet3-export.h"
#include "convert/vosk/pause-gate.h"
#include "convert/vosk/vosk-features.h"
#include "criterion/priors.h"
#include "decoder/decode-table.h"
#include "feat/extract-features.h"
#include "fst/graph-file.h"
#include "fst/symbol-file.h"
#include "hmm/decoding-graph.h"
#include "io/codec.h"
#include "nnet/inference.h"
#include "nnet/inference/loaded-model.h"
#include "nnet/input/feature-transform.h"
#include "nnet/model/subsampling.h"
#include "recogniser/model-features.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

// Vosk multiplies a lattice's graph costs by this, so the search must weigh the scores as much
// less.
constexpr float kVoskGraphScale = 0.9F;

/// Kaldi takes their logarithms off the scores, and has no scale for them.
Vector PriorsOf(const RecogniserFolder& recogniser, const InferenceOptions& options) {
  if (!recogniser.has_priors()) return {};
  constexpr float kRuledOut = 1e30F;
  Vector priors = ReadLogPriors(recogniser.File("final.counts"), options.prior_floor);
  for (float& prior : priors) prior = std::min(std::exp(options.prior_scale * prior), kRuledOut);
  return priors;
}

/// Vosk takes each output for 30 ms when it gives times, so shorter frames are merged.
struct FrameRate {
  FrameRate(const RecogniserFolder& recogniser, const HmmSet& hmms, int frames_for_score) {
    constexpr double kSeconds = 0.03;
    const double own = frames_for_score * ModelFeatures(recogniser).frame_seconds();
    if (frames_for_score == 1 && hmms.is_plain())
      merged = static_cast<int>(std::lround(kSeconds / own));
    Require(std::abs(merged * own - kSeconds) < 1e-5,
            "{} has an output every {:g} ms, but Vosk needs one every 30 ms", recogniser.path(),
            1000 * own);
    subsampling = frames_for_score * merged;
  }

  int merged = 1;   // of the network's outputs, in one of Vosk's
  int subsampling;  // frames of features for one of those
};

class VoskExporter {
 public:
  VoskExporter(const RecogniserFolder& recogniser, fs::path folder)
      : recogniser_(recogniser), folder_(std::move(folder)) {
    recogniser.ReadConfig("forward.conf", inference_);
    recogniser.ReadConfig("decode.conf", decoding_);
    recogniser.ReadConfig("graph.conf", graph_options_);
  }

  void Run() const {
    for (const char* name : {"am", "conf", "graph/phones"}) fs::create_directories(folder_ / name);
    Nnet model = Nnet::Read(recogniser_.File("final.nnet"));
    const HmmSet hmms = HmmSet::Read(recogniser_.File("final.hmm"));
    const int subsampling = ChooseSubsampling(inference_.frame_subsampling_factor, model);
    const FrameRate rate(recogniser_, hmms, inference_.repeat_frames ? 1 : subsampling);
    const GraphBuilder builder(hmms.WithWordPositions(/*skips_states=*/rate.merged > 1),
                               recogniser_.File("lexicon.txt"), graph_options_);
    Nnet3ExportOptions options{.subsampling = subsampling,
                               .repeats_frames = inference_.repeat_frames,
                               .logs_softmax = true,
                               .merged_frames = rate.merged,
                               .input_scales = WriteVoskFeatures(recogniser_, folder_)};
    if (const std::optional<PauseGate> gate = GateFor(builder))
      options.finish = std::bind_front(&PauseGate::Apply, *gate);
    WriteModel(builder.transition_model(), ExportNetwork(model, options));
    WriteGraphFiles(builder);
    WriteSearch(builder, rate);
  }

 private:
  std::string File(std::string_view name) const { return folder_ / name; }

  std::optional<PauseGate> GateFor(const GraphBuilder& builder) const {
    FbankOptions fbank;
    ExtractOptions extraction;
    recogniser_.ReadConfig("fbank.conf", fbank, extraction);
    // A model with MFCCs came from Kaldi, and goes back with the same nodes.
    if (recogniser_.has_mfcc() || !fbank.use_log_fbank) return std::nullopt;
    return PauseGate(fbank, builder.transition_model(), PriorsOf(recogniser_, inference_));
  }

  Nnet3Builder ExportNetwork(Nnet& model, const Nnet3ExportOptions& options) const {
    // A model from Kaldi gets its MFCCs back, which is all that its transform makes.
    const Nnet transform = ChooseFeatureTransform(
        recogniser_.has_mfcc() ? "" : recogniser_.File("final.feature_transform"), model);
    KeepChosenOutput(model, inference_);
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
    writer.WriteVector(PriorsOf(recogniser_, inference_));
    output.Close();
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

  void WriteSearch(const GraphBuilder& builder, const FrameRate& rate) const {
    const SearchOptions& search = decoding_.search;
    const float scale = search.acoustic_scale > 0
                            ? search.acoustic_scale
                            : UsualAcousticScale(builder.transition_model().is_chain());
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
                           kVoskGraphScale * scale * rate.merged, rate.subsampling, search.beam,
                           search.min_active, search.max_active, kSilence + 1));
  }

  const RecogniserFolder& recogniser_;
  fs::path folder_;
  InferenceOptions inference_;
  DecodeOptions decoding_;
  GraphOptions graph_options_;
};

}  // namespace

void ExportVosk(const RecogniserFolder& recogniser, const std::string& out) {
  Require(recogniser.version() > 1,
          "{} is of version 1, which has no lexicon or language model; egs/steps/change-words.sh "
          "adds them",
          recogniser.path());
  Require(!recogniser.is_ctc(), "{} was trained by CTC, whose blanks within words Vosk can't align",
          recogniser.path());
  const fs::path target = (fs::weakly_canonical(fs::absolute(out)) / "").parent_path();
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
