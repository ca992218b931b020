// The installation that `make` stages, after it has been moved.
#include <gmock/gmock.h>

#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class InstallTest : public SandboxTest {
 protected:
  InstallTest() { Succeed("cp -a \"$DOPPIO_BIN/../staged\" 'new place'"); }

  /// With nothing of the build folder in the environment, and the installation in $P.
  std::string Outside(const std::string& command) {
    return Succeed("unset DOPPIO_BIN; PATH=/usr/bin:/bin; P=\"$PWD/new place\"; " + command).out;
  }
};

TEST_F(InstallTest, ProgramsTrainWithTheirOwnLibraries) {
  WriteCorpus(Path("data"), {50, 60}, 5, 3);
  EXPECT_THAT(Outside("ldd \"$P/bin/nnet-train\" | grep libdoppio | grep -vc \"$P/\" || true"),
              "0\n");
  EXPECT_THAT(Outside("PATH=$P/lib/doppio/nnet1:$PATH; nnet-initialize net:5,softmax:3 init &&"
                      "nnet-train-frmshuff ark:data.feats ark:data.post init out && nnet-info out"),
              HasSubstr("output-dim 3"));
}

TEST_F(InstallTest, NoProgramHeaderRecipeOrPageIsLeftOut) {
  // nnet-to-onnx is built only where ONNX is installed.
  const std::string list_gaps = R"sh(cd "$SOURCE"
    { ls bin | sed '/nnet-to-onnx/d; s,^,bin/,; s/\.cc$//'
      grep -rl '^// Public header' src | sed s,^src,include/doppio,
      find egs -name work -prune -o \( -name '*.sh' -o -name '*.awk' \) -printf 'share/doppio/%p\n'
      find docs -type f ! -name '.*' -printf 'share/doc/doppio/%p\n'
    } | while read -r file; do [[ -e $P/$file ]] || echo "$file"; done)sh";
  EXPECT_EQ(Outside(list_gaps), "");
}

// As when Open MPI is installed after a build. No source is then newer than the staged tree.
TEST_F(InstallTest, AFileThatJoinsTheInstallationIsBuiltAndStaged) {
  const std::string stage = R"(MAKEFLAGS= make -C "$SOURCE" BUILD="$PWD/b" "$PWD/b/staged")";
  Outside(stage + " INSTALLED=README.md");
  Outside(stage + R"( INSTALLED="$PWD/b/lib/pkgconfig/doppio.pc")");
  EXPECT_TRUE(Exists("b/staged/lib/pkgconfig/doppio.pc"));
  EXPECT_FALSE(Exists("b/staged/share/doc/doppio/README.md"));
}

TEST_F(InstallTest, RunPathsNameNoFolderOfTheBuildMachine) {
  EXPECT_EQ(
      Outside(
          R"(readelf -d "$P"/bin/* "$P"/lib/*.so | grep -oP 'R(UN)?PATH.*\[\K[^]]*' | sort -u)"),
      "$ORIGIN/../lib\n");
}

TEST_F(InstallTest, InstallingReplacesAndRemovesItsOwnFilesAlone) {
  const std::string install =
      "HOME=$PWD DESTDIR='~/a  b' PREFIX=/usr \"$SOURCE/tools/package/install.sh\"";
  WriteFile("a  b/usr/bin/other", "");
  Succeed(install + " 'new place' && rm 'new place/bin/nnet-copy' && " + install + " 'new place'");
  Succeed("'a  b/usr/bin/nnet-info' --version");
  EXPECT_FALSE(Exists("a  b/usr/bin/nnet-copy"));
  EXPECT_EQ(Succeed(install + " >&2 && find 'a  b' ! -type d -o -name doppio").out,
            "a  b/usr/bin/other\n");
  EXPECT_THAT(Failure(install), HasSubstr("no doppio was installed"));
}

TEST_F(InstallTest, RecipesFindTheProgramsAndWorkElsewhere) {
  const std::string where = "/path.sh\"; type -P nnet-train";
  const std::string program = Path("new place/bin/nnet-train") + "\n";
  EXPECT_EQ(Outside("source \"$P/share/doppio/egs" + where), program);
  EXPECT_EQ(Outside("cp -r \"$P/share/doppio/egs\" .; PATH=$PATH:$P/bin; source \"egs" + where),
            program);
  Outside(
      "mkdir corpus; touch corpus/{wav.scp,text}; \"$P/share/doppio/egs/template/run.sh\" --corpus "
      "corpus; true");
  EXPECT_TRUE(Exists("work/template"));
  EXPECT_FALSE(Exists("new place/share/doppio/egs/template/work"));
}

TEST_F(InstallTest, EachManualPageHasTheUsageAndEveryFlag) {
  const std::string list_gaps = R"sh(cd "$P"
    for program in bin/*; do
      page=$(sed 's/\\-/-/g; s/\\&//; s/^.B //; s/=.*//' "share/man/man1/${program#bin/}.1")
      flags=$($program --help 2>&1 | sed -n 's/^  \(--[a-z0-9-]*\).*/\1/p')
      for line in '.SH SYNOPSIS' '.SH EXAMPLE' --version $flags; do
        [[ $page == *$'\n'"$line"$'\n'* ]] || echo "$program lacks $line"
      done
    done)sh";
  EXPECT_EQ(Outside(list_gaps), "");
}

TEST_F(InstallTest, BashCompletesFlagsAndSwitches) {
  const auto complete = [&](const std::string& word) {
    return Outside(fmt::format(
        "source \"$P/share/bash-completion/completions/nnet-copy\"; complete -p nnet-copy >&2 &&"
        "COMP_LINE='nnet-copy {}' && COMP_POINT=${{#COMP_LINE}} &&"
        "_doppio_complete \"$P/bin/nnet-copy\" && echo \"${{COMPREPLY[*]}}\"",
        word));
  };
  EXPECT_EQ(complete("--remove-l"), "--remove-last-components= --remove-last-layers=\n");
  EXPECT_EQ(complete("--binary=f"), "false\n");
  EXPECT_EQ(complete("ark:"), "\n");
}

TEST_F(InstallTest, HeadersIncludeOnlyWhatIsInstalled) {
  const std::string list_gaps = R"sh(cd "$P/include"
    grep -rh '#include "' .
    for header in $(grep -rhoP '#include <\Kdoppio/[^>]*' .); do
      [[ -e $header ]] || echo $header
    done)sh";
  EXPECT_EQ(Outside(list_gaps), "");
  EXPECT_THAT(Outside("find \"$P/include\""),
              AllOf(HasSubstr("nnet/nnet.h"), Not(HasSubstr("train/"))));
}

// fmt 12.2's core.h lacks fmt::format, and nvcc 12.0 can't deduce a launch's shape in a template.
TEST_F(InstallTest, SourcesAvoidWhatOtherVersionsRefuse) {
  EXPECT_EQ(Succeed(R"(cd "$SOURCE"; grep -rl 'include <fmt/core' src bin docs || true)").out, "");
  EXPECT_EQ(
      Succeed(R"(cd "$SOURCE/src/cumatrix/cuda"; grep -lzP 'Launch\([^;{]*,\s*\{\.' * || true)")
          .out,
      "");
}

// `make tests` builds it with the staged installation's pkg-config file alone.
TEST_F(InstallTest, AnOutsideProgramRunsAModelAndTimesItsOwnOps) {
  WriteFile("model", "<Nnet> <AffineTransform> 2 2 [ 2 0\n 0 1 ] [ 0 1 ] </Nnet>");
  WriteFile("feats", "a [ 1 2\n 3 6 ]\n");
  const CommandResult result =
      Succeed("\"$DOPPIO_BIN/../examples/run-model\" --precision=fp32 model ark:feats ark,t:-");
  EXPECT_THAT(result.out, HasSubstr("4 5 ]"));
  EXPECT_THAT(result.err, AllOf(HasSubstr("Profile of all utterances"), HasSubstr("\nAddMatMat ")));
}

}  // namespace
}  // namespace doppio
