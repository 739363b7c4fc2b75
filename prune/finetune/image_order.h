#pragma once

#include <mutex>
#include <vector>

#include "runtime/images.h"
#include "runtime/random.h"

namespace prune {

/// An endless sequence of images: a list over and over, shuffled anew for each pass if asked.
class ImageOrder {
 public:
  ImageOrder(std::vector<int> images, bool shuffle, Random random)
      : images_(std::move(images)), shuffle_(shuffle), random_(random) {}

  int at(int64_t place) const {
    const int count = static_cast<int>(images_.size());
    if (!shuffle_) return images_[place % count];
    const std::scoped_lock lock(mutex_);
    if (pass_ != place / count) {
      pass_ = place / count;
      permutation_ = random_.fork(pass_).choose(count, count);
    }
    return images_[permutation_[place % count]];
  }

 private:
  std::vector<int> images_;
  bool shuffle_;
  Random random_;
  mutable std::mutex mutex_;
  mutable int64_t pass_ = -1;
  mutable std::vector<int> permutation_;
};

}  // namespace prune
