#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace prune {

/// A dense row-major matrix.
template <class T>
class BasicMatrix {
 public:
  BasicMatrix() = default;
  BasicMatrix(int rows, int columns)
      : rows_(rows), columns_(columns), values_(int64_t{rows} * columns) {}
  BasicMatrix(int rows, int columns, std::vector<T> values)
      : rows_(rows), columns_(columns), values_(std::move(values)) {
    if (std::ssize(values_) != int64_t{rows} * columns)
      throw std::logic_error("the values do not fill the matrix");
  }
  template <class Other>
  explicit BasicMatrix(const BasicMatrix<Other>& other)
      : rows_(other.rows()),
        columns_(other.columns()),
        values_(other.values().begin(), other.values().end()) {}

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  bool empty() const { return values_.empty(); }
  std::span<T> values() { return values_; }
  std::span<const T> values() const { return values_; }
  T* row(int64_t i) { return values_.data() + i * columns_; }
  const T* row(int64_t i) const { return values_.data() + i * columns_; }
  T& operator()(int i, int j) { return row(i)[j]; }
  T operator()(int i, int j) const { return row(i)[j]; }

  /// The same values, read as another shape.
  BasicMatrix reshaped(int rows, int columns) && { return {rows, columns, std::move(values_)}; }
  std::vector<T> release() && { return std::move(values_); }

  BasicMatrix row_range(int begin, int end) const {
    return {end - begin, columns_, {row(begin), row(end)}};
  }

  BasicMatrix rows_at(std::span<const int> indices) const {
    BasicMatrix result(static_cast<int>(indices.size()), columns_);
    for (int i = 0; i < result.rows_; ++i) std::copy_n(row(indices[i]), columns_, result.row(i));
    return result;
  }

  BasicMatrix block(std::span<const int> rows, std::span<const int> columns) const {
    BasicMatrix result(static_cast<int>(rows.size()), static_cast<int>(columns.size()));
    for (int i = 0; i < result.rows_; ++i) {
      for (int j = 0; j < result.columns_; ++j) result(i, j) = (*this)(rows[i], columns[j]);
    }
    return result;
  }

  BasicMatrix columns_at(std::span<const int> indices) const {
    BasicMatrix result(rows_, static_cast<int>(indices.size()));
    for (int i = 0; i < rows_; ++i) {
      for (int j = 0; j < result.columns_; ++j) result(i, j) = (*this)(i, indices[j]);
    }
    return result;
  }

  BasicMatrix transposed() const {
    constexpr int kTile = 16;
    BasicMatrix result(columns_, rows_);
    for (int top = 0; top < rows_; top += kTile) {
      for (int j = 0; j < columns_; ++j) {
        for (int i = top; i < std::min(top + kTile, rows_); ++i) result(j, i) = (*this)(i, j);
      }
    }
    return result;
  }

  /// this += factor · other
  void add(const BasicMatrix& other, T factor = 1) {
    for (size_t i = 0; i < values_.size(); ++i) values_[i] += factor * other.values_[i];
  }

  void scale(T factor) {
    for (T& value : values_) value *= factor;
  }

  double trace() const {
    double sum = 0;
    for (int i = 0; i < rows_; ++i) sum += (*this)(i, i);
    return sum;
  }

  double squared_norm() const {
    double sum = 0;
    for (const double value : values_) sum += value * value;
    return sum;
  }

 private:
  int rows_ = 0;
  int columns_ = 0;
  std::vector<T> values_;
};

using Matrix = BasicMatrix<double>;
/// For what is large and need not be exact: sampled rows and weights.
using FloatMatrix = BasicMatrix<float>;

}  // namespace prune
