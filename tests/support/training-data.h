// Small generated corpora, and ways to compare the models that are trained on them.
#pragma once

#include <string>
#include <vector>

#include "matrix/matrix.h"

namespace doppio {

/// Writes <stem>.feats, <stem>.ali and <stem>.post as archives, with the keys u00, u01, ... Runs
/// of five noisy frames share a class, and every corpus has the same classes.
void WriteCorpus(const std::string& stem, const std::vector<int>& lengths, int dim, int classes,
                 int seed = 1);

/// Every matrix and vector of a model file.
std::vector<Matrix> ReadParameters(const std::string& model);

/// How far `actual` ended from `expected`, as a share of the distance that `expected` moved from
/// `initial`: the worst over the arrays of three model files.
double UpdateError(const std::string& initial, const std::string& expected,
                   const std::string& actual);

/// The largest relative error of a matrix in one archive against that in the other.
double TableError(const std::string& actual, const std::string& expected);

/// The number after the last `label` in a log.
double LastNumberAfter(const std::string& log, const std::string& label);

}  // namespace doppio
