#include "support/training-data.h"

#include <algorithm>
#include <random>

#include "io/table-reader.h"
#include "io/table-writer.h"
#include "nnet/nnet.h"
#include "optimizer/parameter.h"
#include "support/matrices.h"

namespace doppio {

void WriteCorpus(const std::string& stem, const std::vector<int>& lengths, int dim, int classes,
                 int seed) {
  const Matrix means = RandomMatrix(classes, dim, 0);
  std::mt19937 random(seed);
  TableWriter<Matrix> features("ark:" + stem + ".feats");
  TableWriter<std::vector<int>> alignments("ark:" + stem + ".ali");
  TableWriter<Posterior> posteriors("ark:" + stem + ".post");
  for (size_t u = 0; u < lengths.size(); ++u) {
    Matrix frames = RandomMatrix(lengths[u], dim, static_cast<int>(random() / 2), 0.7F);
    std::vector<int> labels;
    Posterior posterior;
    for (int t = 0; t < lengths[u]; ++t) {
      labels.push_back(t % 5 == 0 ? static_cast<int>(random() % classes) : labels.back());
      for (int c = 0; c < dim; ++c) frames(t, c) += means(labels.back(), c);
      posterior.Add({labels.back(), 1});
      posterior.EndFrame();
    }
    const std::string key = fmt::format("u{:02}", u);
    features.Write(key, frames);
    alignments.Write(key, labels);
    posteriors.Write(key, posterior);
  }
  features.Close();
  alignments.Close();
  posteriors.Close();
}

std::vector<Matrix> ReadParameters(const std::string& model) {
  const Nnet nnet = Nnet::Read(model);
  std::vector<Matrix> arrays;
  for (const Parameter* parameter : nnet.Parameters()) arrays.push_back(parameter->ToHost());
  return arrays;
}

double UpdateError(const std::string& initial, const std::string& expected,
                   const std::string& actual) {
  const std::vector<Matrix> start = ReadParameters(initial);
  const std::vector<Matrix> goal = ReadParameters(expected);
  const std::vector<Matrix> end = ReadParameters(actual);
  Require(start != goal, "{} has not moved, so there is nothing to compare", expected);
  double worst = 0;
  for (size_t i = 0; i < goal.size(); ++i) {
    const double gap = Distance(end.at(i).values(), goal[i].values());
    if (gap > 0) worst = std::max(worst, gap / Distance(start.at(i).values(), goal[i].values()));
  }
  return worst;
}

double TableError(const std::string& actual, const std::string& expected) {
  RandomAccessReader<Matrix> table("ark:" + actual);
  double worst = -1;
  for (const auto& [key, matrix] : SequentialReader<Matrix>("ark:" + expected)) {
    const double error = RelativeError(table.Take(key).value_or(Matrix()), matrix);
    Require(!std::isnan(error), "{} has NaN in {}", actual, key);
    worst = std::max(worst, error);
  }
  Require(worst >= 0, "{} is empty", expected);
  return worst;
}

double LastNumberAfter(const std::string& log, const std::string& label) {
  const size_t at = log.rfind(label);
  Require(at != std::string::npos, "no '{}' in:\n{}", label, log);
  return std::stod(log.substr(at + label.size()));
}

}  // namespace doppio
