#include "criterion/objective.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "criterion/lfmmi.h"

namespace doppio {
namespace {

/// A Task before it has its criterion.
struct Request {
  std::string_view criterion;
  int output;
  int first_col;
  int width;
  int first_id = 0;
  float scale = 1;
};

std::vector<Request> ParseMultitask(std::span<const std::string_view> words,
                                    std::span<const OutputFacts> outputs) {
  Require(!words.empty() && words.size() % 3 == 0, "each task needs a loss, a width and a scale");
  std::vector<Request> requests;
  int64_t covered = 0;
  for (; !words.empty(); words = words.subspan(3)) {
    const int width = ParseNumber<int>(words[1]);
    Require(width > 0, "task {} needs a positive width", requests.size() + 1);
    requests.push_back(
        {.criterion = words[0], .width = width, .scale = ParseNumber<float>(words[2])});
    covered += width;
  }
  int64_t all = 0;
  for (const OutputFacts& output : outputs) all += output.dim;
  Require(covered == all, "the tasks cover {} outputs, but the model has {}", covered, all);

  Request next{};
  for (Request& request : requests) {
    request = {request.criterion, next.output,   next.first_col,
               request.width,     next.first_id, request.scale};
    next.first_id += request.width;
    next.first_col += request.width;
    const OutputFacts& output = outputs[next.output];
    Require(next.first_col <= output.dim, "a task reaches beyond the end of the output {}",
            Quoted(output.name));
    if (next.first_col == output.dim) next = {.output = next.output + 1, .first_id = next.first_id};
  }
  return requests;
}

/// From `OUTPUT=[SCALE*]CRITERION`.
Request ParseHead(std::string_view item, std::span<const OutputFacts> outputs) {
  const size_t equals = item.find('=');
  Require(equals != std::string_view::npos, "expected OUTPUT=CRITERION but found {}", Quoted(item));
  std::vector<std::string_view> names(outputs.size());
  std::ranges::transform(outputs, names.begin(), &OutputFacts::name);
  const int output = ChooseWord("the output", item.substr(0, equals), names);
  Request request{
      .criterion = item.substr(equals + 1), .output = output, .width = outputs[output].dim};
  if (const size_t star = request.criterion.find('*'); star != std::string_view::npos) {
    request.scale = ParseNumber<float>(request.criterion.substr(0, star));
    request.criterion.remove_prefix(star + 1);
  }
  return request;
}

/// Heads share their targets.
std::vector<Request> ParseHeads(std::string_view text, std::span<const OutputFacts> outputs) {
  std::vector<Request> requests;
  if (text.find('=') == std::string_view::npos) {
    for (int i = 0; i < std::ssize(outputs); ++i) requests.push_back({text, i, 0, outputs[i].dim});
  } else {
    for (const std::string_view item : Split(text, ","))
      requests.push_back(ParseHead(item, outputs));
  }
  for (const Request& request : requests) {
    Require(request.width == requests.front().width,
            "the outputs have {} and {} columns, and so can't share their targets. Name one, as in "
            "{}=xent, or give each its own ids with multitask,...",
            requests.front().width, request.width, outputs.front().name);
  }
  return requests;
}

}  // namespace

Objective Objective::Parse(std::string_view text, std::span<const OutputFacts> outputs,
                           float label_smoothing, bool fuse, const LfMmiOptions& lfmmi,
                           const LatticeLossOptions& lattice) {
  Objective objective;
  InContext("--objective-function", [&] {
    const std::vector<std::string_view> words = Split(text, ",:");
    objective.is_multitask_ = !words.empty() && words[0] == "multitask";
    std::string_view first_name;
    for (const auto& [name, output, first_col, width, first_id, scale] :
         objective.is_multitask_ ? ParseMultitask(std::span(words).subspan(1), outputs)
                                 : ParseHeads(text, outputs)) {
      Require(scale >= 0 && std::isfinite(scale), "task {} needs a scale of 0 or more",
              objective.tasks_.size() + 1);
      Require(objective.is_multitask_ ||
                  std::ranges::count(objective.tasks_, output, &Task::output) == 0,
              "the output {} has two criteria", Quoted(outputs[output].name));
      if (first_name.empty()) first_name = name;
      const bool has_logits = outputs[output].has_logits && width == outputs[output].dim;
      const Task& task = objective.tasks_.emplace_back(Task{
          MakeCriterion(name, {width, first_id, has_logits, label_smoothing, fuse, lfmmi, lattice}),
          output, first_col, width, first_id, scale});
      const bool scores_frames = task.criterion->extent() == Criterion::Extent::kFrame;
      Require(scores_frames || !objective.is_multitask_,
              "{} has no targets for frames, and so can't be one of several tasks", name);
      Require(name == first_name ||
                  (scores_frames && (objective.has_frame_targets() ||
                                     objective.main_criterion().makes_frame_targets())),
              "{} needs another kind of targets than the criterion before it{}", name,
              task.criterion->makes_frame_targets() ? "; list it first" : "");
    }
  });
  Require(
      lfmmi == LfMmiOptions() || dynamic_cast<const LfMmi*>(&objective.main_criterion()) != nullptr,
      "--denominator, --leaky-hmm-coefficient, --alignment-tolerance and --boost are for LF-MMI, "
      "not {}",
      text);
  Require(label_smoothing >= 0 && label_smoothing < 1,
          "--label-smoothing must be in [0, 1) but is {}", label_smoothing);
  const auto smooths = [](const Task& task) { return task.criterion->smooths_labels(); };
  Require(label_smoothing == 0 || std::ranges::any_of(objective.tasks_, smooths),
          "--label-smoothing is for cross-entropy, not {}", text);
  return objective;
}

int Objective::CheckTargets(const Posterior& targets, bool is_from_posteriors, int frames) const {
  const Supervision supervision{targets, is_from_posteriors, frames,
                                tasks_.back().first_id + tasks_.back().width};
  int needed = 1;
  if (is_multitask_) {
    CheckFrameTargets(supervision, -INFINITY);
  } else {
    for (const Task& task : tasks_) {
      if (!IsDerived(task)) needed = std::max(needed, task.criterion->CheckTargets(supervision));
    }
  }
  return needed;
}

double Objective::GuessingLoss() const {
  double loss = 0;
  for (const Task& task : tasks_) loss += task.scale * task.criterion->GuessingLoss();
  return loss;
}

double Objective::HopelessLoss() const {
  double loss = 0;
  for (const Task& task : tasks_)
    loss += task.scale > 0 ? task.scale * task.criterion->HopelessLoss() : 0;
  return loss;
}

LossSums Objective::Combine(std::span<const LossSums> sums) const {
  if (is_single()) return sums[0];
  LossSums combined{.frames = std::ranges::max(sums, {}, &LossSums::frames).frames};
  for (size_t t = 0; t < tasks_.size(); ++t) {
    combined.loss += tasks_[t].scale * AverageLoss(sums[t]) * combined.frames;
  }
  return combined;
}

std::string Objective::Describe(std::span<const LossSums> sums,
                                std::span<const double> progress) const {
  std::string stretches = "\nprogress: [";
  for (const double stretch : progress) stretches += fmt::format("{:g} ", stretch);
  stretches += "]";
  if (is_single()) return tasks_[0].criterion->Describe(sums[0], stretches);

  std::string text = fmt::format("MultiTaskLoss, with {} parallel loss functions.", tasks_.size());
  std::string scales;
  std::string losses;
  for (size_t t = 0; t < tasks_.size(); ++t) {
    text += fmt::format("\nLoss {}, {}", t + 1, tasks_[t].criterion->Describe(sums[t], ""));
    scales += fmt::format(" {:g}", tasks_[t].scale);
    losses += fmt::format(" {:g}", AverageLoss(sums[t]));
  }
  return fmt::format("{}{}\nLoss (OVERALL), AvgLoss: {:g} (MultiTaskLoss), weights{}, values{}",
                     text, stretches, AverageLoss(Combine(sums)), scales, losses);
}

}  // namespace doppio
