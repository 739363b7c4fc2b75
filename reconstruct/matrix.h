#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace prune {

/// Asks for huge pages where the memory spans some. Fresh small pages take longer than most of the
/// work that is done on them.
void prefer_huge_pages(void* memory, size_t bytes);

/// An empty vector with room for `size` values.
template <class T>
std::vector<T> reserved(int64_t size) {
  std::vector<T> values;
  values.reserve(size);
  prefer_huge_pages(values.data(), size * sizeof(T));
  return values;
}

/// A dense row-major matrix.
template <class T>
class BasicMatrix {
 public:
  BasicMatrix() = default;
  BasicMatrix(int rows, int columns)
      : rows_(rows), columns_(columns), values_(reserved<T>(int64_t{rows} * columns)) {
    values_.resize(int64_t{rows} * columns);
  }
  BasicMatrix(int rows, int columns, std::vector<T> values)
      : rows_(rows), columns_(columns), values_(std::move(values)) {
    if (std::ssize(values_) != int64_t{rows} * columns)
      throw std::logic_error("the values do not fill the matrix");
  }
  template <class Other>
  explicit BasicMatrix(const BasicMatrix<Other>& other)
      : rows_(other.rows()),
        columns_(other.columns()),
        values_(reserved<T>(std::ssize(other.values()))) {
    values_.assign(other.values().begin(), other.values().end());
  }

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
    result.for_each_row([&](int i) { std::copy_n(row(indices[i]), columns_, result.row(i)); });
    return result;
  }

  BasicMatrix block(std::span<const int> rows, std::span<const int> columns) const {
    BasicMatrix result(static_cast<int>(rows.size()), static_cast<int>(columns.size()));
    result.for_each_row([&](int i) {
      for (int j = 0; j < result.columns_; ++j) result(i, j) = (*this)(rows[i], columns[j]);
    });
    return result;
  }

  BasicMatrix columns_at(std::span<const int> indices) const {
    BasicMatrix result(rows_, static_cast<int>(indices.size()));
    result.for_each_row([&](int i) {
      for (int j = 0; j < result.columns_; ++j) result(i, j) = (*this)(i, indices[j]);
    });
    return result;
  }

  void set_rows(std::span<const int> indices, const BasicMatrix& part) {
    part.for_each_row([&](int i) { std::copy_n(part.row(i), columns_, row(indices[i])); });
  }
  void set_block(std::span<const int> rows, std::span<const int> columns, const BasicMatrix& part) {
    part.for_each_row([&](int i) {
      for (int j = 0; j < part.columns_; ++j) (*this)(rows[i], columns[j]) = part(i, j);
    });
  }

  BasicMatrix transposed() const {
    constexpr int kTile = 16;
    BasicMatrix result(columns_, rows_);
    for_each_row([&](int top) {
      for (int j = 0; j < columns_ && top % kTile == 0; ++j) {
        for (int i = top; i < std::min(top + kTile, rows_); ++i) result(j, i) = (*this)(i, j);
      }
    });
    return result;
  }

  /// Calls visit(i) for each row, on all threads if the matrix is large.
  template <class Visit>
  void for_each_row(Visit visit) const {
    constexpr size_t kThreadedSize = 1 << 15;
    if (values_.size() < kThreadedSize) {
      for (int i = 0; i < rows_; ++i) visit(i);
      return;
    }
#pragma omp parallel for
    for (int i = 0; i < rows_; ++i) visit(i);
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

  double dot(const BasicMatrix& other) const {
    double sum = 0;
    for (size_t i = 0; i < values_.size(); ++i)
      sum += static_cast<double>(values_[i]) * other.values_[i];
    return sum;
  }
  double squared_norm() const { return dot(*this); }

 private:
  int rows_ = 0;
  int columns_ = 0;
  std::vector<T> values_;
};

using Matrix = BasicMatrix<double>;
/// For what is large and need not be exact: sampled rows and weights.
using FloatMatrix = BasicMatrix<float>;

}  // namespace prune
