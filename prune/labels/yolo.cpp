#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "proto/text.h"
#include "prune/labels/boxes.h"
#include "runtime/error.h"

namespace prune {
namespace {

std::vector<float> numbers_in(std::string line) {
  std::ranges::replace(line, ',', ' ');
  std::istringstream words(line.substr(0, line.find('#')));
  std::vector<float> numbers;
  for (std::string word; words >> word;) {
    const auto [end, error] =
        std::from_chars(word.data(), word.data() + word.size(), numbers.emplace_back());
    if (error != std::errc() || end != word.data() + word.size() || !std::isfinite(numbers.back()))
      refuse("'{:.40}' is not a number", word);
  }
  return numbers;
}

Object object_of(std::vector<float> numbers, const ObjectFormat& format) {
  // The corners of an oriented box may lie well outside.
  const float overhang = format.is_oriented ? 1 : 0.05F;
  const auto [classes, keypoints, is_oriented] = format;
  // A keypoint is its place, and perhaps whether it is visible.
  if (const int64_t more = std::ssize(numbers) - 5;
      more == 2 * int64_t{keypoints} || more == 3 * int64_t{keypoints})
    numbers.resize(5);
  if (numbers.size() < 5 || numbers.size() % 2 == 0)
    refuse(
        "expected a class and then a box's centre and size, or a polygon's points, and found {} "
        "numbers",
        numbers.size());
  if (numbers[0] != std::floor(numbers[0]) || numbers[0] < 0 ||
      numbers[0] >= static_cast<float>(classes))
    refuse("the class is {:g}, and the model's are from 0 to {}", numbers[0], classes - 1);
  for (const float number : std::span(numbers).subspan(1)) {
    if (number < -overhang || number > 1 + overhang)
      refuse("{:g} is not a fraction of the image's width or height", number);
  }
  Object object{Box::around(numbers[1], numbers[2], numbers[3], numbers[4]),
                static_cast<int>(numbers[0])};
  if (numbers.size() > 5) {
    for (size_t i = 1; i < numbers.size(); i += 2)
      object.corners.push_back({numbers[i], numbers[i + 1]});
    object.box = box_around(object.corners);
    if (!is_oriented || object.corners.size() != 4) object.corners.clear();
  }
  if (object.box.width() < 0 || object.box.height() < 0) refuse("the box's size is negative");
  return object;
}

}  // namespace

std::vector<Object> read_yolo_labels(const Path& file, const ObjectFormat& format) {
  std::istringstream lines(read_text(file, 16));
  std::vector<Object> objects;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    naming(fmt::format("{}:{}", file.string(), ++number), [&] {
      if (const std::vector<float> numbers = numbers_in(line); !numbers.empty())
        objects.push_back(object_of(numbers, format));
    });
  }
  return objects;
}

}  // namespace prune
