#include "prune/plan/gpu_placement.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "prune/surgery/quantise.h"
#include "runtime/graph/shapes.h"

namespace prune {

GpuPlacement::GpuPlacement(Original original, Device& predictor, Execution execution)
    : original_(std::move(original)), predictor_(predictor), execution_(std::move(execution)) {
  for (Node& node : original_.graph.nodes) {
    for (Parameter& parameter : node.parameters)
      parameter.tensor = Tensor::without_values(parameter.tensor.dims());
  }
}

Algorithm GpuPlacement::first_choice(const Graph& graph, const Node& node) const {
  const std::vector<Algorithm> ranked = predictor_.algorithms(graph, node, execution_);
  const auto first =
      std::ranges::find_if(ranked, [&](const Algorithm& one) { return execution_.allows(one); });
  return first != ranked.end() ? *first : Algorithm{};
}

std::vector<int> GpuPlacement::worse_placed(const Graph& graph) const {
  const Graph& before = original_.graph;
  std::vector<int> layers;
  for (int index = 0; index < std::ssize(before.nodes); ++index) {
    const Node& layer = before.nodes[index];
    if (!layer.is<Convolution>() || !is_runnable(before, layer)) continue;
    const auto is_worse = [&](int piece) {
      const Node& node = graph.nodes[piece];
      const bool is_unchanged =
          node.op == layer.op && graph.shape(node.input()) == before.shape(layer.input());
      return !is_unchanged && node.is<Convolution>() &&
             first_choice(graph, node).is_worse_placed_than(first_choice(before, layer));
    };
    if (std::ranges::any_of(pieces_in(graph, before, {index}), is_worse)) layers.push_back(index);
  }
  return layers;
}

void GpuPlacement::remove_unsuited(std::vector<Dial>& dials, Log& log) const {
  constexpr int kMostAlignment = 16;
  Stage stage(log, "Ask cuDNN", static_cast<double>(dials.size()));
  for (Dial& dial : dials) {
    Plan plan = unchanged_plan(original_);
    int& size = dial.method->size_in(plan, dial.place);
    const int unchanged = size;
    std::map<int, bool> suits;
    std::vector<Choice> kept;
    // The largest of each kind is asked, since a very thin layer may be ill placed for that alone.
    for (auto choice = dial.choices.rbegin(); choice != dial.choices.rend(); ++choice) {
      size = choice->size;
      const int alignment = std::gcd(size, kMostAlignment);
      const bool stays = size == unchanged || dial.choices.size() == 1;
      if (!stays && !suits.contains(alignment))
        suits[alignment] = worse_placed(narrowed_and_split(original_, plan)).empty();
      if (stays || suits[alignment]) kept.insert(kept.begin(), *choice);
    }
    if (!kept.empty()) dial.choices = std::move(kept);
    stage.advance();
  }
}

bool GpuPlacement::remove_culprits(Plan plan, std::vector<Dial>& dials) const {
  const std::vector<int> layers = worse_placed(narrowed_and_split(original_, plan));
  Plan unchanged = unchanged_plan(original_);
  bool removed = false;
  for (Dial& dial : dials) {
    const auto sets_a_size_of = [&](int layer) {
      if (dial.method->scope() == Method::Scope::layer) return dial.place == layer;
      const Node& node = original_.graph.nodes[layer];
      return std::ranges::any_of(std::array{node.input(), node.output()}, [&](ValueId value) {
        return std::ranges::count(original_.groups.segments[value], dial.place, &Segment::group) >
               0;
      });
    };
    const int size = dial.method->size_in(plan, dial.place);
    if (dial.choices.size() == 1 || size == dial.method->size_in(unchanged, dial.place) ||
        std::ranges::none_of(layers, sets_a_size_of))
      continue;
    std::erase_if(dial.choices, [&](const Choice& choice) { return choice.size == size; });
    removed = true;
  }
  return removed;
}

}  // namespace prune
