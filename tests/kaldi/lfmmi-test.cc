// LF-MMI's denominator, against Kaldi's programs.
#include "base/text.h"
#include "criterion/denominator.h"
#include "fst/graph-file.h"
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

class KaldiLfMmiTest : public KaldiTest {
 protected:
  static constexpr int kPhones = 5;
  static constexpr int kPdfs = 2 * kPhones;
  static constexpr int kFrames = 24;

  double LogTotalOf(std::string_view graph, const Matrix& y, float leak) const {
    Device device(DeviceOptions{.use_gpu = "no"});
    Denominator denominator(ReadGraph(Path(graph)), kPdfs);
    denominator.CopyTo(device);
    Matrix posteriors(y.rows(), kPdfs);
    float total = 0;
    device.Run(DenominatorPaths{.graph = denominator.view(),
                                .leak = leak,
                                .y = {y},
                                .scratch = {posteriors},
                                .log_totals = {&total, 1}});
    return total;
  }
};

// A network that copies its input makes features its outputs. With one path in the numerator,
// Kaldi's objective is the sum of that path's outputs, less the denominator.
TEST_F(KaldiLfMmiTest, TheDenominatorIsKaldisOnItsGraphAndOnOurs) {
  std::minstd_rand engine(1);
  std::string phones;
  std::string alignments;
  for (int line = 0; line < 60; ++line) {
    phones += fmt::format("\nu{}", line);
    alignments += fmt::format("\nu{}", line);
    for (int i = 0, phone = 0; i < 20; ++i) {
      phone = static_cast<int>(phone + engine() % 3) % kPhones;
      phones += fmt::format(" {}", phone + 1);
      alignments += fmt::format(" {}", 2 * phone);
    }
  }
  WriteFile("phones", phones.substr(1) + "\n");
  WriteFile("ali", alignments.substr(1) + "\n");
  WriteFile("topo", R"(<Topology> <TopologyEntry> <ForPhones> 1 2 3 4 5 </ForPhones>
      <State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>
      <State> 1 </State> </TopologyEntry> </Topology>)");
  WriteFile("config", "input-node name=input dim=10\noutput-node name=output input=input\n");
  const Matrix y = RandomMatrix(kFrames, kPdfs, 1, 4);
  TableWriter<Matrix> writer("ark:" + Path("y"));
  writer.Write("u", y);
  writer.Close();
  Succeed(R"(PATH=$KALDI:$PATH
      gmm-init-mono topo 1 mdl tree && chain-est-phone-lm --num-extra-lm-states=10 ark:phones lm.fst &&
      chain-make-den-fst tree mdl lm.fst their.fst normalization.fst && nnet3-init config raw &&
      { seq 10 | sed 's/.*/0 0 & &/'; echo 0; } | fstcompile >free.fst &&
      echo 'u 2 24' | chain-get-supervision --left-tolerance=0 --right-tolerance=0 tree mdl ark:- ark:- |
        nnet3-chain-get-egs --compress=false --num-frames=24 free.fst ark:y ark:- ark:- |
        nnet3-chain-merge-egs --minibatch-size=1 ark:- ark:egs &&
      hmm-init --lfmmi <(echo a A) hmm && make-denominator --num-extra-lm-states=10 hmm ark:ali our.fst)");
  double numerator = y(0, 2);
  for (int t = 1; t < kFrames; ++t) numerator += y(t, 3);

  for (const char* graph : {"their.fst", "our.fst"}) {
    for (const float leak : {0.1F, 1e-5F}) {
      const std::string objective =
          Succeed(
              fmt::format(
                  R"($KALDI/nnet3-chain-compute-prob --leaky-hmm-coefficient={} raw {} ark:egs 2>&1 |
             sed -n "s/.*log-probability for 'output' is \([^ ]*\) .*/\1/p")",
                  leak, graph))
              .out;
      // Kaldi prints six digits.
      EXPECT_NEAR((numerator - LogTotalOf(graph, y, leak)) / kFrames,
                  ParseNumber<double>(Trim(objective)), 1e-4)
          << graph << " " << leak;
    }
  }
}

}  // namespace
}  // namespace doppio
