#include "fuzz/targets.h"

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>

#include "base/words.h"
#include "convert/nnet3/nnet3-import.h"
#include "criterion/numerator-packing.h"
#include "decoder/bayes-risk.h"
#include "decoder/oracle.h"
#include "feat/audio-stream.h"
#include "feat/test-audio.h"
#include "feat/wave.h"
#include "fst/lattice-file.h"
#include "hmm/hmm-set.h"
#include "hmm/kaldi-hmms.h"
#include "hmm/kaldi-tree.h"
#include "hmm/lexicon.h"
#include "hmm/ngram-model.h"
#include "hmm/transcripts.h"
#include "io/compressed-matrix.h"
#include "io/filename.h"
#include "io/state-exchange.h"
#include "io/table-reader.h"
#include "io/targets.h"
#include "nnet/description.h"
#include "nnet/model/model-file.h"
#include "nnet/model/network-io.h"
#include "nnet/nnet.h"
#include "recogniser/align/typed-words.h"

namespace doppio {
namespace {

using Seeds = std::vector<std::string>;

constexpr const char* kInput = "input";

void WriteFile(const std::string& name, std::string_view bytes) {
  std::remove(name.c_str());  // ext4 writes a file that was truncated to the disk at once
  std::ofstream(name, std::ios::binary) << bytes;
}

template <typename Write>
std::string Written(const Write& write) {
  std::string bytes;
  Output output(&bytes);
  write(output);
  output.Close();
  return bytes;
}

Matrix SmallMatrix() { return {3, 2, {1, -2, 0.5F, 4, 1e-3F, 6}}; }

/// Scripts and prototypes may name commands and files, and random ones must stay in our folder.
void RequireHarmless(std::string_view bytes) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    const bool closes_token = i > 0 && bytes[i - 1] == '<';  // no folder's name ends so
    Require(bytes[i] != '|' && (bytes[i] != '/' || closes_token), "it might reach outside");
  }
}

// Tables

template <typename T>
void AddArchives(Seeds& seeds, const T& value) {
  for (const bool binary : {false, true}) {
    const std::string object = Written([&](Output& out) { Codec<T>::Write(out, value, binary); });
    seeds.push_back(fmt::format("a {0}b {0}", object));
  }
}

Seeds TableSeeds() {
  Seeds seeds;
  AddArchives(seeds, SmallMatrix());
  AddArchives(seeds, DoubleMatrix(2, 2));
  AddArchives(seeds, CompressedMatrix(SmallMatrix()));
  AddArchives(seeds, CompressedMatrix(Matrix(9, 2, Vector(18, 1))));
  AddArchives(seeds, Vector{1, 2});
  AddArchives(seeds, std::vector{0, 3, 3});
  AddArchives(seeds, Posterior::OfAlignment(std::vector{1, 2}));
  AddArchives(seeds, 0.5F);
  return seeds;
}

template <typename T>
bool ReadsAs(const std::string& rspecifier) {
  try {
    for (SequentialReader<T> table(rspecifier); table.Next();) continue;
    RandomAccessReader<T> table(rspecifier);
    for (const char* key : {"b", "a", "c"}) table.Find(key);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void ParseTable(std::string_view /*bytes*/) {
  const std::string table = "ark:input";
  const std::array reads = {ReadsAs<Matrix>(table), ReadsAs<Vector>(table), ReadsAs<Targets>(table),
                            ReadsAs<float>(table), ReadsAs<Posterior>(table)};
  ReadsAs<std::vector<std::string>>(table);
  Require(std::ranges::count(reads, true) > 0, "it is no table");
}

Seeds ScriptSeeds() {
  WriteFile("x.ark", TableSeeds()[1]);
  return {"a x.ark:2\n\nb x.ark:2[0:1]\r\nc x.ark:2[:,1:1]"};
}

void ParseScript(std::string_view bytes) {
  RequireHarmless(bytes);
  Require(ReadsAs<Matrix>("scp:input"), "it is no script");
}

void ParseSpecifier(std::string_view bytes) {
  if (bytes.starts_with('w')) {
    ParseWxfilename(ParseWriteSpecifier(bytes.substr(1)).archive.value_or(""));
    return;
  }
  const std::string name = ParseReadSpecifier(bytes).rxfilename;
  const auto [rxfilename, range] = ParseLocation(name);
  ParseRxfilename(rxfilename);
  if (!range.empty()) SelectRange(SmallMatrix(), range);
}

// Models

Seeds PrototypeSeeds() {
  WriteFile("inner", "<Tanh> <InputDim> 2 <OutputDim> 2\n");
  Seeds seeds = {
      "net:2,splice:1,2*sigmoid:3,relu:2,layernorm,dropout:0.1,softmax:2",
      "net:2,lstm:2,blstm:2,tanh:2",
      "net:2,tdnn:2/-1/2,subsample:2,tdnnf:2/1/1/0.1,head:a,softmax:2,head:b,prefinal:2/1"};
  for (const char* line :
       {"<Input> a 2\n<Input> b 1\n<Node> c <From> a@1,b <Append> <InputDim> 3 <OutputDim> 3\n"
        "<DimRange> <InputDim> 3 <OutputDim> 2 <DimOffset> 1\n<Output> d <From> 2\n<Output> e "
        "<From> c",
        "<LstmProjected> <InputDim> 2 <OutputDim> 2 <CellDim> 3",
        "<BlstmProjected> <InputDim> 2 <OutputDim> 2 <CellDim> 2",
        "<RecurrentComponent> <InputDim> 2 <OutputDim> 2",
        "<Rbm> <InputDim> 2 <OutputDim> 2 <VisibleType> gauss <HiddenType> bern",
        "<BlockSoftmax> <InputDim> 3 <OutputDim> 3 <BlockDims> 1:2",
        "<ConvolutionalComponent> <InputDim> 4 <OutputDim> 6 <PatchDim> 2 <PatchStep> 1 "
        "<PatchStride> 4",
        "<MaxPoolingComponent> <InputDim> 4 <OutputDim> 2 <PoolSize> 2 <PoolStep> 2 <PoolStride> 1",
        "<AddShift> <InputDim> 2 <OutputDim> 2\n<LinearTransform> <InputDim> 2 <OutputDim> 1",
        "<ParallelComponent> <InputDim> 4 <OutputDim> 4 <NestedNnetProto> inner inner "
        "</NestedNnetProto>"})
    seeds.emplace_back(line);
  return seeds;
}

Nnet FromPrototype(std::string_view bytes) {
  WriteFile(kInput, bytes);
  return Nnet::FromPrototype(LoadPrototype(bytes.starts_with("net:") ? bytes : kInput), 1);
}

// A prototype may ask for a model of any size, and gets it.
void ParsePrototype(std::string_view bytes) {
  if (!bytes.starts_with("net:")) RequireHarmless(bytes);
  const auto is_digit = [](char c, bool) { return c >= '0' && c <= '9'; };
  Require(std::ranges::search_n(bytes, 3, true, is_digit).empty(), "it might be large");
  FromPrototype(bytes);
}

Seeds ModelSeeds() {
  Seeds seeds;
  for (const std::string& prototype : PrototypeSeeds()) {
    const Nnet nnet = FromPrototype(prototype);
    for (const bool binary : {false, true}) {
      seeds.push_back(Written([&](Output& output) {
        ObjectWriter writer(output, binary);
        WriteNetwork(writer, nnet.network());
      }));
    }
  }
  const Nnet small = FromPrototype("net:2,splice:0");
  for (const bool binary : {false, true}) {
    WriteModelFile(kInput, binary, small.network(), small.components(), 3);
    std::ifstream file(kInput);
    seeds.emplace_back(std::istreambuf_iterator(file), std::istreambuf_iterator<char>());
  }
  return seeds;
}

/// Kaldi's binary form has the same lines and tokens as its text.
Seeds Nnet3Seeds() {
  Seeds seeds;
  for (const bool binary : {false, true}) {
    seeds.push_back(Written([&](Output& output) {
      ObjectWriter writer(output, binary);
      const auto write = [&](std::string_view tokens) {
        for (const std::string_view token : Split(tokens)) writer.WriteToken(token);
      };
      write("<Nnet3>");
      output.Write(
          "\ninput-node name=ivector dim=1\ninput-node name=input dim=2\n"
          "dim-range-node name=d input-node=input dim-offset=1 dim=1\n"
          "component-node name=a component=a input=Append(Offset(d, -1), ReplaceIndex(ivector, t, "
          "0))\n"
          "component-node name=b component=b input=Sum(Scale(0.5, a), d)\noutput-node name=output "
          "input=b\n\n");
      write("<NumComponents>");
      writer.WriteInt(2);
      write("<ComponentName> a <TdnnComponent> <TimeOffsets>");
      writer.WriteIntVector(std::array{0, 1});
      write("<LinearParams>");
      writer.WriteMatrix(Matrix(1, 4));
      write("<UseNaturalGradient>");
      writer.WriteBool(true);
      write("</TdnnComponent> <ComponentName> b <BatchNormComponent>");
      for (const std::string_view token : {"<Dim>", "<BlockDim>"}) {
        write(token);
        writer.WriteInt(1);
      }
      for (const std::string_view token : {"<Epsilon>", "<TargetRms>", "<Count>"}) {
        write(token);
        writer.WriteFloat(0.5F);
      }
      for (const std::string_view token : {"<StatsMean>", "<StatsVar>"}) {
        write(token);
        writer.WriteVector(Vector{1});
      }
      write("</BatchNormComponent> </Nnet3>");
    }));
  }
  return seeds;
}

// Checkpoints

void Exchange(const StateExchange& state) {
  std::vector<Matrix> list(2, SmallMatrix());
  state.ForEach("list", list, [](const StateExchange& part, Matrix& matrix) { part("m", matrix); });
  double number = 0.1;
  state("number", number);
}

Seeds CheckpointSeeds() {
  SavedState state;
  Exchange(StateExchange::SavingTo(state));
  return {Written([&](Output& output) { WriteState(output, state); })};
}

void ParseCheckpoint(std::string_view /*bytes*/) {
  Input input(kInput);
  const SavedState state = ReadState(input);
  Exchange(StateExchange::RestoringFrom(state));
}

// Words

Seeds ArpaSeeds() {
  return {
      "\\data\\\nngram 1=3\nngram 2=2\n\n\\1-grams:\n-99 <s> -0.3\n-0.5 </s>\n-0.3 a -0.1\n\n"
      "\\2-grams:\n-0.1 <s> a\n-0.2 a </s>\n\n\\end\\\n"};
}

Seeds LexiconSeeds() {
  return {"yes Y EH S\nno N OW\nno N AO\n",
          ";;; c\n# c\nA(2)  EY # c\nb [B] 0.5 B IY sp\nsil [] sil\n",
          "e\u0301\t0.5\t0.1\t1.2\t0.9\te t\nice cream\ta i\nt\tt e #1\nu\tu\n"};
}

Seeds HmmSeeds() {
  return {"doppio-hmms 1\nstates 2 phones SIL A B\nsplit 3 left SIL B\nend\n",
          "doppio-hmms 2\nphone SIL 0,0,0:0.5,1:0.5 1,1,0:0.2,2:0.8\nphone A 0,1,0:0.5,1:0.5\n"
          "split 2 left A <eps>\npdfs 0 1 2 3 2\nend\n",
          "ContextDependency 2 1 ToPdf TE 1 3 ( NULL CE 0 SE -1 [ 0 ] { SE 0 [ 0 2 ] { CE 1 CE 2 } "
          "CE 3 } ) EndContextDependency ",
          "<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 </ForPhones> <State> 0 "
          "<PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> "
          "</TopologyEntry> </Topology> <Triples> 1 1 0 0 </Triples> <LogProbs> [ 0 -0.7 -0.7 ] "
          "</LogProbs> </TransitionModel> "};
}

/// Ours, Kaldi's tree or its TransitionModel.
void ParseHmms(std::string_view bytes) {
  if (bytes.starts_with('<')) {
    TransitionModel::Read(kInput).is_chain();
  } else if (bytes.starts_with("doppio")) {
    TransitionModelOf(HmmSet::Read(kInput));
  } else {
    SymbolTable phones;
    for (const char* phone : {"SIL", "A"}) phones.Add(phone);
    TransitionModelOf(WithKaldiTree(kInput, HmmSet(phones, {ChainOf(1), ChainOf(2)})));
  }
}

Seeds LatticeSeeds() {
  Seeds seeds = {"a \n0 1 3 1 0.5,2\n1 2 4 0\n0 2 5 2 1,1\n2 1,0\n\n"};
  Lattice lattice{{{{1, 1, 0.5, 2, {3, 4}}, {2, 2, 1, 1, {5}}},
                   {{kEpsilon, 2, 0, 1}, {kEpsilon, Lattice::kEnd, 1, 1, {6}}},
                   {{kEpsilon, Lattice::kEnd, 0, 0}}}};
  lattice.Sort();
  AddArchives(seeds, lattice);
  return seeds;
}

void ParseLattices(std::string_view /*bytes*/) {
  SequentialReader<Lattice> table("ark:input");
  for (const auto& entry : table) {
    BestPaths(entry.value, {}, 3);
    WordsWithConfidences(entry.value, {}, /*minimises_risk=*/true);
    NearestSentence(entry.value, std::array{1, 2});
  }
}

void ParseNumerators(std::string_view /*bytes*/) {
  SequentialReader<std::vector<int>> table("ark:input");
  for (const auto& entry : table) {
    const Numerator numerator = ParseNumerator(entry.value);
    PackNumerator(numerator, {1, 3, FewestPhones(numerator) + 2}, 5);
  }
}

void ParseTranscripts(std::string_view /*bytes*/) {
  SequentialReader<Transcript> table("ark:input");
  for (const auto& entry : table) {
    for (const std::string& word : entry.value.words)
      SplitCharacters(FoldCase(WithoutOuterPunctuation(word)));
  }
}

// Audio

Seeds AudioSeeds() {
  const WavFormat format{.channels = 2};
  std::string sphere =
      "NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i 4\nsample_rate -i 8000\n"
      "sample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n";
  sphere.resize(1024 + 8, ' ');
  return {
      format.Riff(format.FormatChunk() + format.DataChunk(Voice(8)) + format.Chunk("LIST", "INFO")),
      WavFormat{.bits = 24, .big_endian = true}.File(Voice(5)), sphere};
}

void ParseAudio(std::string_view bytes) {
  // A command's header is trusted less, but to start one takes long.
  Input input(bytes.size() % 16 == 0 ? "cat input |" : kInput);
  Codec<Wave>::Read(input);
}

void StreamAudio(std::string_view bytes) {
  AudioStream stream({bytes.size() % 16 == 0 ? "cat input |" : kInput, /*is_path=*/false});
  while (stream.Read()) continue;
}

void ParseTypedWords(std::string_view /*bytes*/) {
  WriteFile("lexicon", "a a\nDON'T b\n");
  const Lexicon lexicon("lexicon");
  WordMatcher(lexicon).Read(kInput);
}

}  // namespace

const std::vector<FuzzTarget>& FuzzTargets() {
  static const std::vector<FuzzTarget> targets = {
      {"table", TableSeeds, ParseTable},
      {"script", ScriptSeeds, ParseScript},
      {"specifier",
       [] {
         return Seeds{"ark,s,cs:cat a |", "scp,p:a.ark:17[0:1,1:1]", "wark,scp,t:a.ark,a.scp"};
       },
       ParseSpecifier},
      {"prototype", PrototypeSeeds, ParsePrototype},
      {"model", ModelSeeds, [](std::string_view) { Nnet::Read(kInput).Describe(); }},
      {"nnet3", Nnet3Seeds,
       [](std::string_view) { DescribeNetwork(ImportNnet3(ReadNnet3File(kInput))); }},
      {"checkpoint", CheckpointSeeds, ParseCheckpoint},
      {"arpa", ArpaSeeds, [](std::string_view) { NgramModel::ReadArpa(kInput); }},
      {"lexicon", LexiconSeeds, [](std::string_view) { const Lexicon lexicon(kInput); }},
      {"hmms", HmmSeeds, ParseHmms},
      {"numerator",
       [] {
         return Seeds{"u -1 0 1 0 1 4 0 1 2 2 3 5 1\n",
                      "u -1 0 1 0 1 0 0 0 2 2 3 0 1 1 2 4 5 0 1\n"};
       },
       ParseNumerators},
      {"lattice", LatticeSeeds, ParseLattices},
      {"transcripts", [] { return Seeds{"\uFEFFu «Да», e\u0301\u00A0東京\r\nv\nw a\u00ADb"}; },
       ParseTranscripts},
      {"typed-words", [] { return Seeds{"\uFEFF“Don’t,” a—e\u0301… 3.5\r\n- (A)"}; },
       ParseTypedWords},
      {"audio", AudioSeeds, ParseAudio},
      {"audio-stream", AudioSeeds, StreamAudio}};
  return targets;
}

bool Feed(const FuzzTarget& target, std::string_view bytes) {
  WriteFile(kInput, bytes);
  try {
    target.parse(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace doppio
