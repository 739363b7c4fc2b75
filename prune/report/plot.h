#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace prune {

struct Point {
  double x;
  double y;
  std::string note{};                               ///< Shown when the pointer rests on it.
  std::string label{};                              ///< Written beside it.
  std::optional<std::array<double, 2>> interval{};  ///< Of y.
};

struct Series {
  enum class Style { line, dots, both };
  std::string name;
  Style style;
  std::vector<Point> points{};
};

/// An x-y chart. All its text is plain.
struct Plot {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series{};
  bool logarithmic = false;
  int width = 460;
  bool from_zero = true;  ///< Whether y starts there, unless it is logarithmic.

  std::vector<double> shown_ys{};  ///< The axis covers these too.

  /// Points that are not finite, or not positive on logarithmic axes, are left out.
  std::string svg() const;
};

/// A bar from `begin` to `end`.
struct Bar {
  std::string label;
  double begin;
  double end;
  std::string text;
  int colour;
};

std::string bars_svg(const std::vector<Bar>& bars);

/// Two figures for one thing.
struct BarPair {
  std::string label;
  std::array<double, 2> values;
  std::array<std::string, 2> texts;
};

/// The largest few, by their first values. It fits a page of any width.
std::string bar_pairs_html(std::vector<BarPair> pairs, const std::array<std::string, 2>& legend);

}  // namespace prune
