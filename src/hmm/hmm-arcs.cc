#include "hmm/hmm-arcs.h"

#include <algorithm>
#include <cmath>

#include "hmm/first-equals.h"
#include "hmm/kaldi-hmms.h"

namespace doppio {

HmmArcs::HmmArcs(const HmmSet& hmms, bool wants_transition_ids)
    : hmms_(hmms),
      model_(TransitionModelOf(hmms)),
      kind_(model_.is_chain()                          ? InputKind::kChainTransitionIds
            : wants_transition_ids || !hmms.is_plain() ? InputKind::kTransitionIds
                                                       : InputKind::kPdfs) {
  if (kind_ == InputKind::kPdfs) {
    // A pdf that no context reaches has no ids.
    for (int pdf = 0; pdf < hmms.pdfs(); ++pdf) inputs_.push_back({pdf, 0, 0});
  } else {
    for (int id = 1; id <= model_.ids(); ++id) inputs_.push_back({model_.PdfOf(id), id, id});
  }
  for (int tuple = 0; tuple < std::ssize(model_.tuples()); ++tuple) AddState(tuple);
  AddPhones();
}

void HmmArcs::AddState(int tuple) {
  const auto [phone, s, pdf, loop_pdf] = model_.tuples()[tuple];
  const std::vector<HmmState::Transition>& transitions = hmms_.TopologyOf(phone - 1)[s].transitions;
  const auto loop = std::ranges::find(transitions, s, &HmmState::Transition::to);
  const float stays = loop == transitions.end() ? 0 : loop->probability;
  // The choice between staying and leaving is scaled as the scores are, as by Kaldi's mkgraph.sh.
  // In plain HMMs it would cost every path the same.
  const float scale = hmms_.is_plain() ? 0 : model_.is_chain() ? 1 : 0.1F;
  float leaves = 0;
  for (const auto [to, probability] : transitions) leaves += to == s ? 0 : probability;

  State& state = states_.emplace_back();
  int id = model_.FirstIdOf(tuple);
  for (const auto [to, probability] : transitions) {
    const int input = kind_ == InputKind::kPdfs ? pdf + 1 : id;
    if (to == s) {
      state.loop = {to, input, scale * std::log(1 / stays)};
      inputs_[input - 1].loop_id = id++;
    } else {
      state.exits.push_back(
          {to, input, std::log(leaves / probability) + scale * std::log(1 / leaves)});
      inputs_[input - 1].transition_id = id++;
    }
  }
}

void HmmArcs::AddPhones() {
  std::vector<std::vector<int>> answers;  // of each left neighbour
  for (int phone = 0; phone < hmms_.phones().size(); ++phone) {
    const Topology& topology = hmms_.TopologyOf(phone);
    Phone facts{
        .left_classes = hmms_.ContextClasses(phone, /*is_left=*/true),
        .depends_on_right = std::ranges::max(hmms_.ContextClasses(phone, /*is_left=*/false)) > 0,
        .is_cyclic = false};
    for (int s = 0; s < std::ssize(topology); ++s)
      facts.is_cyclic |=
          std::ranges::min(topology[s].transitions, {}, &HmmState::Transition::to).to < s;
    answers.resize(facts.left_classes.size());
    for (size_t left = 0; left < answers.size(); ++left)
      answers[left].push_back(facts.left_classes[left]);
    phones_.push_back(std::move(facts));
  }
  left_classes_ = FirstEquals(answers);
}

void HmmArcs::Describe(Graph& graph) const {
  graph.inputs = inputs_;
  graph.input_kind = kind_;
}

int HmmArcs::TupleOf(int phone, int state, Neighbours neighbours) const {
  const HmmState& own = hmms_.TopologyOf(phone)[state];
  const TransitionModel::Tuple tuple{phone + 1, state,
                                     hmms_.PdfOf({phone, own.forward_class}, neighbours),
                                     hmms_.PdfOf({phone, own.loop_class}, neighbours)};
  return static_cast<int>(std::ranges::lower_bound(model_.tuples(), tuple) -
                          model_.tuples().begin());
}

}  // namespace doppio
