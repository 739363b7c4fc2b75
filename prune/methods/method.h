#pragma once

#include "prune/methods/basis.h"
#include "prune/methods/rules.h"
#include "prune/surgery/plan.h"

namespace prune {

class Method;

/// One size that a dial may take, and what the survey expects that to add to the divergence.
struct Choice {
  int size;
  double error = 0;
};

/// One size that a method sets, such as a group's width or a layer's rank.
struct Dial {
  const Method* method;
  int place;                    ///< The group or the node.
  std::vector<Choice> choices;  ///< Ascending, and never empty.
  std::vector<int> layers{};    ///< The nodes whose weights it may change, in order.
  bool surveyed = false;        ///< Whether it needs a curve, and so those layers' statistics.
  int64_t curve_bytes = 0;      ///< About what its curve holds on to.
};

/// A dial's error at every size, in its layers' own outputs.
struct Curve {
  std::vector<double> errors{};
  /// The original with this one change, made in its weights alone so that every shape stays.
  std::function<Graph(const Basis&, int size)> trial{};
  /// Puts in a plan what the dial's size leaves open, such as which channels stay.
  std::function<void(Plan&)> settle = [](Plan&) {};
};

/// One of the layers that a node becomes. A width of 0 is the node's own.
struct Part {
  Piece piece = Piece::whole;
  int inputs = 0;
  int outputs = 0;

  auto operator<=>(const Part&) const = default;
};

/// One way to make a network's layers cheaper. To add one, implement this in a file of its own,
/// list it in method.cpp, and give it its keys in the recipe.
class Method {
 public:
  /// What a dial's place is. Each group has exactly one dial, its width. A layer may have several.
  enum class Scope { group, layer };

  virtual ~Method() = default;
  /// As a recipe spells it.
  virtual std::string name() const = 0;
  virtual Scope scope() const = 0;

  /// The choices that the rules leave open. Throws InputError for a rule that cannot be followed.
  virtual std::vector<Dial> dials(const Rules& rules) const = 0;
  /// Their errors.
  virtual Curve curve(const Dial& dial, Basis& basis) const = 0;
  /// Their costs: turns what a layer is so far into what it is at this size.
  virtual void divide(std::vector<Part>& /*parts*/, int /*size*/) const {}
  /// The pieces that it may make of a node, which a latency table must cover.
  virtual std::vector<Piece> pieces(const Methods& /*allowed*/, const Node& /*node*/) const {
    return {};
  }

  /// Where a plan holds the size, for `rebuild` to apply.
  virtual int& size_in(Plan& plan, int place) const = 0;
  /// Improves a finished plan at one dial, while others are being improved. May return a note.
  virtual std::string refine(const Dial& /*dial*/, const Basis& /*basis*/, Plan& /*plan*/) const {
    return "";
  }
};

const Method& prune_method();
const Method& spatial_method();
const Method& channel_method();

/// Every method's dials. Those of one layer apply in this order.
std::vector<Dial> dials_of(const Recipe& recipe, const Original& original);

/// The node whole, and every piece that the allowed methods may make of it.
std::vector<Piece> pieces_of(const Methods& allowed, const Node& node);

/// Choices of these sizes, with no errors yet.
std::vector<Choice> choices_of(const std::vector<int>& sizes);

}  // namespace prune
