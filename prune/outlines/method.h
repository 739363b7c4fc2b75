#pragma once
// The methods that change a network as a whole, and within which the others then work.

#include "prune/plan/mixture.h"
#include "prune/survey/judge.h"

namespace prune {

/// The outlines that a recipe leaves open.
struct Outlines {
  Outline given{};  ///< What it says itself.
  /// By method: the parts of an outline that the planner may take, with the cheapest last.
  std::map<std::string, std::vector<Outline>> choices{};
  bool may_zoom = false;    ///< Whether the recipe and the network leave the zoom open.
  bool fixes_size = false;  ///< Whether the given resolution costs the model its symbolic size.
  std::vector<int> may_spare{};  ///< The given int8 layers that no rule asks for.

  bool may_quantise() const { return !given.int8.empty() || choices.contains("int8"); }
  bool may_resize() const { return given.input.known() || choices.contains("resolution"); }
};

/// What a method may measure its choices with.
struct Workshop {
  const Calibration& calibration;
  const Original& original;
  const Outlines& outlines;
  double temperature;
  int64_t cache_bytes;
  // Only Context::once may use these.
  const Prices& prices;
  std::function<Judge&()> judge;
};

/// To add one, implement this in a file of its own and list it in method.cpp. Give it its part of
/// an Outline, which `outlined` applies, and its keys in the recipe.
class OutlineMethod {
 public:
  virtual ~OutlineMethod() = default;
  /// As a recipe spells it.
  virtual std::string name() const = 0;
  /// Whether users have it without us. It then has an entrant that is sure of the final.
  virtual bool is_plain() const { return false; }
  /// Whether it applies after the layers are fitted, so that no fit makes up for it.
  virtual bool follows_layers() const { return false; }

  /// Adds what the recipe gives to `outlines`, and returns the choices that it leaves. The log is
  /// told why there are none. Throws InputError for a key that cannot be followed.
  virtual std::vector<Outline> choices(Outlines& outlines, const Rules& rules,
                                       const ImageSource& images, Log& log) const = 0;
  /// The rungs of its ladder, but the first. Every member of a team must ask.
  virtual std::vector<Rung> rungs(const std::vector<Outline>& choices,
                                  const Workshop& shop) const = 0;
  /// The top of that ladder, with nothing measured.
  virtual Outline cheapest(const std::vector<Outline>& choices, const Outline& /*given*/,
                           const Original& /*original*/, const Prices& /*prices*/) const {
    return choices.back();
  }

  /// Copies its part of an outline into another.
  virtual void take(const Outline& from, Outline& into) const = 0;
  /// Gives a recipe the keys that make its part again.
  virtual void record(const Outline& outline, const Original& original, Recipe& plan) const = 0;
  /// What its part does, such as "works at 160x160". Empty if that is nothing.
  virtual std::string describe(const Outline& outline, const Original& original) const = 0;

  /// With no choice but `given`.
  Ladder ladder_at(const Outline& given) const;
};

const OutlineMethod& resolution_method();
const OutlineMethod& depth_method();
const OutlineMethod& tokens_method();
const OutlineMethod& int8_method();

/// In the order in which they apply.
std::vector<const OutlineMethod*> outline_methods();

Outlines outlines_of(const Rules& rules, const ImageSource& images, Log& log);

}  // namespace prune
