#include "prune/surgery/merging.h"

#include <functional>

#include "prune/surgery/names.h"

namespace prune {
namespace {

using Operation = Arithmetic::Kind;

Reduce along(int axis, Reduce::Kind kind) {
  Reduce op{kind};
  op.over[axis] = true;
  return op;
}

Activation ramp_of(const Ramp& ramp) { return {Activation::Kind::ramp, 0, ramp}; }

Literal table_of(int rows, int columns, const std::function<float(int, int)>& entry) {
  std::vector<float> values;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) values.push_back(entry(row, column));
  }
  return {Tensor({1, rows, columns}, std::move(values))};
}

/// Of two values, the second of which may be a table.
ValueId operate(Appender& add, ValueId a, Operation kind, ValueId b) {
  return add(Arithmetic{kind}, {a, b});
}
ValueId operate(Appender& add, ValueId a, Operation kind, Literal b) {
  return operate(add, a, kind, add(std::move(b), {a}));
}

ValueId as_matrix(Appender& add, ValueId list) {
  return add.turned(add.turned(list), kChannels, kColumns);
}

ValueId as_list(Appender& add, ValueId matrix) {
  return add.turned(add.turned(matrix, kChannels, kColumns));
}

/// 1 by N: the attention that each token gets from the leading ones, or else from the mean query.
/// The block's own probabilities are not read, since a runtime that fuses attention never has them.
ValueId importance_of(Appender& add, const AttentionBlock& block, const Merged* earlier,
                      int leading) {
  ValueId query = leading > 0 ? add.first(block.queries, kRows, leading) : block.queries;
  if (leading != 1) query = add(along(kRows, Reduce::Kind::mean), {query});
  ValueId scores =
      add(MatrixProduct{}, {query, block.is_fused ? add.turned(block.keys) : block.keys});
  if (block.scale != 1) scores = add(ramp_of({block.scale}), {scores});
  if (earlier != nullptr) scores = operate(add, scores, Operation::add, earlier->log_sizes);
  return add(along(kChannels, Reduce::Kind::mean), {add(Softmax{kColumns}, {scores})});
}

/// N by 1. A token is worth its importance times (1 - c)², where c is its greatest cosine with a
/// more important one. So of each cluster one is kept, and the rest have somewhere near to go.
ValueId worth_of(Appender& add, ValueId importance, ValueId cosines, int leading) {
  const int tokens = add.shape(cosines).h;
  if (leading > 0)
    importance = operate(add, importance, Operation::multiply,
                         table_of(1, tokens, [&](int, int j) { return j < leading ? 0 : 1; }));
  const ValueId own = add.turned(importance);
  const ValueId outranks = operate(add, importance, Operation::greater, own);
  const ValueId nearest = add(along(kColumns, Reduce::Kind::max),
                              {operate(add, cosines, Operation::multiply, outranks)});
  const ValueId distance = add(ramp_of({-1, 1}), {nearest});
  const ValueId worth =
      operate(add, operate(add, distance, Operation::multiply, distance), Operation::multiply, own);
  if (leading == 0) return worth;
  return operate(add, worth, Operation::add, table_of(tokens, 1, [&](int i, int) {
                   return i < leading ? 2 * (leading - i) : 0;
                 }));
}

/// K by N: 1 where the column's token has the row's rank. Ties, which 16-bit floats make common, go
/// to the earlier token.
ValueId best_of(Appender& add, ValueId worth, int count) {
  const int tokens = add.shape(worth).h;
  const ValueId signs = add(Function{Function::Kind::sign},
                            {operate(add, worth, Operation::subtract, add.turned(worth))});
  const ValueId beats =
      operate(add, signs, Operation::greater,
              table_of(tokens, tokens, [](int i, int j) { return i < j ? -0.5F : 0.5F; }));
  return operate(add, add(along(kRows, Reduce::Kind::sum), {beats}), Operation::equal,
                 table_of(count, 1, [](int k, int) { return k; }));
}

/// Each token joins the most similar one that is kept, which for a kept one is itself.
ValueId joins_of(Appender& add, ValueId kept, ValueId cosines, int leading) {
  ValueId likeness = add(MatrixProduct{}, {kept, cosines});
  const Shape shape = add.shape(likeness);
  if (leading > 0)
    likeness = operate(add, likeness, Operation::add, table_of(shape.h, shape.w, [&](int k, int j) {
                         return k >= leading ? 0 : k == j ? 4 : -4;
                       }));
  const ValueId joins =
      operate(add, likeness, Operation::equal, add(along(kRows, Reduce::Kind::max), {likeness}));
  // A tie is shared out.
  return operate(add, joins, Operation::divide, add(along(kRows, Reduce::Kind::sum), {joins}));
}

}  // namespace

ValueId Appender::operator()(Operator op, std::vector<ValueId> inputs) {
  const std::string name =
      unused_name(graph_, stem_ + "/" + type_name(op) + "_" + std::to_string(graph_.nodes.size()));
  return graph_.append(name, std::move(op), std::move(inputs));
}

ValueId Appender::turned(ValueId value, int axis, int other) {
  Rearrange op;
  for (int own = 0; own < 3; ++own)
    op.axes[own] = merged(Factors{{own, extents_of(shape(value))[own]}});
  std::swap(op.axes[axis], op.axes[other]);
  return (*this)(op, {value});
}

ValueId Appender::first(ValueId value, int axis, int count) {
  Slice op;
  op.axes[axis] = {0, count};
  return (*this)(op, {value});
}

Merged merge_tokens(Appender& add, const AttentionBlock& block, const Merged* earlier, int leading,
                    int count) {
  constexpr Ramp kAboveZero{.low = 1e-3F};
  const ValueId tokens = as_matrix(add, block.sum);
  const ValueId lengths =
      add(ramp_of(kAboveZero), {add(along(kColumns, Reduce::Kind::l2), {tokens})});
  const ValueId directions = operate(add, tokens, Operation::divide, lengths);
  const ValueId cosines = add(MatrixProduct{}, {directions, add.turned(directions)});
  const ValueId worth =
      worth_of(add, importance_of(add, block, earlier, leading), cosines, leading);
  const ValueId joins = joins_of(add, best_of(add, worth, count), cosines, leading);
  const ValueId weights =
      earlier != nullptr ? operate(add, joins, Operation::multiply, earlier->sizes) : joins;
  const ValueId totals =
      add(ramp_of(kAboveZero), {add(along(kColumns, Reduce::Kind::sum), {weights})});
  const ValueId means =
      operate(add, add(MatrixProduct{}, {weights, tokens}), Operation::divide, totals);
  const ValueId sizes = add.turned(totals);
  return {as_list(add, means), joins, sizes, add(Function{Function::Kind::log}, {sizes})};
}

ValueId unmerge_tokens(Appender& add, ValueId list, const Merged& merged) {
  return as_list(add, add(MatrixProduct{}, {add.turned(merged.joins), as_matrix(add, list)}));
}

}  // namespace prune
