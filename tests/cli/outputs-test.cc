// No program overwrites its own input.
#include "feat/test-audio.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class OutputsTest : public SandboxTest {
 protected:
  OutputsTest() {
    WriteCorpus(Path("d"), {30, 40}, 5, 3);
    WriteFile("a.wav", WavFormat{}.File(Voice(1600)));
    WriteFile("wav.scp", "a a.wav\n");
    WriteFile("lexicon", "a A\n");
    WriteFile("text", "u00 a\n");
    WriteFile("matrix", "[ 1 2\n 3 4 ]\n");
    WriteFile("conf", "--binary=false\n");
    Succeed(
        "nnet-initialize net:5,softmax:3 model && nnet-initialize net:5,splice:0 transform &&"
        "hmm-init lexicon hmm && make-grammar --kind=loop lexicon arpa && ln -s lexicon link &&"
        "make-graph hmm lexicon arpa graph && copy-feats ark:d.feats ark,scp:f.ark,f.scp");
  }
};

TEST_F(OutputsTest, AnOutputThatIsAnInputIsRefused) {
  const std::string before = Succeed("cksum *").out;
  for (const char* command : {
           "compute-fbank-feats scp:wav.scp scp:wav.scp",
           "compute-mfcc-feats scp:wav.scp ark:a.wav",
           "compute-fbank-feats scp:wav.scp ark,scp:new.ark,wav.scp",
           "echo 'a cat a.wav |' | compute-fbank-feats scp:- ark:a.wav",
           "copy-feats scp:f.scp ark:f.ark",
           "copy-feats f.ark:4 f.ark",
           "copy-feats 'matrix[0:0]' matrix",
           "feat-to-len ark:d.feats ark,t:d.feats",
           "compute-cmvn-stats ark:- d.feats <d.feats",
           "nnet-train ark:d.feats ark:d.ali model d.ali",
           "nnet-train ark:d.feats 'ark:cat d.ali |' model d.ali",
           "nnet-train --feature-transform=transform ark:d.feats ark:d.ali model transform",
           "nnet-forward model ark:d.feats ark:model",
           "nnet-copy --config=conf model conf",
           "hmm-init lexicon link",
           "hmm-init lexicon '| gzip -c > lexicon'",
           "compute-fbank-feats scp:wav.scp 'ark:| gzip >a.wav'",
           "copy-feats ark:d.feats 'ark:| cat >d.feats'",
           "make-graph hmm lexicon arpa ./arpa",
           "make-grammar lexicon ark:text text",
           "decode-words graph ark:d.feats ark,t:graph",
           "align-words hmm lexicon ark:text ark:d.feats ark,t:text",
           "score-words --details=text ark:text ark:text",
       }) {
    EXPECT_THAT(Failure(command), HasSubstr("would overwrite")) << command;
    ASSERT_EQ(Succeed("cksum *").out, before) << command;
  }
}

// The first two lines name another archive, which is then known to be no output.
TEST_F(OutputsTest, AnOutputThatALaterLineOfAScriptNamesIsRefused) {
  Succeed("cp f.ark a1 && cp f.ark a2");
  WriteFile("out.scp", "u a2\nv new\nw newer\n");
  for (const std::string location : {"a2", "a2:4", "a2:4[0:9]", "a2[0:9]", "a2:4[0|9]", "a2:4[]"}) {
    WriteFile("in.scp", "u a1:4\nv a1:4[0:9]\nw " + location + "\n");
    for (const std::string tables :
         {"scp:in.scp 'ark:| cat >a2'", "scp:in.scp scp:out.scp", "scp,p:in.scp ark:a2"}) {
      SCOPED_TRACE(fmt::format("{} with {}", tables, location));
      EXPECT_THAT(Failure("copy-feats " + tables),
                  AllOf(HasSubstr("line 3"), HasSubstr("would overwrite")));
      ASSERT_TRUE(ReadFile("a2") == ReadFile("f.ark"));
    }
  }
}

TEST_F(OutputsTest, ANewVersionMayReplaceTheOld) {
  Succeed(
      "nnet-train ark:d.feats ark:d.ali model expected && nnet-train ark:d.feats ark:d.ali model "
      "model");
  EXPECT_TRUE(ReadFile("model") == ReadFile("expected"));
  Succeed("copy-feats ark:d.feats ark,t:expected && copy-feats ark:d.feats ark,t:d.feats");
  EXPECT_EQ(ReadFile("d.feats"), ReadFile("expected"));
  Succeed("cp f.ark 17 && copy-feats ark:17 ark,t:17");  // a name, and no offset
  EXPECT_EQ(ReadFile("17"), ReadFile("expected"));
}

}  // namespace
}  // namespace doppio
