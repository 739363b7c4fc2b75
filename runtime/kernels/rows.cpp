// Sampled patches and their Gram matrices, in a device's memory.
#include "runtime/kernels/rows.h"

#include <algorithm>
#include <bit>

#include "runtime/kernels/gram_totals.h"

namespace prune::kernels {
namespace {

class KernelRows final : public Rows {
 public:
  KernelRows(KernelDevice& device, int count, int columns)
      : device_(device),
        count_(count),
        columns_(columns),
        values_(device.allocate_unset(int64_t{count} * columns)) {}

  int count() const override { return count_; }
  int columns() const override { return columns_; }
  float* data() const { return values_.get(); }

  void append_to(std::vector<float>& host) const override {
    const size_t size = int64_t{count_} * columns_;
    host.resize(host.size() + size);
    device_.download(std::span(host).last(size), data());
  }

 private:
  KernelDevice& device_;
  int count_;
  int columns_;
  Buffer values_;
};

/// y is small and comes from the host, so it is shifted and summed there. It gains a column of
/// ones, whose product with x is the sum of x.
class KernelGram final : public Gram {
 public:
  KernelGram(KernelDevice& device, int d, int n, GramSharing sharing)
      : device_(device), sharing_(std::move(sharing)), d_(d), n_(n), y_shift_(n), y_sums_(n) {}

  void add(const Rows& rows, std::span<const float> y) override {
    const auto& x = dynamic_cast<const KernelRows&>(rows);
    if (x.count() == 0) return;
    if (count_ == 0 && waiting_ == 0) set_shifts(x, y);
    for (int first = 0; first < x.count();) {
      const int room = static_cast<int>(std::min<int64_t>(kRowsPerProduct,
                                                          sharing_.run - count_ % sharing_.run)) -
                       waiting_;
      const int taken = std::min(x.count() - first, room);
      device_.launch(body::Shift{-1},
                     {rows_at(x_.get(), waiting_, taken), rows_at(x.data(), first, taken),
                      View::vector(x_shift_.get(), d_)});
      for (int64_t row = first; row < first + taken; ++row) {
        for (int j = 0; j < n_; ++j) y_sums_[j] += y_.emplace_back(y[row * n_ + j] - y_shift_[j]);
        y_.push_back(1);
      }
      first += taken;
      waiting_ += taken;
      if (taken == room) flush();
    }
  }

  GramTotals totals() override {
    flush();
    ShiftedSums sums{count_, std::vector<float>(d_), y_shift_, {}, y_sums_, doubles(xx_, d_), {}};
    device_.download(sums.x_shift, x_shift_.get());
    const std::vector<double> xy = doubles(xy_, n_ + 1);
    for (auto row = xy.begin(); row != xy.end(); row += n_ + 1) {
      sums.xy.insert(sums.xy.end(), row, row + n_);
      sums.x.push_back(row[n_]);
    }
    return centre(std::move(sums));
  }

 private:
  /// Enough rows that the product, not the summing in double, takes the time.
  static constexpr int kRowsPerProduct = 2048;

  View rows_at(float* data, int first, int count) const {
    return View::of(data + int64_t{first} * d_, count, {d_, 1, 1}, kChannelsLast);
  }

  void set_shifts(const KernelRows& x, std::span<const float> y) {
    const int rows = static_cast<int>(std::min<int64_t>(x.count(), sharing_.run));
    const float share = 1.0F / static_cast<float>(rows);
    const Buffer shares = device_.copy_of(std::vector(rows, share));
    device_.multiply({x_shift_.get(), 1, d_}, {shares.get(), 1, rows}, {x.data(), rows, d_}, false);
    std::vector<float> means(d_ + n_);
    device_.download(std::span(means).first(d_), x_shift_.get());
    for (int64_t i = 0; i < int64_t{rows} * n_; ++i) means[d_ + i % n_] += share * y[i];
    // Rounded, so that the last bits of a threaded sum do not reach every row.
    for (float& mean : means) mean = std::bit_cast<float>(std::bit_cast<uint32_t>(mean) & ~0x3fffU);
    sharing_.agree(means);
    device_.upload(x_shift_.get(), std::span(means).first(d_));
    y_shift_.assign(means.begin() + d_, means.end());
  }

  void flush() {
    if (waiting_ == 0) return;
    const Buffer y = device_.copy_of(y_);
    float* product = device_.workspace(int64_t{4} * d_ * std::max(d_, n_ + 1));
    const MatrixView x{x_.get(), waiting_, d_};
    device_.timed({}, [&] {
      device_.square({product, d_, d_}, x);
      add_to(xx_, product, d_, true);
      device_.multiply({product, d_, n_ + 1}, x.t(), {y.get(), waiting_, n_ + 1}, false);
      add_to(xy_, product, n_ + 1, false);
    });
    device_.flops += 1.0 * waiting_ * d_ * (d_ + 2 * n_);
    count_ += std::exchange(waiting_, 0);
    y_.clear();
  }

  void add_to(const Buffer& totals, float* product, int columns, bool upper_triangle) {
    const View matrix{product, 1, {1, d_, columns}};
    device_.launch(body::AddToTotals{upper_triangle},
                   {matrix, View{totals.get(), 2, matrix.shape}, matrix});
  }

  std::vector<double> doubles(const Buffer& totals, int64_t columns) const {
    std::vector<double> values(d_ * columns);
    device_.download({reinterpret_cast<float*>(values.data()), 2 * values.size()}, totals.get());
    return values;
  }

  KernelDevice& device_;
  GramSharing sharing_;
  int d_;
  int n_;
  int64_t count_ = 0;
  int waiting_ = 0;  ///< The rows of x_ and y_ that are not yet in the totals.
  Buffer x_ = device_.allocate_unset(int64_t{kRowsPerProduct} * d_);
  Buffer x_shift_ = device_.allocate(d_);
  Buffer xx_ = device_.allocate(int64_t{2} * d_ * d_);
  Buffer xy_ = device_.allocate(int64_t{2} * d_ * (n_ + 1));
  std::vector<float> y_;
  std::vector<float> y_shift_;
  std::vector<double> y_sums_;
};

}  // namespace

std::unique_ptr<Rows> sample_patches(KernelDevice& device, const View& view, const Window& window,
                                     std::span<const Position> positions) {
  const Shape patch{view.shape.c, window.y.size, window.x.size};
  auto rows = std::make_unique<KernelRows>(device, static_cast<int>(positions.size()),
                                           static_cast<int>(patch.size()));
  if (positions.empty()) return rows;
  std::vector<float> places;
  for (const Position& at : positions) {
    for (const int coordinate : {at.image, at.y, at.x})
      places.push_back(static_cast<float>(coordinate));
  }
  const Buffer uploaded = device.copy_of(places);
  device.launch(body::Patch{window}, {View{rows->data(), rows->count(), patch}, view,
                                      View::vector(uploaded.get(), std::ssize(places))});
  return rows;
}

std::unique_ptr<Rows> images_as_rows(KernelDevice& device, const View& images) {
  auto rows =
      std::make_unique<KernelRows>(device, images.batch, static_cast<int>(images.shape.size()));
  device.copy(rows_as_images(*rows, images.shape), images);
  return rows;
}

View rows_as_images(const Rows& rows, const Shape& shape) {
  return {dynamic_cast<const KernelRows&>(rows).data(), rows.count(), shape};
}

std::unique_ptr<Gram> KernelDevice::make_gram(int x_columns, int y_columns,
                                              const GramSharing& sharing) {
  return std::make_unique<KernelGram>(*this, x_columns, y_columns, sharing);
}

}  // namespace prune::kernels
