// How the template reads and checks a corpus.
#include "cli/tone-corpus.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using CorpusTest = ToneCorpusTest;

TEST_F(CorpusTest, NamesWhatIsWrongWithTheCorpus) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"sed -i 3d text", "text lacks utterances of segments: 1 in all, the first being 'u02'"},
      {"sed -i 3p text", "text repeats keys"},
      {"echo u77 >dev.list", "'u77', which is no utterance"},
      {"echo u01 | tee dev.list >test.list", "in dev and in test"},
      {"sed -i 's/^[a-z]*/\\U&/' lexicon.txt", "the same case"},
      {"sed -i '2,$s/ [a-z]*/&,/g' text", "80 differ only in case or punctuation"},
      {"sed -i '1s/ ab / ab(2) /' text", "has ab(2), which only a lexicon may"},
      {"iconv -f UTF-8 -t UTF-16 text >wide && mv wide text", "text is not text in UTF-8"},
      {R"(tr '\n' '\r' <text >mac && mv mac text)", "carriage return alone"},
      {"rm the*.wav", "the tape.wav"},
      {"rm text", "has wav.scp and text"},
      {"make-grammar --kind=loop lexicon.txt - | sed '$d' >lm.arpa", "cut short"},
      {"echo u01 >test.list.txt", "test.list.txt would be ignored: name it test.list"},
      {"mv lexicon.txt English.dict", "English.dict would be ignored: name it lexicon.txt"},
      {"mkdir test && cp wav.scp test", "both"},
  };
  for (const auto& [damage, message] : cases) {
    Succeed("rm -rf my*");
    WriteCorpus(10);
    Succeed("cd 'my corpus' && " + damage);
    EXPECT_THAT(Failure(Recipe()), AllOf(HasSubstr(message), Not(HasSubstr("Stage 4")))) << damage;
  }
  Succeed("rm -rf my*");
  WriteCorpus(10);
  EXPECT_THAT(Failure(Recipe("--rate 16000")), HasSubstr("run again with --rate 8000"));
  EXPECT_THAT(Failure(Recipe("--cmd nowhere.pl")), HasSubstr("can't run 'nowhere.pl'"));
  EXPECT_THAT(Failure("CUDA_VISIBLE_DEVICES= " + Recipe("--use-gpu yes")),
              AllOf(HasSubstr("GPU"), Not(HasSubstr("Stage"))));
  EXPECT_THAT(Failure(SmallRecipe("", "train_options+=(--max-itres=3)")),
              AllOf(HasSubstr("--max-itres"), Not(HasSubstr("Stage"))));
  EXPECT_THAT(Failure(SmallRecipe("", "pdfs=9")), HasSubstr("pdfs=9 is too few for the 18 states"));
}

TEST_F(CorpusTest, TenSpeakersAreSplitWhole) {
  Succeed(R"(mkdir corpus && cd corpus && for u in {a..j}{1,2}; do
      echo $u $u.wav >>wav.scp; echo $u yes >>text; echo $u ${u:0:1} >>utt2spk; done)");
  EXPECT_EQ(Succeed(R"("$SOURCE/egs/template/local/split-data.sh" /"$PWD"/corpus data &&
                       cat data/{dev,test}/utt2spk && wc -l <data/train/wav.scp)")
                .out,
            "e1 e\ne2 e\nj1 j\nj2 j\n16\n");
  // With fewer speakers left, dev is of utterances.
  EXPECT_EQ(Succeed(R"(printf 'e1\ne2\n' >corpus/test.list &&
                       "$SOURCE/egs/template/local/split-data.sh" /"$PWD"/corpus data &&
                       cat data/{dev,test}/utt2spk)")
                .out,
            "c1 c\ni1 i\ne1 e\ne2 e\n");
}

TEST_F(CorpusTest, FoldersAreTheSets) {
  // Keys may repeat from one set to another, and paths start from the folder or from the corpus.
  Succeed(R"(mkdir -p corpus/{train,test} && cd corpus && touch train/{0..9}.wav a.wav &&
      for u in {0..9}; do echo $u $u.wav >>train/wav.scp; echo $u yes >>train/text; done &&
      echo 0 a.wav >test/wav.scp && echo 0 no >test/text)");
  EXPECT_EQ(Succeed(R"("$SOURCE/egs/template/local/split-data.sh" corpus data &&
                       cat data/{dev,test}/{wav.scp,text} && wc -l <data/train/text)")
                .out,
            "4 corpus/train/4.wav\n4 yes\n0 corpus/a.wav\n0 no\n9\n");
  const std::string recipe = R"("$SOURCE/egs/template/run.sh" --corpus corpus --work work)";
  EXPECT_THAT(Failure(recipe), HasSubstr("Stage 3"));  // whose audio is empty
  EXPECT_EQ(ReadFile("work/data/test/text"), "0 no\n");
  EXPECT_THAT(Failure("mkdir corpus/dev && touch corpus/dev/wav.scp.txt && " + recipe),
              HasSubstr("dev/wav.scp.txt would be ignored"));
  EXPECT_THAT(Failure("rm corpus/dev/* && echo 0 no >corpus/dev/text && echo 0 train/7.wav "
                      ">corpus/dev/wav.scp && " +
                      recipe),
              HasSubstr("7.wav is in train and in dev"));
  EXPECT_THAT(Failure("rm -r corpus/dev && cp -r corpus/test corpus/valid && " + recipe),
              HasSubstr("valid would be ignored: name it dev or test"));
}

}  // namespace
}  // namespace doppio
