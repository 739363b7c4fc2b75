#include "prune/labels/renumbering.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "proto/text.h"
#include "prune/recipe/suggest.h"
#include "runtime/error.h"

namespace prune {
namespace {

class RenumberedLabels final : public Annotations {
 public:
  RenumberedLabels(std::shared_ptr<const Annotations> labels, std::vector<int> renumbering)
      : labels_(std::move(labels)), renumbering_(std::move(renumbering)) {}

  std::optional<std::vector<Object>> objects(int index) const override {
    std::optional<std::vector<Object>> found = labels_->objects(index);
    if (!found) return found;
    for (Object& object : *found) object.label = renumbering_[object.label];
    std::erase_if(*found, [](const Object& object) { return object.label == kNoLabel; });
    return found;
  }

  std::optional<Mask> mask(int index) const override {
    std::optional<Mask> found = labels_->mask(index);
    if (!found) return found;
    for (int& label : found->labels)
      label = label == Mask::kIgnored || renumbering_[label] == kNoLabel ? Mask::kIgnored
                                                                         : renumbering_[label];
    return found;
  }

 private:
  std::shared_ptr<const Annotations> labels_;
  std::vector<int> renumbering_;
};

class RenumberedImages final : public Dataset {
 public:
  RenumberedImages(std::shared_ptr<const Dataset> all, const std::vector<int>& renumbering,
                   bool may_drop)
      : all_(std::move(all)) {
    for (int index = 0; index < all_->size(); ++index) {
      const int label = all_->label(index);
      if (label >= std::ssize(renumbering))
        refuse("an image has the label {}, but the model had only {} classes", label,
               renumbering.size());
      if (label != kNoLabel && renumbering[label] == kNoLabel && may_drop) continue;
      indices_.push_back(index);
      labels_.push_back(label == kNoLabel ? kNoLabel : renumbering[label]);
    }
    if (indices_.empty())
      refuse("no image has the label of one of 'classes'. Labels count the original's classes");
  }

  int size() const override { return static_cast<int>(indices_.size()); }
  int label(int index) const override { return labels_[index]; }
  Image image(int index, const Admit& admit) const override {
    return all_->image(indices_[index], admit);
  }
  std::string name(int index) const override { return all_->name(indices_[index]); }
  bool holds_pictures() const override { return all_->holds_pictures(); }

 private:
  std::shared_ptr<const Dataset> all_;
  std::vector<int> indices_;
  std::vector<int> labels_;
};

int class_named(const std::string& wanted, int count, const std::vector<std::string>& names) {
  constexpr size_t kMostSuggested = 3;
  if (std::ranges::count(names, wanted) > 1)
    refuse("classes: several are named '{}', so give its number", wanted);
  if (contains(names, wanted))
    return static_cast<int>(std::ranges::find(names, wanted) - names.begin());
  int number = -1;
  const char* end = wanted.data() + wanted.size();
  if (!wanted.empty() && std::from_chars(wanted.data(), end, number).ptr == end) {
    if (number < 0 || number >= count)
      refuse("classes: it has the classes 0 to {}, and not {}", count - 1, wanted);
    return number;
  }
  if (names.empty())
    refuse("classes: its metadata has no names, so give '{}' by its number", wanted);
  std::vector<std::string> nearest = names;
  std::ranges::stable_sort(nearest, {}, [&](const std::string& name) {
    return edit_distance(lower_case(name), lower_case(wanted));
  });
  nearest.resize(std::min(nearest.size(), kMostSuggested));
  refuse("classes: it has no '{}'. The nearest are '{}'", wanted, fmt::join(nearest, "', '"));
}

}  // namespace

ClassCut ClassCut::of(const std::vector<std::string>& wanted, int count,
                      std::vector<std::string> names) {
  if (std::ssize(names) != count) names.clear();
  ClassCut cut{count, std::move(names), {}};
  for (const std::string& name : wanted) {
    const int own = class_named(name, count, cut.names);
    if (contains(cut.kept, own)) refuse("classes: '{}' is given twice", name);
    cut.kept.push_back(own);
  }
  return cut;
}

std::vector<int> ClassCut::renumbering() const {
  std::vector<int> numbers(count, kNoLabel);
  for (int label = 0; label < std::ssize(kept); ++label) numbers[kept[label]] = label;
  return numbers;
}

std::vector<int> renumbering_by_name(const std::vector<std::string>& of_labels,
                                     const std::vector<std::string>& of_model) {
  std::vector<int> numbers(of_model.empty() ? 0 : of_labels.size(), kNoLabel);
  for (int label = 0; label < std::ssize(of_model); ++label) {
    if (std::ranges::count(of_labels, of_model[label]) != 1) return {};
    numbers[std::ranges::find(of_labels, of_model[label]) - of_labels.begin()] = label;
  }
  return numbers;
}

std::shared_ptr<const Annotations> renumbered(std::shared_ptr<const Annotations> labels,
                                              std::vector<int> renumbering) {
  return std::make_shared<RenumberedLabels>(std::move(labels), std::move(renumbering));
}

std::shared_ptr<const Dataset> renumbered(std::shared_ptr<const Dataset> dataset,
                                          const std::vector<int>& renumbering, bool may_drop) {
  return std::make_shared<RenumberedImages>(std::move(dataset), renumbering, may_drop);
}

}  // namespace prune
