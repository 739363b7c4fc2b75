#include "prune/labels/masks.h"

#include <algorithm>

#include "proto/data/decoding_gate.h"
#include "runtime/error.h"
#include "runtime/sequences.h"

namespace prune {
namespace {

Mask mask_in(const Image& image, int classes) {
  constexpr float kWhiteOf16Bits = 65535;
  const int64_t area = image.shape.area();
  Mask mask{image.shape.h, image.shape.w, std::vector<int>(area)};
  for (int64_t i = 0; i < area; ++i) {
    const float pixel = image.pixels[i];
    if (image.shape.c == 3 &&
        (pixel != image.pixels[area + i] || pixel != image.pixels[2 * area + i]))
      refuse(
          "it is in colour, and a mask must hold class numbers, as grey or as a palette's indices");
    const int label = mask.labels[i] =
        pixel == kWhiteOf16Bits ? Mask::kIgnored : static_cast<int>(pixel);
    if (label >= classes && label != Mask::kIgnored)
      refuse("it has the class {}, but the model has only {}", label, classes);
  }
  return mask;
}

class MaskLabels final : public Annotations {
 public:
  MaskLabels(std::vector<Path> files, int classes, int64_t memory)
      : files_(std::move(files)), classes_(classes), gate_(memory), white_is_object_(classes == 2) {
    for (const Path& file : files_) {
      if (!file.empty() && contains(read(file).labels, 1)) white_is_object_ = false;
    }
  }

  std::optional<Mask> mask(int index) const override {
    if (files_[index].empty()) return std::nullopt;
    Mask mask = read(files_[index]);
    if (white_is_object_) std::ranges::replace(mask.labels, Mask::kIgnored, 1);
    return mask;
  }

 private:
  Mask read(const Path& path) const {
    const MappedFile file(path);
    Mask mask;
    gate_.pass([&] { return path.string(); },
               [&](const Admit& admit) {
                 mask = naming(path.string(), [&] {
                   return mask_in(decode_label_png(file.bytes(), admit), classes_);
                 });
               });
    return mask;
  }

  std::vector<Path> files_;
  int classes_;
  mutable DecodingGate gate_;
  bool white_is_object_;  ///< Masks of one thing are often black and white, and then none has a 1.
};

}  // namespace

std::shared_ptr<const Annotations> mask_labels(const LabelSearch& search, int classes) {
  if (search.labels.empty()) return nullptr;
  return std::make_shared<MaskLabels>(label_files(search, ".png"), classes, search.memory);
}

}  // namespace prune
