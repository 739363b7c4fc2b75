#include "proto/onnx/conversion.h"

#include <algorithm>

namespace prune::onnx {
namespace {

/// The factors of `form`, cut wherever one of `other` begins. None if a cut does not divide.
std::optional<Factors> cut_like(const Factors& factors, const Factors& other) {
  Factors pieces;
  for (Factor factor : factors) {
    std::set<int64_t, std::greater<>> cuts;
    for (const Factor& theirs : other) {
      if (theirs.axis == factor.axis && factor.axis < kImages && theirs.stride > factor.stride &&
          theirs.stride < factor.stride * factor.extent)
        cuts.insert(theirs.stride);
    }
    for (const int64_t cut : cuts) {
      if (cut % factor.stride != 0 || factor.stride * factor.extent % cut != 0) return std::nullopt;
      pieces.push_back({factor.axis, factor.stride * factor.extent / cut, cut});
      factor.extent = cut / factor.stride;
    }
    pieces.push_back(factor);
  }
  return pieces;
}

Form with_an_axis_each(const Factors& factors) {
  Form form;
  for (const Factor& factor : factors) form.axes.push_back({factor});
  return form;
}

/// The two orders of the same factors, with an axis for each run that they have in common.
std::pair<Form, Form> in_common_runs(const Factors& own, const Factors& wanted) {
  std::pair<Form, Form> forms;
  std::map<ptrdiff_t, Factors> runs;  // By where they begin in `own`.
  for (auto next = wanted.begin(); next != wanted.end();) {
    const auto first = std::ranges::find(own, *next);
    const auto [end, after] = std::mismatch(first, own.end(), next, wanted.end());
    forms.second.axes.push_back(runs[first - own.begin()] = merged({first, end}));
    next = after;
  }
  for (const auto& run : runs) forms.first.axes.push_back(run.second);
  return forms;
}

class Converter {
 public:
  Converter(Named from, Assembly& assembly)
      : first_(from), now_(std::move(from)), assembly_(assembly) {}

  const std::string& name() const { return now_.name; }

  void cast(int type) {
    if (std::exchange(now_.type, type) != type) set_integer(step("Cast"), "to", type);
  }

  void arrange(const Form& form) {
    if (now_.form == form) return;
    if (form.axis_along(kRepeats) >= 0) return expand(form);
    if (std::ranges::is_permutation(now_.form.axes, form.axes)) return transpose(form);
    const std::optional<Factors> own = cut_like(now_.form.flat(), form.flat());
    const std::optional<Factors> wanted = cut_like(form.flat(), now_.form.flat());
    if (!own || !wanted) {
      Factors in_order = form.flat();
      std::ranges::sort(in_order, {}, [](const Factor& f) { return std::pair{f.axis, -f.stride}; });
      arrange(with_an_axis_each(merged(in_order)));
      return arrange(form);
    }
    if (*own != *wanted) {
      const auto [before, after] = in_common_runs(*own, *wanted);
      reshape(before);
      transpose(after);
    }
    reshape(form);
  }

 private:
  NodeProto& step(const char* type, const std::optional<Dims>& list = {}) {
    NodeProto node = make_node(type, {now_.name}, assembly_.fresh_name(now_.name + "/" + type));
    if (list) node.add_input(assembly_.integers(now_.name + ".shape", *list));
    now_.name = node.output(0);
    assembly_.offer(std::move(node));
    return *assembly_.helper_of(now_.name);
  }

  void transpose(const Form& form) {
    Dims order;
    for (const Factors& axis : form.axes) {
      int64_t own = 0;
      while (now_.form.axes[own] != axis || contains(order, own)) ++own;
      order.push_back(own);
    }
    set_integers(step("Transpose"), "perm", order);
    now_.form = form;
  }

  /// Where the batch and the size are open, they stay so.
  void reshape(const Form& form) {
    if (now_.form == form) return;
    Dims list = form.dims();
    std::vector<int> open;
    for (int axis = 0; axis < std::ssize(list); ++axis) {
      if (axis < std::ssize(now_.form.axes) && now_.form.axes[axis] == form.axes[axis]) {
        list[axis] = 0;
      } else if (list[axis] % kAnyBatch == 0) {
        open.insert(open.begin(), axis);
      } else if (assembly_.has_open_size() &&
                 (form.moves(axis, kRows) || form.moves(axis, kColumns))) {
        open.push_back(axis);
      }
    }
    if (!open.empty()) list[open.front()] = -1;
    if (form.rank() == 2 && list[0] == 0) {
      step("Flatten");
    } else {
      std::string shape = open.size() > 1 ? computed_shape(form, list, open)
                                          : assembly_.integers(now_.name + ".shape", list);
      step("Reshape").add_input(std::move(shape));
    }
    now_.form = form;
  }

  /// `list`, with the entries that are `open` scaled as the first tensor's rows and columns are.
  std::string computed_shape(const Form& form, const Dims& list, const std::vector<int>& open) {
    const auto add = [&](const char* type, const std::vector<std::string>& inputs) {
      std::string output = assembly_.fresh_name(now_.name + ".shape");
      assembly_.offer(make_node(type, inputs, output));
      return output;
    };
    const auto listed = [&](const Dims& values) {
      return assembly_.integers(now_.name + ".list", values);
    };
    std::string shape = listed(list);
    for (int own = 0; own < std::ssize(first_.form.axes); ++own) {
      const Factors& factors = first_.form.axes[own];
      const auto sized = std::ranges::find_if(
          factors, [](const Factor& f) { return f.axis == kRows || f.axis == kColumns; });
      if (sized == factors.end() || first_.form.moves(own, kImages)) continue;
      const int axis = form.axis_along(sized->axis);
      if (!contains(open, axis) || axis == open.front()) continue;
      // That entry is multiplied by the real extent over the planned one, and the others by 1.
      Dims mask(list.size());
      Dims others(list.size(), extent_of(factors));
      mask[axis] = 1;
      others[axis] = 0;
      const std::string extent = add("Gather", {add("Shape", {first_.name}), listed({own})});
      const std::string factor = add("Add", {add("Mul", {extent, listed(mask)}), listed(others)});
      shape = add("Div", {add("Mul", {shape, factor}), listed({extent_of(factors)})});
    }
    return shape;
  }

  void expand(const Form& form) {
    const Form whole = with_an_axis_each(form.flat());
    Form once = whole;
    Dims repeats(whole.rank(), 1);
    for (size_t axis = 0; axis < whole.rank(); ++axis) {
      if (whole.moves(axis, kRepeats))
        repeats[axis] = extent_of(std::exchange(once.axes[axis], {}));
    }
    arrange(once);
    step("Tile", repeats);
    now_.form = whole;
    reshape(form);
  }

  Named first_;
  Named now_;
  Assembly& assembly_;
};

}  // namespace

std::string converted(Named from, const Form& form, int type, Assembly& assembly) {
  Converter converter(std::move(from), assembly);
  converter.cast(type);
  converter.arrange(form);
  return converter.name();
}

void correct_shape(const std::string& name, const Dims& dims, Assembly& assembly) {
  const NodeProto* helper = assembly.helper_of(name);
  if (helper == nullptr || find_attribute(*helper, kShapeRecipeAttribute) == nullptr) return;
  NodeProto node = *helper;
  Dims list = integers_of(node, kShapeRecipeAttribute);
  if (node.op_type() == "Reshape" &&
      std::ranges::count(list, kAsComputed) + std::ranges::count(list, -1) == 1)
    std::ranges::replace(list, kAsComputed, -1);
  Dims computed(list.size());
  for (size_t i = 0; i < list.size(); ++i) {
    computed[i] = list[i] == kAsComputed ? 1 : 0;
    if (list[i] == kAsComputed) list[i] = 0;
    if (list[i] == kAsNewExtent) list[i] = dims[i + dims.size() - list.size()];
  }
  std::string shape = assembly.integers(name + ".shape", list);
  if (contains(computed, 1)) {
    const std::string open = assembly.fresh_name(name + ".open");
    assembly.offer(
        make_node("Mul", {node.input(1), assembly.integers(name + ".mask", computed)}, open));
    const std::string sum = assembly.fresh_name(name + ".shape");
    assembly.offer(make_node("Add", {open, std::exchange(shape, sum)}, sum));
  }
  node.set_input(1, shape);
  assembly.offer(std::move(node));
}

}  // namespace prune::onnx
