#pragma once
// All that the toolkit knows of an operator, but for how files spell it. Each has its definition in
// a file of runtime/operators/.

#include <algorithm>
#include <memory>

#include "runtime/graph/graph.h"

namespace prune {

namespace kernels {
class Kernel;
struct KernelSpec;
}  // namespace kernels

/// An operator on inputs of known shapes.
struct Site {
  const Operator& op;
  std::vector<Shape> inputs;
  Shape output{};  ///< Unknown while its signature is asked for.

  template <class Op>
  const Op& as() const {
    return std::get<Op>(op);
  }
  const Shape& input() const { return inputs.front(); }
};

Site site_of(const Graph& graph, const Node& node);

/// The output shape and parameter dimensions that an operator has on given inputs.
struct Signature {
  Shape output;
  std::vector<Dims> parameters{};
};

/// How channels pass through an operator.
struct ChannelFlow {
  /// A channel of an input and one of the output, which can only be dropped together.
  struct Link {
    int input;
    int from;
    int to;
  };

  /// An output channel with no link is held.
  std::vector<Link> links{};
  /// If it is not null, why every channel of the inputs and the output is held.
  const char* obstacle = nullptr;
  /// Whether the layers around it can also be given more channels, of zeros.
  bool takes_more = false;
};

/// The channels that remain of a node's first input and of its output, ascending.
struct Narrowing {
  const Shape& input;  ///< As it was.
  const std::vector<int>& inputs;
  const std::vector<int>& outputs;
};

constexpr const char* kNormalisesChannels = "normalises across channels";

/// Each output channel goes with the same one of every input that has as many.
ChannelFlow channel_by_channel(const Site& site);
/// The first two parameters have a value for each output channel.
void narrow_by_channel(Node& node, const Narrowing& kept);
/// Leaves an unchanged tensor shared with the original.
void keep_slices(Tensor& tensor, int axis, const std::vector<int>& indices, float fill = 0);
/// Each of `channels` as its `taps` consecutive inputs. A -1 stays -1.
std::vector<int> with_taps(const std::vector<int>& channels, int taps);

/// Throws InputError unless an axis can be so long.
int checked_extent(double extent);

template <size_t Size>
struct TypeName {
  constexpr TypeName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size];
};

/// For an operator whose name does not depend on its settings.
template <TypeName Name>
std::string named(const Operator&) {
  return Name.text;
}

struct Definition {
  static constexpr int kAnyNumber = -1;

  std::string (*name)(const Operator&);
  int inputs = 1;
  /// Throws InputError if the settings do not fit the inputs.
  Signature (*signature)(const Site&) = [](const Site& site) { return Signature{site.input()}; };
  /// For one image.
  int64_t (*macs)(const Site&) = [](const Site&) { return int64_t{0}; };
  /// It is not asked of a layer that mixes its channels by weights which can be refitted.
  ChannelFlow (*flow)(const Site&) = [](const Site&) {
    return ChannelFlow{.obstacle = "is not known to pass channels on"};
  };
  /// Changes the node's settings and parameters to suit the channels that remain.
  void (*narrow)(Node&, const Narrowing&) = [](Node&, const Narrowing&) {};
  /// Gives null for a node that only renames its input.
  std::unique_ptr<kernels::Kernel> (*kernel)(const kernels::KernelSpec&);
  /// Whether its kernel goes forward on halves. Otherwise its inputs are converted to floats.
  bool takes_halves = false;
};

const Definition& definition_of(const Operator& op);

}  // namespace prune
