#include "tests/support/graphs.h"

#include <algorithm>

#include "runtime/graph/parameters.h"
#include "runtime/random.h"

namespace prune::testing {
namespace {

int pick(Random& random, const std::vector<int>& choices) {
  return choices[random.below(static_cast<int>(choices.size()))];
}

/// A window that fits `extent`, and has no position wholly outside it.
WindowAxis random_axis(Random& random, int extent, bool dilate) {
  WindowAxis axis;
  axis.size = pick(random, {1, 2, 3, 3, 5});
  axis.stride = std::min(pick(random, {1, 1, 1, 2, 3}), axis.size);
  axis.pad = random.below(axis.size);
  axis.dilation = dilate ? pick(random, {1, 1, 2}) : 1;
  return axis.span() <= extent + 2 * axis.pad ? axis : WindowAxis{};
}

Operator random_convolution(Random& random, const Shape& input) {
  const int wanted = pick(random, {1, 1, 1, 2, 4, input.c});
  const int groups = input.c % wanted == 0 ? wanted : 1;
  const int per_group = groups > 4 ? 1 : pick(random, {1, 3, 8, 13, 16, 17});
  return Convolution{groups * per_group,
                     {random_axis(random, input.h, true), random_axis(random, input.w, true)},
                     groups,
                     random.below(2) == 0};
}

Operator random_operator(Random& random, const Shape& input) {
  const bool coin = random.below(2) == 0;
  switch (random.below(23)) {
    case 20:
    case 21: {
      const std::vector<Operator> unusual = unusual_operators();
      if (input.c < 2 || input.size() > 1000 || std::min(input.h, input.w) < 3) return Activation{};
      return unusual[random.below(static_cast<int>(unusual.size()))];
    }
    case 22: return Gate{};
    case 0: return Dense{pick(random, {2, 9, 16}), coin};
    case 1:
    case 2:
      return Pooling{coin ? Pooling::Kind::max : Pooling::Kind::average,
                     {random_axis(random, input.h, false), random_axis(random, input.w, false)},
                     random.below(6) == 0,
                     random.below(3) > 0};
    case 3:
    case 4: return Activation{};
    case 5: return Activation{coin ? Activation::Kind::sigmoid : Activation::Kind::tanh};
    case 6: return PRelu{coin};
    case 7: return BatchNorm{};
    case 8: return Scale{coin};
    case 9: return Lrn{3, 0.5F, 0.75F, 1, coin};
    case 10: return coin ? Operator{Dropout{}} : Operator{Flatten{}};
    case 11: return Softmax{};
    case 12:
    case 13: return Eltwise{static_cast<Eltwise::Kind>(random.below(3)), {}};
    case 14:
    case 15: return Concat{};
    default: return random_convolution(random, input);
  }
}

}  // namespace

std::vector<Operator> unusual_operators() {
  const Window lopsided{{3, 2, 0, 1, 1}, {2, 1, 1, 1, -1}};
  return {Activation{Activation::Kind::ramp, 0, {1, 0, 0, 0.7F}},
          Activation{Activation::Kind::ramp, 0, Ramp::hard_sigmoid()},
          Activation{Activation::Kind::hard_swish},
          Convolution{9, lopsided},
          Convolution{16, {{3, 1, 0, 1, 2}, {3, 1, 2, 1, -1}}},
          Pooling{Pooling::Kind::max, lopsided, false, false},
          Pooling{Pooling::Kind::average, lopsided, false, false, false},
          Deconvolution{5, Window::square(4, 2, 1)},
          Deconvolution{16, lopsided, 1, false},
          Pad{{2, 0, 1}, {1, 2, 0}},
          Pad{{0, 2, 1}, {0, 1, 2}, Pad::Mode::reflect},
          Pad{{0, 2, 0}, {0, 0, 1}, Pad::Mode::edge},
          Slice{{{{}, {.step = 2}, {.step = 2}}}},
          Slice{{{{1}, {0, -1}, {-2}}}},
          Resize{Resize::Mode::linear, Resize::Grid::edges, {2, 3}},
          Resize{Resize::Mode::linear, Resize::Grid::corners, {2, 2}},
          Resize{Resize::Mode::floor, Resize::Grid::starts, {2, 2}}};
}

std::vector<std::pair<std::string, Graph>> tensor_operator_graphs() {
  std::vector<std::pair<std::string, Graph>> graphs;
  const auto around = [&](const std::function<ValueId(Graph&, ValueId)>& middle) {
    Graph graph = graph_with_input({2, 3, 4});
    const ValueId last = middle(graph, graph.append("first", Convolution{18, {}}, {0}));
    const std::string name = type_name(graph.nodes.back().op) + std::to_string(graphs.size());
    graph.append("last", Convolution{5, {}}, {last});
    graphs.emplace_back(name, finished(graph));
  };
  const auto alone = [&](const Operator& op) {
    around([&](Graph& graph, ValueId x) { return graph.append("op", op, {x}); });
  };
  const auto positive = [](Graph& graph, ValueId x) {
    const ValueId soft = graph.append("soft", Function{Function::Kind::softplus}, {x});
    return graph.append("positive", Activation{Activation::Kind::ramp, 0, {1, 0.5F}}, {soft});
  };
  for (int kind = 0; kind <= static_cast<int>(Function::Kind::swish); ++kind) {
    using enum Function::Kind;
    const Function op{static_cast<Function::Kind>(kind), 1.5F};
    around([&](Graph& graph, ValueId x) {
      return graph.append(
          "op", op,
          {contains(std::array{log, power, reciprocal, sqrt}, op.kind) ? positive(graph, x) : x});
    });
  }
  for (int kind = 0; kind <= static_cast<int>(Arithmetic::Kind::where); ++kind) {
    around([&](Graph& graph, ValueId x) {
      const Arithmetic op{static_cast<Arithmetic::Kind>(kind)};
      const ValueId other = graph.append(
          "other", Convolution{kind % 2 == 0 ? 1 : 18, {{kind % 3 == 0 ? 3 : 1}, {}}}, {0});
      std::vector inputs{positive(graph, x), positive(graph, other)};
      if (op.kind == Arithmetic::Kind::where)
        inputs.insert(inputs.begin(),
                      graph.append("test", Arithmetic{Arithmetic::Kind::less}, inputs));
      return graph.append("op", op, inputs);
    });
  }
  for (int kind = 0; kind <= static_cast<int>(Reduce::Kind::l2); ++kind)
    alone(Reduce{static_cast<Reduce::Kind>(kind),
                 {(kind + 1) / 4 == 1, (kind + 1) / 2 % 2 == 1, kind % 2 == 0}});
  for (const int axis : {kChannels, kRows, kColumns}) {
    for (const Operator& op :
         std::vector<Operator>{Softmax{axis}, Softmax{axis, true}, Pick{axis, {2, 0, 2, 1, 1}}})
      alone(op);
    around([&](Graph& graph, ValueId x) {
      return graph.append("op", Concat{axis}, {x, graph.append("part", Pick{axis, {1}}, {x})});
    });
  }
  alone(Slice{{{{3, 12}}}});
  alone(Norm{});
  alone(Norm{.centres = false});
  for (const int size : {1, 6}) alone(Norm{Norm::Kind::group, size});
  const Factor rows{kRows, 3};
  const Factor columns{kColumns, 4};
  alone(Rearrange{{{{{kChannels, 18}}, {}, {rows, columns}}}});
  alone(Rearrange{{{{{kChannels, 3, 2}}, {rows, {kChannels, 3, 6}}, {columns, {kChannels, 2}}}}});
  alone(Rearrange{{{{columns, {kRepeats, 2}}, {{kChannels, 18}}, {{kRepeats, 3}, rows}}}});
  around([&](Graph& graph, ValueId x) {
    const ValueId turned =
        graph.append("turned", Rearrange{{{{{kChannels, 18}}, {columns}, {rows}}}}, {x});
    return graph.append("op", MatrixProduct{},
                        {x, graph.append("tanh", Activation{Activation::Kind::tanh}, {turned})});
  });
  for (const bool is_masked : {false, true}) {
    around([&](Graph& graph, ValueId x) {
      std::vector inputs{graph.append("queries", Pick{kRows, {2, 0}}, {x}),
                         graph.append("keys", Activation{Activation::Kind::tanh}, {x}), x};
      if (is_masked) inputs.push_back(graph.append("mask", Slice{{{{0, 1}, {0, 1}, {1, 4}}}}, {x}));
      return graph.append("op", Attention{0.6F}, inputs);
    });
  }
  around([&](Graph& graph, ValueId x) {
    const ValueId grid = graph.append("grid", Literal{Tensor({1, 3, 4}, random_values(12))}, {x});
    return graph.append("op", Arithmetic{Arithmetic::Kind::multiply}, {grid, x});
  });
  return graphs;
}

Graph graph_with_input(const Shape& input) {
  Graph graph;
  graph.inputs = {graph.add_value("data", input)};
  return graph;
}

Graph finished(Graph graph, uint64_t seed) {
  graph.outputs = {graph.nodes.back().output()};
  randomise_parameters(graph, seed);
  return graph;
}

Graph chain(const Shape& input, const std::vector<Operator>& operators) {
  Graph graph = graph_with_input(input);
  ValueId value = 0;
  for (const Operator& op : operators)
    value = graph.append("n" + std::to_string(value), op, {value});
  return finished(std::move(graph));
}

Graph residual_blocks(const Shape& input, int blocks) {
  Graph graph = graph_with_input(input);
  const Convolution wide{input.c, Window::square(3, 1, 1)};
  ValueId trunk = graph.append("stem", wide, {0});
  for (int block = 0; block < blocks; ++block) {
    const std::string number = std::to_string(block);
    ValueId branch = graph.append("first" + number, wide, {trunk});
    branch =
        graph.append("second" + number, block % 2 == 0 ? wide : Convolution{input.c, {}}, {branch});
    trunk = graph.append("sum" + number, Eltwise{}, {trunk, branch});
    trunk = graph.append("relu" + number, Activation{}, {trunk});
  }
  return finished(std::move(graph));
}

Graph random_graph(uint64_t seed) {
  Random random(seed);
  Graph graph =
      graph_with_input({pick(random, {1, 3, 5, 16}), 3 + random.below(6), 3 + random.below(6)});
  const int nodes = 2 + random.below(9);
  for (int last = 0; last < nodes; ++last) {
    std::vector<ValueId> inputs{random.below(4) == 0 ? random.below(last + 1) : last};
    const Shape shape = graph.shape(inputs[0]);
    const Operator op = random_operator(random, shape);
    const bool concat = std::holds_alternative<Concat>(op);
    if (concat || std::holds_alternative<Eltwise>(op)) {
      std::vector<ValueId> partners;
      for (ValueId value = 0; value <= last; ++value) {
        const Shape& other = graph.shape(value);
        if (other.h == shape.h && other.w == shape.w && (concat || other.c == shape.c))
          partners.push_back(value);
      }
      inputs.push_back(pick(random, partners));
    }
    if (std::holds_alternative<Gate>(op)) {
      inputs.push_back(graph.append("gate" + std::to_string(last++), Dense{shape.c}, inputs));
    }
    graph.append("n" + std::to_string(last), op, inputs);
  }
  return finished(std::move(graph), seed);
}

std::vector<float> random_values(int64_t count, uint64_t seed) {
  std::vector<float> values(count);
  Random(seed).fill(values);
  return values;
}

}  // namespace prune::testing
