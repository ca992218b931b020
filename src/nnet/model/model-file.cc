#include "nnet/model/model-file.h"

#include "io/input.h"
#include "io/output.h"
#include "io/whole-input.h"
#include "nnet/model/subsampling.h"

namespace doppio {
namespace {

constexpr std::string_view kBegin = "<TrainedInput>";
constexpr std::string_view kEnd = "</TrainedInput>";
constexpr std::string_view kVersionToken = "<Version>";
constexpr std::string_view kSubsampling = "<FrameSubsamplingFactor>";
constexpr std::string_view kTransform = "<FeatureTransform>";
constexpr int kVersion = 1;

/// Anything else that follows a model is passed over, as in Kaldi.
bool AtRecord(ModelReader& reader) {
  if (reader.objects().Peek() != '<') return false;
  const std::string_view ahead = reader.objects().input().Lookahead(kBegin.size());
  return kBegin.starts_with(ahead.substr(0, kBegin.size()));
}

void ReadRecord(ModelReader& reader, ModelFile& file) {
  reader.Expect(kBegin);
  reader.Expect(kVersionToken);
  const int version = reader.objects().ReadInt();
  Require(version == kVersion, "its version is {}, but this release reads version {}", version,
          kVersion);
  reader.Expect(kSubsampling);
  file.subsampling = reader.objects().ReadInt();
  CheckSubsampling(file.subsampling);
  reader.Expect(kTransform);
  file.transform = ReadComponents(reader);
  reader.Expect(kEnd);
}

}  // namespace

ModelFile ReadModelFile(std::string_view rxfilename) {
  return ParseFile(rxfilename, [](Input& input) {
    ModelReader reader(input);
    ModelFile file;
    file.network = ReadNetwork(reader);
    if (AtRecord(reader)) InContext(std::string(kBegin), [&] { ReadRecord(reader, file); });
    return file;
  });
}

void WriteModelFile(std::string_view wxfilename, bool binary, const Network& network,
                    ComponentList transform, int subsampling) {
  Output output(wxfilename);
  ObjectWriter writer(output, binary);
  InContext(output.name(), [&] {
    WriteNetwork(writer, network);
    if (transform.empty() && subsampling == 1) return;
    writer.WriteToken(kBegin);
    writer.WriteToken(kVersionToken);
    writer.WriteInt(kVersion);
    writer.WriteToken(kSubsampling);
    writer.WriteInt(subsampling);
    writer.WriteToken(kTransform);
    writer.EndLine();
    WriteComponents(writer, transform);
    writer.WriteToken(kEnd);
    writer.EndLine();
  });
  output.Close();
}

}  // namespace doppio
