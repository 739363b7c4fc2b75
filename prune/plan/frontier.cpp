#include "prune/plan/frontier.h"

#include <algorithm>

namespace prune {

RankFrontier::RankFrontier(const PlannedLayer& layer, const CostModel& cost)
    : layer_(layer), cost_(cost) {
  for (const Choice& r : layer.spatial) {
    for (const Choice& q : layer.channel)
      middle_.push_back(
          r.size > 0 && q.size > 0 ? cost(layer.node, Piece::horizontal, r.size, q.size) : 0);
  }
}

std::vector<RankOption> RankFrontier::every_option(int inputs, int outputs) const {
  const auto cost = [&](Piece piece, int from, int to) {
    return cost_(layer_.node, piece, from, to);
  };
  std::vector<double> last;
  last.reserve(layer_.channel.size());
  for (const Choice& q : layer_.channel)
    last.push_back(q.size > 0 ? cost(Piece::pointwise, q.size, outputs) : 0);
  std::vector<RankOption> options;
  for (const Choice& r : layer_.spatial) {
    const double first = r.size > 0 ? cost(Piece::vertical, inputs, r.size) : 0;
    for (size_t i = 0; i < last.size(); ++i) {
      const Choice& q = layer_.channel[i];
      const double middle = r.size == 0 ? cost(Piece::whole, inputs, q.size > 0 ? q.size : outputs)
                            : q.size == 0 ? cost(Piece::horizontal, r.size, outputs)
                                          : middle_[options.size()];
      options.push_back({{r.size, q.size}, first + middle + last[i], r.error + q.error});
    }
  }
  return options;
}

const std::vector<RankOption>& RankFrontier::at(int inputs, int outputs) {
  std::vector<RankOption>& frontier = known_[{inputs, outputs}];
  if (!frontier.empty()) return frontier;
  std::vector<RankOption> options = every_option(inputs, outputs);
  std::stable_sort(options.begin(), options.end(), [](const RankOption& a, const RankOption& b) {
    return std::pair(a.cost, a.error) < std::pair(b.cost, b.error);
  });
  for (const RankOption& option : options) {
    if (frontier.empty() || option.error < frontier.back().error) frontier.push_back(option);
  }
  return frontier;
}

}  // namespace prune
