#include "prune/methods/method.h"

#include <array>

namespace prune {
namespace {

auto all_methods() { return std::array{&prune_method(), &spatial_method(), &channel_method()}; }

}  // namespace

std::vector<Dial> dials_of(const Recipe& recipe, const Original& original) {
  const Rules rules(recipe, original);
  std::vector<Dial> dials;
  for (const Method* method : all_methods())
    std::ranges::move(method->dials(rules), std::back_inserter(dials));
  return dials;
}

std::vector<Piece> pieces_of(const Methods& allowed, const Node& node) {
  std::vector<Piece> pieces{Piece::whole};
  for (const Method* method : all_methods())
    std::ranges::copy(method->pieces(allowed, node), std::back_inserter(pieces));
  return pieces;
}

std::vector<Choice> choices_of(const std::vector<int>& sizes) {
  std::vector<Choice> choices;
  choices.reserve(sizes.size());
  for (const int size : sizes) choices.push_back({size});
  return choices;
}

}  // namespace prune
