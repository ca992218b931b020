#include <gmock/gmock.h>
#include <sys/stat.h>

#include "io/table-reader.h"
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using namespace std::string_literals;
using testing::Optional;
using testing::Pointee;

// A table of integers as "a=1 b=2 ".
std::string Listing(const std::string& rspecifier) {
  std::string listing;
  for (const auto& [key, value] : SequentialReader<int>(rspecifier)) {
    listing += fmt::format("{}={} ", key, value);
  }
  return listing;
}

class TableTest : public SandboxTest {
 protected:
  /// Writes a=1, b=2 and c=3 to t.ark and t.scp.
  void WriteAbc(const std::string& flags = "ark,scp") {
    TableWriter<int> writer(fmt::format("{}:{},{}", flags, Path("t.ark"), Path("t.scp")));
    writer.Write("a", 1);
    writer.Write("b", 2);
    writer.Write("c", 3);
    writer.Close();
  }

  std::string Table(const std::string& flags, std::string_view bytes) {
    return flags + ":" + WriteFile("table", bytes);
  }

  std::string PipedTable(const std::string& flags, std::string_view bytes) {
    return flags + ":cat " + WriteFile("table", bytes) + " |";
  }
};

TEST_F(TableTest, ExplainsBadSpecifiers) {
  EXPECT_TRUE(IsTableSpecifier("t,ark:-"));
  EXPECT_FALSE(IsTableSpecifier("feats.ark:12"));
  EXPECT_FALSE(IsTableSpecifier("copy-feats scp:f ark:- |"));
  EXPECT_THAT([] { Listing("feats.ark"); }, FailsWith("'ark:'"));
  EXPECT_THAT([] { Listing("feats.scp"); }, FailsWith("'scp:'"));
  EXPECT_THAT([] { Listing("ark,x:f"); }, FailsWith("unknown flag 'x'"));
  EXPECT_THAT([] { Listing("ark,scp:f"); }, FailsWith("not both"));
  EXPECT_THAT([] { TableWriter<int>("scp,ark:f,g"); }, FailsWith("ark,scp:ARCHIVE,SCRIPT"));
  EXPECT_THAT([] { TableWriter<int>("ark,scp:-,-"); }, FailsWith("needs a file"));
  EXPECT_FALSE(ParseReadSpecifier("ark,s,ns:f").sorted);
}

TEST_F(TableTest, ReadsWhatItWrites) {
  for (const char* flags : {"ark,scp", "ark,t,scp"}) {
    WriteAbc(flags);
    for (const std::string& table :
         {"ark:" + Path("t.ark"), "scp:" + Path("t.scp"), "ark,bg:cat " + Path("t.ark") + " |",
          "scp,bg:" + Path("t.scp")}) {
      EXPECT_EQ(Listing(table), "a=1 b=2 c=3 ") << table;
      RandomAccessReader<int> reader(table);
      EXPECT_THAT(reader.Find("b"), Pointee(2));
      EXPECT_THAT(reader.Find("a"), Pointee(1));
      EXPECT_THAT(reader.Take("c"), Optional(3));
      EXPECT_EQ(reader.Find("z"), nullptr);
      EXPECT_THAT(reader.Take("b"), Optional(2));
      reader.Close();
    }
  }
}

TEST_F(TableTest, TakesTextFromAnyEditor) {
  EXPECT_EQ(Listing(Table("ark",
                          "\xEF\xBB\xBF"
                          "a\t1 \r\n\r\nb \0B\4\2\0\0\0c  3"s)),
            "a=1 b=2 c=3 ");
  const std::string one = WriteFile("one", "1");
  EXPECT_EQ(Listing(Table("scp",
                          "\xEF\xBB\xBF"
                          "a\t" +
                              one + " \r\n \r\n\nb echo 2 |")),
            "a=1 b=2 ");

  RandomAccessReader<std::vector<std::string>> text(Table("ark", "a\r\nb x\ty\r\n"));
  EXPECT_THAT(text.Find("a"), Pointee(testing::IsEmpty()));
  EXPECT_THAT(text.Find("b"), Pointee(testing::ElementsAre("x", "y")));
}

TEST_F(TableTest, NamesThePlaceOfACut) {
  EXPECT_THAT([&] { Listing(Table("ark", "a 1\nb \0B\4\2"s)); },
              FailsWith(Path("table"), "utterance b", "expected 5 bytes but found 2"));
  EXPECT_THAT([&] { Listing(Table("ark", "a 1\nspk")); }, FailsWith("after utterance a", "'spk'"));
  EXPECT_THAT([&] { Listing(Table("ark", "a ")); }, FailsWith("cut short"));
}

TEST_F(TableTest, NamesAStaleOffset) {
  WriteAbc();
  for (const char* offset : {":3", ":999"}) {
    EXPECT_THAT([&] { Listing(Table("scp", "\nb " + Path("t.ark") + offset)); },
                FailsWith("line 2, utterance b", Path("t.ark") + offset, "archive changed"));
  }
}

TEST_F(TableTest, RecognisesTheWrongKindOfFile) {
  WriteAbc();
  EXPECT_THAT([&] { Listing("ark:" + Path("t.scp")); }, FailsWith("needs 'scp:'"));
  EXPECT_THAT([&] { Listing("scp:" + Path("t.ark")); }, FailsWith("needs 'ark:'"));
  EXPECT_THAT([&] { Listing(Table("ark", "\0B\4\1\0\0\0"s)); }, FailsWith("single object"));
  EXPECT_THAT([&] { Listing(Table("ark", "\x1F\x8B\x08")); }, FailsWith("gunzip -c"));
  EXPECT_THAT([&] { Listing(Table("scp", "\x1F\x8B\x08")); }, FailsWith("gunzip -c"));
  EXPECT_THAT([&] { Listing(Table("scp", "a\n")); }, FailsWith("line 1", "a key and a file name"));
}

TEST_F(TableTest, NamesBothPlacesOfARepeatedKey) {
  EXPECT_THAT([&] { Listing(Table("scp", "a echo 1 |\n\na echo 2 |\n")); },
              FailsWith("key a occurs twice", "lines 1 and 3"));
  RandomAccessReader<int> reader(Table("ark", "a 1\nb 2\na 3\n"));
  EXPECT_THAT(reader.Find("a"), Pointee(1));
  EXPECT_THAT([&] { reader.Close(); }, FailsWith("key a occurs twice", "entry 1", "entry 3"));
}

TEST_F(TableTest, PermissiveSkipsALineButEndsAnArchive) {
  EXPECT_EQ(Listing(Table("ark,p", "a 1\nb x\nc 3\n")), "a=1 ");
  const std::string script = Table("scp,p", "a false |\nb echo 2 |\n");
  EXPECT_EQ(Listing(script), "b=2 ");
  EXPECT_EQ(RandomAccessReader<int>(script).Find("a"), nullptr);
}

TEST_F(TableTest, SortedLookupStopsAtTheFirstLaterKey) {
  RandomAccessReader<int> reader("ark,s,cs:echo a 1; echo c 3; sleep 1000 |");
  EXPECT_EQ(reader.Find("b"), nullptr);
  EXPECT_THAT(reader.Find("c"), Pointee(3));
}

TEST_F(TableTest, HoldsFlagsToTheirPromises) {
  RandomAccessReader<int> unsorted(Table("ark,s,cs", "b 2\na 1\n"));
  EXPECT_EQ(unsorted.Find("a"), nullptr);
  EXPECT_THAT([&] { unsorted.Close(); }, FailsWith("a comes after b", "remove 's'"));
  EXPECT_THAT([&] { RandomAccessReader<int>(Table("scp,s", "b f\na f\n")); },
              FailsWith("a comes after b"));

  RandomAccessReader<int> called_sorted(PipedTable("ark,s,cs", "a 1\nb 2\n"));
  EXPECT_THAT(called_sorted.Find("b"), Pointee(2));
  EXPECT_THAT([&] { called_sorted.Find("a"); }, FailsWith("a is wanted after b", "remove 'cs'"));

  RandomAccessReader<int> once(PipedTable("ark,o", "a 1\nb 2\n"));
  EXPECT_THAT(once.Find("b"), Pointee(2));
  EXPECT_THAT(once.Find("a"), Pointee(1));
  EXPECT_THAT([&] { once.Find("b"); }, FailsWith("utterance b", "remove the flag 'o'"));
}

TEST_F(TableTest, ReportsAFailedPipeAfterItsEntries) {
  for (const std::string flags : {"ark", "ark,bg"}) {
    SequentialReader<int> reader(flags + ":echo a 1; exit 3 |");
    EXPECT_TRUE(reader.Next());
    EXPECT_THAT([&] { reader.Next(); }, FailsWith("status 3"));
  }
  RandomAccessReader<int> reader("ark:echo a 1; exit 3 |");
  EXPECT_THAT(reader.Find("a"), Pointee(1));
  EXPECT_THAT([&] { reader.Close(); }, FailsWith("status 3"));
}

TEST_F(TableTest, GoesOnAfterABadEntry) {
  const std::string lines = "a " + Path("missing") + "\nb " + WriteFile("two", "2\n") + "\n";
  for (const char* flags : {"scp", "scp,bg"}) {
    SequentialReader<int> reader(Table(flags, lines));
    EXPECT_THROW(reader.Next(), BadEntry);
    EXPECT_EQ(reader.Next().value_or(TableEntry<int>()).value, 2);
    EXPECT_FALSE(reader.Next());
  }
}

TEST_F(TableTest, BlamesAFailingCommandForItsGarbage) {
  EXPECT_THAT([] { Listing("ark:echo Usage: prog; echo more; exit 2 |"); }, FailsWith("status 2"));
  EXPECT_THAT([] { Listing("ark:yes a x |"); }, FailsWith("utterance a", "'x'"));
}

TEST_F(TableTest, StopsWhileAPipeIsSilent) {
  SequentialReader<int> background("ark,bg:echo a 1; sleep 1000 |");
  EXPECT_TRUE(background.Next());
  background.Close();
  EXPECT_FALSE(background.Next());

  SequentialReader<int> cancelled("ark,p:sleep 1000 |");
  cancelled.Cancel();
  EXPECT_THAT([&] { cancelled.Next(); }, FailsWith("cancelled"));
}

TEST_F(TableTest, TellsItsProgress) {
  for (const char* flags : {"ark", "ark,bg"}) {
    SequentialReader<int> reader(Table(flags, "a 1\nb 2\n"));
    EXPECT_THAT(reader.Progress(), Optional(0));
    reader.Next();
    EXPECT_THAT(reader.Progress(),
                Optional(testing::DoubleNear(0.5, 0.15)));  // give or take a byte
    while (reader.Next()) continue;
    EXPECT_THAT(reader.Progress(), Optional(1));
  }
  EXPECT_EQ(SequentialReader<int>("ark:true |").Progress(), std::nullopt);
}

TEST_F(TableTest, AnEntryCrossesAPipeAtOnce) {
  ASSERT_EQ(mkfifo(Path("fifo").c_str(), 0600), 0);
  TableWriter<Matrix> writer("ark:| cat >" + Path("fifo"));
  SequentialReader<Matrix> reader("ark:" + Path("fifo"));
  const Matrix matrix = RandomMatrix(3, 2, 1);
  writer.Write("a", matrix);
  EXPECT_THAT(reader.Next(), Optional(testing::Field(&TableEntry<Matrix>::value, matrix)));
  writer.Close();
  EXPECT_FALSE(reader.Next());
}

TEST_F(TableTest, WritesWhereAScriptSays) {
  TableWriter<int> strict(Table("scp,t", "a " + Path("a") + "\n"));
  strict.Write("a", 1);
  EXPECT_EQ(ReadFile("a"), "1 \n");
  EXPECT_THAT([&] { strict.Write("b", 2); }, FailsWith("utterance b"));
  EXPECT_NO_THROW(TableWriter<int>("scp,p:" + Path("table")).Write("b", 2));
}

TEST_F(TableTest, RefusesKeysThatCannotBeReadBack) {
  TableWriter<int> writer("ark:" + Path("t.ark"));
  EXPECT_THAT([&] { writer.Write("a b", 1); }, FailsWith("'a b' can't be a key"));
  EXPECT_THAT([&] { writer.Write("", 1); }, FailsWith("can't be a key"));
}

}  // namespace
}  // namespace doppio
