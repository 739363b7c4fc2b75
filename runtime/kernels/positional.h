#pragma once
// Bodies that look at other places than the one that they compute.

#include <cfloat>
#include <cstring>

#include "runtime/graph/pooling_extent.h"
#include "runtime/kernels/pointwise.h"
#include "runtime/random.h"

namespace prune::kernels::body {

/// Between any two layouts. A channel past the source's last is zero.
struct CopyChannels {
  int to;
  int from;

  bool keeps_channels_together(int count) const { return to % count == 0 && from % count == 0; }

  template <class Values>
  PRUNE_PORTABLE void copy(At at, const Values& target, const Values& source) const {
    const At read{at.image, from + at.c, at.y, at.x};
    target.store(At{at.image, to + at.c, at.y, at.x},
                 read.c < source.shape.c ? source.load(read) : decltype(source.load(read))(0.0F));
  }

  PRUNE_PORTABLE void operator()(At at, const View& target, const View& source) const {
    copy(at, target, source);
  }
};

/// A rectangle of every channel, between two values of one layout.
struct CopyPixels {
  int to_y;
  int to_x;
  int from_y;
  int from_x;

  static bool keeps_channels_together(int) { return true; }

  template <class Values>
  PRUNE_PORTABLE void copy(At at, const Values& target, const Values& source) const {
    target.store(At{at.image, at.c, to_y + at.y, to_x + at.x},
                 source.load(At{at.image, at.c, from_y + at.y, from_x + at.x}));
  }

  PRUNE_PORTABLE void operator()(At at, const View& target, const View& source) const {
    copy(at, target, source);
  }
};

/// From NCHW values: the sum, over `repeats`, of the element whose offset is the sum of one entry
/// of each table. The tables' floats hold the bits of integers.
struct Gather {
  PRUNE_PORTABLE static int entry(const View& table, int index) {
    int offset = 0;
    memcpy(&offset, table.data + index, sizeof offset);
    return offset;
  }

  PRUNE_PORTABLE float operator()(At at, const View& source, const View& channels, const View& rows,
                                  const View& columns, const View& repeats) const {
    const float* first = source.channel(at.image, 0) + entry(channels, at.c) + entry(rows, at.y) +
                         entry(columns, at.x);
    float sum = 0;
    PRUNE_SHORT_LOOP
    for (int i = 0; i < repeats.shape.c; ++i) sum += first[entry(repeats, i)];
    return sum;
  }
};

/// Calls visit(output position, tap) for each window that covers the input `coordinate`.
template <class Visit>
PRUNE_PORTABLE void for_each_covering(const WindowAxis& axis, int coordinate, int outputs,
                                      Visit visit) {
  const int reach = coordinate + axis.pad;
  for (int position = reach < axis.span() ? 0 : (reach - axis.span()) / axis.stride + 1;
       position < outputs && position * axis.stride <= reach; ++position) {
    const int distance = reach - position * axis.stride;
    if (distance % axis.dilation == 0) visit(position, distance / axis.dilation);
  }
}

/// im2col: a channel for each (input channel, tap), at each output position.
struct Unfold {
  Window window;
  PRUNE_PORTABLE float operator()(At at, const View& image) const {
    const int y = window.y.source(at.y, at.c / window.x.size % window.y.size);
    const int x = window.x.source(at.x, at.c % window.x.size);
    return image.has(y, x) ? image[{at.image, at.c / window.taps(), y, x}] : 0;
  }
};

/// The transpose of Unfold.
struct Fold {
  Window window;
  PRUNE_PORTABLE float operator()(At at, const View& columns) const {
    float sum = 0;
    for_each_covering(window.y, at.y, columns.shape.h, [&](int y, int tap_y) {
      for_each_covering(window.x, at.x, columns.shape.w, [&](int x, int tap_x) {
        sum += columns[{at.image, (at.c * window.y.size + tap_y) * window.x.size + tap_x, y, x}];
      });
    });
    return sum;
  }
};

/// Each image of the result is the patch at one (image, y, x) of `positions`.
struct Patch {
  Window window;
  PRUNE_PORTABLE float operator()(At at, const View& source, const View& positions) const {
    const float* position = positions.data + 3 * at.image;
    const int y = window.y.source(static_cast<int>(position[1]), at.y);
    const int x = window.x.source(static_cast<int>(position[2]), at.x);
    return source.has(y, x) ? source.load(At{static_cast<int>(position[0]), at.c, y, x}) : 0;
  }
};

struct Pool {
  Window window;
  bool max;
  bool counts_padding = true;

  constexpr PoolingExtent rows(int y, const View& input) const {
    return pooling_extent(window.y, y, input.shape.h, counts_padding);
  }
  constexpr PoolingExtent columns(int x, const View& input) const {
    return pooling_extent(window.x, x, input.shape.w, counts_padding);
  }

  static bool keeps_channels_together(int) { return true; }

  template <class Values>
  PRUNE_PORTABLE auto pooled(At at, const Values& input) const {
    const PoolingExtent ys = rows(at.y, input);
    const PoolingExtent xs = columns(at.x, input);
    decltype(input.load(at)) total(max ? -FLT_MAX : 0);
    PRUNE_SHORT_LOOP
    for (int y = ys.begin; y < ys.end; ++y) {
      PRUNE_SHORT_LOOP
      for (int x = xs.begin; x < xs.end; ++x) {
        const auto value = input.load(At{at.image, at.c, y, x});
        total = max ? larger(total, value) : total + value;
      }
    }
    return max ? total : 1 / static_cast<float>(ys.divisor * xs.divisor) * total;
  }

  PRUNE_PORTABLE float operator()(At at, const View& input) const { return pooled(at, input); }
};

/// Of equal maxima, the first takes the gradient, as in Caffe.
struct PoolBackward {
  Pool pool;

  PRUNE_PORTABLE float operator()(At at, const View& dy, const View& input,
                                  const View& output) const {
    float sum = 0;
    for_each_covering(pool.window.y, at.y, dy.shape.h, [&](int y, int) {
      for_each_covering(pool.window.x, at.x, dy.shape.w, [&](int x, int) {
        const At from{at.image, at.c, y, x};
        const PoolingExtent ys = pool.rows(y, input);
        const PoolingExtent xs = pool.columns(x, input);
        if (!pool.max) {
          sum += dy[from] / static_cast<float>(ys.divisor * xs.divisor);
        } else if (input[at] == output[from] && is_first(at, input, ys, xs)) {
          sum += dy[from];
        }
      });
    });
    return sum;
  }

  PRUNE_PORTABLE static bool is_first(At at, const View& input, PoolingExtent ys,
                                      PoolingExtent xs) {
    for (int y = ys.begin; y <= at.y; ++y) {
      for (int x = xs.begin; x < (y < at.y ? xs.end : at.x); ++x) {
        if (input[{at.image, at.c, y, x}] == input[at]) return false;
      }
    }
    return true;
  }
};

/// A sparse linear map along each axis. A table holds where each output's taps begin, one past the
/// last of them, and then the taps: an index and a weight each.
struct Resample {
  bool keeps_channels = false;  ///< Whether the map of the channels is the identity.

  bool keeps_channels_together(int) const { return keeps_channels; }

  template <class Values>
  PRUNE_PORTABLE static auto in_channel(At at, const Values& input, const View& rows,
                                        const View& columns) {
    decltype(input.load(at)) sum(0.0F);
    for_each_tap(rows, at.y, [&](int y, float by_row) {
      for_each_tap(columns, at.x, [&](int x, float by_column) {
        sum = sum + by_row * by_column * input.load(At{at.image, at.c, y, x});
      });
    });
    return sum;
  }

  PRUNE_PORTABLE float operator()(At at, const View& input, const View& channels, const View& rows,
                                  const View& columns) const {
    float sum = 0;
    for_each_tap(channels, at.c, [&](int c, float by_channel) {
      sum += by_channel * in_channel({at.image, c, at.y, at.x}, input, rows, columns);
    });
    return sum;
  }

  template <class Visit>
  PRUNE_PORTABLE static void for_each_tap(const View& table, int output, Visit visit) {
    const int end = static_cast<int>(table.data[output + 1]);
    PRUNE_SHORT_LOOP
    for (int i = static_cast<int>(table.data[output]); i < end; i += 2)
      visit(static_cast<int>(table.data[i]), table.data[i + 1]);
  }
};

/// `start`, plus the values within `reach` channels, or else within `reach` pixels.
struct NeighbourSum {
  int reach;
  bool across_channels;
  float start;

  PRUNE_PORTABLE float operator()(At at, const View& terms) const {
    float sum = start;
    for (int i = -reach; i <= reach; ++i) {
      if (across_channels) {
        if (at.c + i >= 0 && at.c + i < terms.shape.c)
          sum += terms[{at.image, at.c + i, at.y, at.x}];
        continue;
      }
      for (int x = at.x - reach; x <= at.x + reach; ++x) {
        if (terms.has(at.y + i, x)) sum += terms[{at.image, at.c, at.y + i, x}];
      }
    }
    return sum;
  }
};

/// The mask is a hash of the key and the place, so the backward pass finds it again, and it does
/// not depend on the layout or on how images are shared out.
struct Drop {
  float ratio;
  uint64_t key;
  int first_image;

  PRUNE_PORTABLE float operator()(At at, const View& x) const {
    const int64_t place =
        ((int64_t{first_image + at.image} * x.shape.c + at.c) * x.shape.h + at.y) * x.shape.w +
        at.x;
    return unit_interval(scramble(key + scramble(place))) < ratio ? 0 : x[at] / (1 - ratio);
  }
};

/// Adds a matrix of floats to one of doubles, which take two floats each of `totals`.
struct AddToTotals {
  bool upper_triangle;
  PRUNE_PORTABLE void operator()(At at, const View& totals, const View& matrix) const {
    const int64_t index = int64_t{at.y} * matrix.shape.w + at.x;
    if (!upper_triangle || at.x >= at.y)
      reinterpret_cast<double*>(totals.data)[index] += matrix.data[index];
  }
};

}  // namespace prune::kernels::body
