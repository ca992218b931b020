#include "hmm/kaldi-tree.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/object-reader.h"
#include "io/whole-input.h"

namespace doppio {
namespace {

constexpr int kPdfClassKey = -1;  // the other keys are places in the window of phones

/// Kaldi has one tree for all phones. A node gives a pdf, asks whether its key's value is in a
/// set, or has a child for each value.
struct Node {
  enum class Kind { kNothing, kPdf, kSet, kTable };

  Kind kind = Kind::kNothing;
  int number = 0;  // the pdf or the key
  std::vector<int> set;
  std::vector<Node> children;  // of a set: yes, and no
};

/// The one unsigned number of the file. In binary, its size is written as negative.
int ReadTableSize(ObjectReader& reader) {
  if (!reader.binary()) return reader.ReadCount("children");
  Require(reader.input().Get() == 256 - sizeof(int), "expected the size of a table");
  int size = 0;
  reader.input().Read(&size, sizeof(size));
  return size;
}

Node ReadNode(ObjectReader& reader, int depth) {
  constexpr int kDeepest = 1000;
  Require(depth < kDeepest, "the tree is more than {} deep", kDeepest);
  const std::string token = reader.ReadToken();
  if (token == "NULL") return {};
  if (token == "CE") return {Node::Kind::kPdf, reader.ReadCount("pdfs")};
  const bool is_set = token == "SE";
  Require(is_set || token == "TE", "expected CE, SE or TE but found {}", Quoted(token));
  Node node{is_set ? Node::Kind::kSet : Node::Kind::kTable, reader.ReadInt()};
  if (is_set) node.set = reader.ReadIntVector();
  const int children = is_set ? 2 : ReadTableSize(reader);
  reader.ExpectToken(is_set ? "{" : "(");
  for (int i = 0; i < children; ++i) node.children.push_back(ReadNode(reader, depth + 1));
  reader.ExpectToken(is_set ? "}" : ")");
  return node;
}

/// Follows Kaldi's tree for one pdf class of one phone, so that only questions about neighbours
/// are left.
class TreeImporter {
 public:
  TreeImporter(HmmSet& hmms, int width, int centre) : hmms_(hmms), width_(width), centre_(centre) {}

  void Run(const Node& root) {
    for (int phone = 0; phone < hmms_.phones().size(); ++phone) {
      for (int c = 0; c < CountPdfClasses(hmms_.TopologyOf(phone)); ++c) {
        state_ = {phone, c};
        Copy(root, hmms_.RootOf(state_));
      }
    }
    hmms_.SetPdfs(std::move(pdfs_));
  }

 private:
  void Copy(const Node& node, int leaf) {
    Require(node.kind != Node::Kind::kNothing, "the tree has no pdf for the phone {}",
            Quoted(hmms_.phones()[state_.phone]));
    if (node.kind == Node::Kind::kPdf) {
      pdfs_.resize(hmms_.leaves());
      pdfs_[leaf] = node.number;
      return;
    }
    const int key = node.number;
    Require(key >= kPdfClassKey && key < width_, "the tree asks about the key {}", key);
    if (key == kPdfClassKey || key == centre_)
      return Copy(ChildFor(node, key == centre_ ? state_.phone + 1 : state_.state), leaf);
    if (node.kind == Node::Kind::kSet) {
      Branch(node.children[0], leaf, key, node.set);
      return Copy(node.children[1], leaf);
    }
    // The edge of the utterance, which is Kaldi's phone 0, is what the others leave.
    for (int value = 1; value <= hmms_.phones().size(); ++value)
      Branch(ChildFor(node, value), leaf, key, {value});
    Copy(ChildFor(node, 0), leaf);
  }

  static const Node& ChildFor(const Node& node, int value) {
    static const Node nothing;
    if (node.kind == Node::Kind::kSet)
      return node.children[std::ranges::count(node.set, value) > 0 ? 0 : 1];
    return value < std::ssize(node.children) ? node.children[value] : nothing;
  }

  void Branch(const Node& child, int leaf, int key, const std::vector<int>& values) {
    Question question{.is_left = key < centre_};
    for (const int value : values) {
      if (value >= 0 && value <= hmms_.phones().size())
        question.phones.push_back(value == 0 ? hmms_.edge() : value - 1);
    }
    std::ranges::sort(question.phones);
    if (!question.phones.empty()) Copy(child, hmms_.Split(leaf, std::move(question)));
  }

  HmmSet& hmms_;
  int width_;
  int centre_;
  PhoneState state_{};
  std::vector<int> pdfs_;  // of each leaf
};

}  // namespace

HmmSet WithKaldiTree(std::string_view rxfilename, HmmSet hmms) {
  return ParseFile(rxfilename, [&](Input& input) {
    ObjectReader reader(input);
    reader.ExpectToken("ContextDependency");
    const int width = reader.ReadCount("phones");
    const int centre = reader.ReadCount("phones");
    Require(centre <= 1 && width > centre && width <= centre + 2,
            "its context is {} phones around number {}, but doppio takes one neighbour on each "
            "side at most",
            width, centre);
    reader.ExpectToken("ToPdf");
    const Node root = ReadNode(reader, 0);
    reader.ExpectToken("EndContextDependency");
    TreeImporter(hmms, width, centre).Run(root);
    return std::move(hmms);
  });
}

}  // namespace doppio
