#pragma once

#include <string>
#include <vector>

namespace prune {

struct Point {
  double x;
  double y;
  std::string note{};  ///< Shown when the pointer rests on it.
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
  bool logarithmic = false;  ///< Otherwise y starts at zero.
  int width = 460;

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

}  // namespace prune
