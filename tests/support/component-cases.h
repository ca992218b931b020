// A small model for each of nnet1's rarer components, from 12 inputs to 6 classes.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace doppio {

struct ComponentCase {
  std::string name;
  std::string prototype;
  std::string trainer;  // with its flags; empty if the model can't be trained
};

const std::vector<ComponentCase>& ComponentCases();

/// Shell commands that write the files which the prototypes name.
std::string MakeNestedFiles();

inline void PrintTo(const ComponentCase& test_case, std::ostream* out) { *out << test_case.name; }

}  // namespace doppio
