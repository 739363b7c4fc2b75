#include "prune/report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "prune/report/table.h"

namespace prune {
namespace {

const char* colour_of(size_t index) {
  constexpr std::array kColours{"#7b8494", "#1f6fd0", "#d9662b", "#2a9d6f", "#8e5bc8"};
  return kColours[index % kColours.size()];
}

std::string text_at(double x, double y, const char* anchor, const std::string& text,
                    const std::string& attributes = "") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" {}>{}</text>)", x, y, anchor,
                     attributes, escape_html(text));
}

std::string svg_of(int width, int height, const std::string& body) {
  return fmt::format("<svg viewBox=\"0 0 {0} {1}\" width=\"{0}\" role=\"img\">{2}</svg>\n", width,
                     height, body);
}

/// Maps values to pixels, between round limits.
class Axis {
 public:
  Axis(const std::vector<double>& values, bool logarithmic, double first_pixel, double last_pixel)
      : logarithmic_(logarithmic), first_pixel_(first_pixel), last_pixel_(last_pixel) {
    low_ = scaled(*std::min_element(values.begin(), values.end()));
    high_ = scaled(*std::max_element(values.begin(), values.end()));
    if (high_ <= low_) high_ = low_ + 1;
    const double decade = std::pow(10, std::floor(std::log10((high_ - low_) / 6)));
    for (const double multiple : {10, 5, 2, 1}) {
      if ((high_ - low_) / (multiple * decade) <= 6.01) step_ = multiple * decade;
    }
    if (logarithmic) step_ = std::max(step_, 1.0);
    low_ = std::floor(low_ / step_) * step_;
    high_ = std::ceil(high_ / step_) * step_;
  }

  double pixel(double value) const {
    return std::lerp(first_pixel_, last_pixel_, (scaled(value) - low_) / (high_ - low_));
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int k = 0; k <= std::min(std::lround((high_ - low_) / step_), 12L); ++k)
      values.push_back(logarithmic_ ? std::pow(10, low_ + k * step_) : low_ + k * step_);
    return values;
  }

 private:
  double scaled(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double first_pixel_;
  double last_pixel_;
  double low_;
  double high_;
  double step_ = 1;
};

std::string marks(const Series& series, const char* colour, const Axis& across, const Axis& up) {
  std::string line;
  std::string dots;
  for (const Point& point : series.points) {
    line += fmt::format("{:.1f},{:.1f} ", across.pixel(point.x), up.pixel(point.y));
    dots +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"><title>{}</title></circle>)",
                    across.pixel(point.x), up.pixel(point.y), colour, escape_html(point.note));
    if (point.interval)
      dots += fmt::format(R"(<path d="M{:.1f} {:.1f}V{:.1f}" stroke="{}"/>)", across.pixel(point.x),
                          up.pixel((*point.interval)[0]), up.pixel((*point.interval)[1]), colour);
    if (!point.label.empty())
      dots += text_at(across.pixel(point.x) + 6, up.pixel(point.y) - 5, "start", point.label);
  }
  line = fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.5"/>)", line,
                     colour);
  return (series.style == Series::Style::dots ? "" : line) +
         (series.style == Series::Style::line ? "" : dots);
}

}  // namespace

std::string Plot::svg() const {
  constexpr int kHeight = 270;
  constexpr double kLeft = 56;
  constexpr double kTop = 44;
  constexpr double kBottom = kHeight - 38;
  const double right = width - 16;
  std::vector<Series> shown = series;
  std::vector<double> xs;
  std::vector<double> ys(logarithmic || !from_zero ? 0 : 1);
  for (Series& one : shown) {
    std::erase_if(one.points, [&](const Point& p) {
      return !std::isfinite(p.x + p.y) || (logarithmic && std::min(p.x, p.y) <= 0);
    });
    for (const Point& point : one.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
      if (point.interval) ys.insert(ys.end(), point.interval->begin(), point.interval->end());
    }
  }
  if (xs.empty()) return "";
  ys.insert(ys.end(), shown_ys.begin(), shown_ys.end());
  const Axis across(xs, logarithmic, kLeft, right);
  const Axis up(ys, logarithmic, kBottom, kTop);
  std::string body =
      text_at(kLeft, 14, "start", title, R"(font-weight="600")") +
      text_at((kLeft + right) / 2, kHeight - 5, "middle", x_label) +
      text_at(-(kTop + kBottom) / 2, 12, "middle", y_label, "transform=\"rotate(-90)\"");
  for (const double x : across.ticks())
    body += text_at(across.pixel(x), kBottom + 16, "middle", fmt::format("{:g}", x));
  for (const double y : up.ticks()) {
    body +=
        fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#e3e6ec"/>)", kLeft, up.pixel(y), right) +
        text_at(kLeft - 6, up.pixel(y) + 4, "end", fmt::format("{:g}", y));
  }
  std::string legend;
  for (size_t k = 0; k < shown.size(); ++k) {
    body += marks(shown[k], colour_of(k), across, up);
    legend += fmt::format(R"(<tspan dx="{}" fill="{}">&#9679; {}</tspan>)", k == 0 ? 0 : 12,
                          colour_of(k), escape_html(shown[k].name));
  }
  return svg_of(width, kHeight,
                body + fmt::format(R"(<text x="{}" y="31">{}</text>)", kLeft, legend));
}

std::string bars_svg(const std::vector<Bar>& bars) {
  constexpr int kWidth = 940;
  constexpr int kRow = 22;
  constexpr double kLeft = 170;
  constexpr double kSpan = kWidth - kLeft - 230;
  double most = 1e-12;
  for (const Bar& bar : bars) most = std::max({most, bar.begin, bar.end});
  std::string body;
  int top = 0;
  for (const Bar& bar : bars) {
    const double from = kLeft + kSpan * std::min(bar.begin, bar.end) / most;
    const double to = kLeft + kSpan * std::max(bar.begin, bar.end) / most;
    body += text_at(kLeft - 8, top + 15, "end", bar.label) +
            text_at(to + 6, top + 15, "start", bar.text) +
            fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="16" fill="{}"/>)", from,
                        top + 3, std::max(to - from, 1.0), colour_of(bar.colour));
    top += kRow;
  }
  return "<div class=\"wide\">" + svg_of(kWidth, top + 2, body) + "</div>";
}

std::string bar_pairs_html(std::vector<BarPair> pairs, const std::array<std::string, 2>& legend) {
  constexpr size_t kMostPairs = 12;
  std::ranges::stable_sort(pairs, std::greater(),
                           [](const BarPair& pair) { return pair.values[0]; });
  pairs.resize(std::min(pairs.size(), kMostPairs));
  double most = 1e-30;
  for (const BarPair& pair : pairs) most = std::max({most, pair.values[0], pair.values[1]});
  const auto row = [&](const std::string& label, const std::array<double, 2>& values,
                       const std::array<std::string, 2>& texts) {
    std::string bars;
    for (size_t k = 0; k < 2; ++k)
      bars += fmt::format(R"(<div><i style="width:{:.1f}%;background:{}"></i>{}</div>)",
                          70 * values[k] / most, colour_of(k), escape_html(texts[k]));
    return fmt::format("<span>{}</span><div>{}</div>\n", escape_html(label), bars);
  };
  std::string html = row("", {most / 20, most / 20}, legend);
  for (const auto& [label, values, texts] : pairs) html += row(label, values, texts);
  return "<div class=\"bars\">" + html + "</div>\n";
}

}  // namespace prune
