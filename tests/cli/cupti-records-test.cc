// How the check against CUPTI books its records, on made-up ones.
#include <gmock/gmock.h>

#include "support/sandbox.h"

namespace doppio {
namespace {

using CuptiRecordsTest = SandboxTest;

TEST_F(CuptiRecordsTest, AKernelCountsForItsOpFromWhenItCouldWork) {
  // A warm-up; a graph of A, then B beside C, then D, which is launched once; and a copy
  // that runs beside the graph.
  WriteFile("records",
            "push A\ncall 1\npop\npush closing a profile\npop\n"
            "push A\nnode 11\npop\n"
            "push beside, 1\npush 1 Layer, update\npush B\nnode 12\npop\npop\npop\n"
            "push C\nnode 13\npop\npush join\npop\npush D\nnode 14\npop\n"
            "node 21\nclone 21 11\nclone 22 12\nclone 23 13\nclone 24 14\n"
            "push step\ncall 2\npop\npush Copy\ncall 3\npop\n"
            "push report, iteration 1\npush closing a profile\npop\npop\n"
            "kernel 1 0 1 50\n"
            "kernel 2 21 100 110\nkernel 2 22 105 140\nkernel 2 23 102 130\nkernel 2 24 125 145\n"
            "memory 3 0 120 127\n");
  EXPECT_EQ(Succeed(R"(PYTHONPATH="$SOURCE/tools/bench" python3 -B -c '
from cupti_records import *
for op, seconds in sorted(seconds_by_op(read_records(open("records")), "iteration 1").items()):
    print(op, round(1e9 * seconds))')")
                .out,
            "A 10\nB 30\nC 20\nCopy 7\nD 5\n");
}

}  // namespace
}  // namespace doppio
