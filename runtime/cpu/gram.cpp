#include "runtime/cpu/gram.h"

#include <cblas.h>

#include <algorithm>

#include "runtime/cpu/processor.h"
#include "runtime/gram_totals.h"

namespace prune::cpu {
namespace {

class HostRows final : public Rows {
 public:
  HostRows(int count, int columns)
      : count_(count), columns_(columns), values_(int64_t{count} * columns) {}
  int count() const override { return count_; }
  int columns() const override { return columns_; }
  void append_to(std::vector<float>& host) const override {
    host.insert(host.end(), values_.begin(), values_.end());
  }
  float* row(int64_t index) { return &values_[index * columns_]; }

 private:
  int count_;
  int columns_;
  std::vector<float> values_;
};

/// Subtracts `shift` from each row, and adds the rows to `sums`. The first rows set the shift.
void shift_and_sum(std::vector<float>& rows, int64_t count, bool first, std::vector<float>& shift,
                   std::vector<double>& sums) {
  constexpr int64_t kStrip = 256;
  const int64_t columns = std::ssize(shift);
#pragma omp parallel for
  for (int64_t begin = 0; begin < columns; begin += kStrip) {
    const int64_t end = std::min(begin + kStrip, columns);
    for (int64_t row = 0; first && row < count; ++row) {
      for (int64_t i = begin; i < end; ++i)
        shift[i] += (rows[row * columns + i] - shift[i]) / static_cast<float>(row + 1);
    }
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t i = begin; i < end; ++i) sums[i] += rows[row * columns + i] -= shift[i];
    }
  }
}

class CpuGram final : public Gram {
 public:
  CpuGram(int d, int n)
      : d_(d),
        n_(n),
        sums_{0,
              std::vector<float>(d),
              std::vector<float>(n),
              std::vector<double>(d),
              std::vector<double>(n),
              std::vector<double>(int64_t{d} * d),
              std::vector<double>(int64_t{d} * n)} {}

  void add(const Rows& x, std::span<const float> y) override {
    x.append_to(x_);
    y_.insert(y_.end(), y.begin(), y.end());
    if (std::ssize(x_) >= int64_t{kRowsPerProduct} * d_) flush();
  }

  GramTotals totals() override {
    flush();
    return centre(sums_);
  }

 private:
  /// Enough rows that the product, not the summing in double, takes the time.
  static constexpr int kRowsPerProduct = 2048;

  void flush() {
    const int count = static_cast<int>(x_.size() / d_);
    if (count == 0) return;
    const DenormalMode mode(true);
    shift_and_sum(x_, count, sums_.count == 0, sums_.x_shift, sums_.x);
    shift_and_sum(y_, count, sums_.count == 0, sums_.y_shift, sums_.y);
    const Buffer product(int64_t{d_} * std::max(d_, n_));
    cblas_ssyrk(CblasRowMajor, CblasUpper, CblasTrans, d_, count, 1, x_.data(), d_, 0,
                product.data(), d_);
#pragma omp parallel for schedule(static, 16)
    for (int64_t i = 0; i < d_; ++i) {
      for (int64_t j = i; j < d_; ++j) sums_.xx[i * d_ + j] += product.data()[i * d_ + j];
    }
    if (n_ > 0) {
      cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, d_, n_, count, 1, x_.data(), d_,
                  y_.data(), n_, 0, product.data(), n_);
      for (size_t i = 0; i < sums_.xy.size(); ++i) sums_.xy[i] += product.data()[i];
    }
    sums_.count += count;
    x_.clear();
    y_.clear();
  }

  int d_;
  int n_;
  ShiftedSums sums_;
  std::vector<float> x_;
  std::vector<float> y_;
};

}  // namespace

std::unique_ptr<Rows> sample_patches(const View& view, const Window& window,
                                     std::span<const Position> positions) {
  const Shape& shape = view.shape;
  const int taps = window.taps();
  auto rows = std::make_unique<HostRows>(static_cast<int>(positions.size()), shape.c * taps);
#pragma omp parallel for
  for (int row = 0; row < rows->count(); ++row) {
    const Position& at = positions[row];
    for (int tap = 0; tap < taps; ++tap) {
      const int y = window.y.source(at.y, tap / window.x.size);
      const int x = window.x.source(at.x, tap % window.x.size);
      if (y < 0 || y >= shape.h || x < 0 || x >= shape.w) continue;
      const float* pixel = view.channel(at.image, 0) + (int64_t{y} * shape.w + x) * view.lanes;
      float* target = rows->row(row) + tap;
      for (int first = 0; first < shape.c; first += view.lanes, pixel += view.plane_size()) {
        const int lanes = std::min(view.lanes, shape.c - first);
        for (int lane = 0; lane < lanes; ++lane) target[(first + lane) * taps] = pixel[lane];
      }
    }
  }
  return rows;
}

std::unique_ptr<Gram> make_gram(int x_columns, int y_columns) {
  return std::make_unique<CpuGram>(x_columns, y_columns);
}

}  // namespace prune::cpu
