#include "runtime/cpu/caffe_style.h"

#include <cblas.h>

#include <algorithm>
#include <cfloat>
#include <set>

#include "runtime/cpu/cpu_device.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/pooling_extent.h"
#include "runtime/graph/shapes.h"
#include "runtime/random.h"
#include "runtime/timing/stopwatch.h"
#include "runtime/timing/timed_program.h"

namespace prune::cpu {
namespace {

bool is_relu(const Node& node) {
  return node.is<Activation>() && node.as<Activation>()->kind == Activation::Kind::relu;
}

bool works_in_place(const Node& node) {
  return is_relu(node) || node.is<BatchNorm>() || node.is<Scale>() || node.is<Dropout>() ||
         node.is<Flatten>();
}

/// An element at a time, with a test for each.
void unfold_plainly(const float* image, const Shape& input, const Window& window,
                    const Shape& output, float* columns) {
  for (int row = 0; row < input.c * window.taps(); ++row) {
    const float* channel = image + row / window.taps() * input.area();
    for (int y = 0; y < output.h; ++y) {
      const int source_y = window.y.source(y, row / window.x.size % window.y.size);
      int source_x = window.x.source(0, row % window.x.size);
      if (source_y < 0 || source_y >= input.h) {
        columns = std::fill_n(columns, output.w, 0.0F);
        continue;
      }
      for (int x = 0; x < output.w; ++x, source_x += window.x.stride)
        *columns++ = static_cast<unsigned>(source_x) < static_cast<unsigned>(input.w)
                         ? channel[source_y * input.w + source_x]
                         : 0;
    }
  }
}

}  // namespace

CaffeStyleNetwork::CaffeStyleNetwork(Device& device, Graph graph, int batch)
    : graph_(std::move(graph)), batch_(batch), blobs_(graph_.values.size()) {
  const auto allocate = [&](ValueId id) {
    blobs_[id] = std::make_shared<std::vector<float>>(batch * graph_.shape(id).size());
    Random(id).fill(*blobs_[id]);
    ones_.resize(std::max<size_t>({ones_.size(), static_cast<size_t>(graph_.shape(id).area()),
                                   static_cast<size_t>(batch)}),
                 1);
  };
  for (const ValueId input : graph_.inputs) allocate(input);
  for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
    const Node& node = graph_.nodes[index];
    if (!is_runnable(graph_, node)) continue;
    // An input is never overwritten, or repeated runs would drift.
    if (works_in_place(node) && graph_.sole_consumer(node.input()) == index &&
        !contains(graph_.inputs, node.input())) {
      blobs_[node.output()] = blobs_[node.input()];
    } else {
      allocate(node.output());
    }
    if (!works_in_place(node) && !node.is_linear() && !node.is<Pooling>())
      others_[&node] =
          TimedProgram(device, graph_.extract({index}), {batch, kPlainAlgorithm, false}).forward();
  }
}

int64_t CaffeStyleNetwork::bytes() const {
  int64_t floats = 0;
  for (const auto& blob : std::set(blobs_.begin(), blobs_.end()))
    floats += blob ? std::ssize(*blob) : 0;
  // What the layers will keep in scratch_: an unfolded image, or up to two blobs.
  for (const Node& node : graph_.nodes) {
    const Shape& output = graph_.shape(node.output());
    if (const auto* op = node.as<Convolution>()) {
      floats += output.area() * graph_.shape(node.input()).c * op->window.taps();
    } else if (!is_relu(node)) {
      floats += 2 * output.size() * batch_;
    }
  }
  for (const Tensor& tensor : parameters_of(graph_)) floats += tensor.size();
  return 4 * floats;
}

double CaffeStyleNetwork::timed_run(int repeats) {
  const Stopwatch stopwatch;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (const Node& node : graph_.nodes) {
      if (is_runnable(graph_, node)) run(node);
    }
  }
  return stopwatch.milliseconds();
}

void CaffeStyleNetwork::run(const Node& node) {
  if (node.is<Convolution>()) return convolve(node);
  if (node.is<Dense>()) return multiply(node);
  if (node.is<Pooling>()) return pool(node);
  if (node.is<BatchNorm>()) return normalise(node);
  if (node.is<Scale>()) return scale(node);
  const std::vector<float>& x = value(node.input());
  std::vector<float>& y = value(node.output());
  if (is_relu(node)) {
    const float slope = node.as<Activation>()->negative_slope;
    for (size_t i = 0; i < x.size(); ++i)
      y[i] = std::max(x[i], 0.0F) + slope * std::min(x[i], 0.0F);
  } else if (works_in_place(node)) {
    y = x;
  } else {
    others_.at (&node)(1);
  }
}

void CaffeStyleNetwork::add_by_channel(const float* values, const Shape& shape, float* y,
                                       float keep) {
  const int area = static_cast<int>(shape.area());
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, shape.c, area, 1, 1, values, 1,
              ones_.data(), area, keep, y, area);
}

void CaffeStyleNetwork::convolve(const Node& node) {
  const auto& op = *node.as<Convolution>();
  const Shape& input = graph_.shape(node.input());
  const Shape& output = graph_.shape(node.output());
  const int filters = output.c / op.groups;
  const int depth = input.c / op.groups * op.window.taps();
  const int area = static_cast<int>(output.area());
  std::vector<float>& columns = scratch_[&node][0];
  if (op.window != Window{}) columns.resize(int64_t{op.groups} * depth * area);
  for (int image = 0; image < batch_; ++image) {
    const float* x = &value(node.input())[image * input.size()];
    float* y = &value(node.output())[image * output.size()];
    if (!columns.empty()) unfold_plainly(x, input, op.window, output, columns.data());
    for (int64_t group = 0; group < op.groups; ++group) {
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, filters, area, depth, 1,
                  node.weight().data() + group * filters * depth, depth,
                  (columns.empty() ? x : columns.data()) + group * depth * area, area, 0,
                  y + group * filters * area, area);
    }
    if (node.bias() != nullptr) add_by_channel(node.bias(), output, y);
  }
}

void CaffeStyleNetwork::multiply(const Node& node) {
  const int inputs = static_cast<int>(graph_.shape(node.input()).size());
  const int outputs = graph_.shape(node.output()).c;
  float* y = value(node.output()).data();
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, batch_, outputs, inputs, 1,
              value(node.input()).data(), inputs, node.weight().data(), inputs, 0, y, outputs);
  if (node.bias() != nullptr)
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, batch_, outputs, 1, 1, ones_.data(), 1,
                node.bias(), outputs, 1, y, outputs);
}

/// A maximum also records where it was, for a backward pass that may never come.
void CaffeStyleNetwork::pool(const Node& node) {
  const Shape& input = graph_.shape(node.input());
  const Shape& output = graph_.shape(node.output());
  const Window window = pooling_window(*node.as<Pooling>(), input);
  const bool max = node.as<Pooling>()->kind == Pooling::Kind::max;
  std::vector<float>& result = value(node.output());
  std::vector<float>& places = scratch_[&node][0];
  result.assign(result.size(), max ? -FLT_MAX : 0);
  places.assign(max ? result.size() : 0, -1);
  int64_t at = 0;
  for (int64_t plane = 0; plane < int64_t{batch_} * input.c; ++plane) {
    const float* x = &value(node.input())[plane * input.area()];
    for (int row = 0; row < output.h; ++row) {
      const PoolingExtent ys = pooling_extent(window.y, row, input.h);
      for (int column = 0; column < output.w; ++column, ++at) {
        const PoolingExtent xs = pooling_extent(window.x, column, input.w);
        for (int i = ys.begin; i < ys.end; ++i) {
          for (int place = i * input.w + xs.begin; place < i * input.w + xs.end; ++place) {
            if (!max) {
              result[at] += x[place];
            } else if (x[place] > result[at]) {
              result[at] = x[place];
              places[at] = static_cast<float>(place);
            }
          }
        }
        if (!max) result[at] /= static_cast<float>(ys.divisor * xs.divisor);
      }
    }
  }
}

/// Subtracts the mean, spreads the deviation over a whole blob, divides by it, and keeps a copy.
void CaffeStyleNetwork::normalise(const Node& node) {
  const Shape& shape = graph_.shape(node.output());
  auto [deviations, means] = channel_affine(node);
  for (int c = 0; c < shape.c; ++c) {
    deviations[c] = 1 / deviations[c];
    means[c] *= deviations[c];
  }
  std::vector<float> by_plane;
  const auto for_all_planes = [&](const std::vector<float>& by_channel) {
    by_plane.clear();
    for (int image = 0; image < batch_; ++image)
      by_plane.insert(by_plane.end(), by_channel.begin(), by_channel.end());
    return by_plane.data();
  };
  const Shape planes{batch_ * shape.c, shape.h, shape.w};
  std::vector<float>& y = value(node.output()) = value(node.input());
  auto& [spread, copy] = scratch_[&node];
  spread.resize(y.size());
  add_by_channel(for_all_planes(means), planes, y.data());
  add_by_channel(for_all_planes(deviations), planes, spread.data(), 0);
  for (size_t i = 0; i < y.size(); ++i) y[i] /= spread[i];
  copy = y;
}

void CaffeStyleNetwork::scale(const Node& node) {
  const Shape& shape = graph_.shape(node.output());
  const int area = static_cast<int>(shape.area());
  std::vector<float>& y = value(node.output()) = value(node.input());
  if (blobs_[node.input()] == blobs_[node.output()])
    scratch_[&node][0] = y;  // For a backward pass.
  for (int64_t plane = 0; plane < int64_t{batch_} * shape.c; ++plane) {
    cblas_sscal(area, node.weight().data()[plane % shape.c], &y[plane * area], 1);
  }
  for (int image = 0; node.bias() != nullptr && image < batch_; ++image)
    add_by_channel(node.bias(), shape, &y[image * shape.size()]);
}

}  // namespace prune::cpu
