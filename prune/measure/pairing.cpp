#include "prune/measure/pairing.h"

#include <algorithm>
#include <cctype>

namespace prune {
namespace {

constexpr int kMostParts = 4;

bool is_named_after(const std::string& name, const std::string& stem) {
  return name.starts_with(stem) &&
         (name.size() == stem.size() ||
          std::isalnum(static_cast<unsigned char>(name[stem.size()])) == 0);
}

class Pairing {
 public:
  Pairing(const std::vector<LayerTiming>& original, const std::vector<LayerTiming>& compressed)
      : original_(original),
        compressed_(compressed),
        taken_(original.size()),
        owner_(compressed.size(), -1) {}

  std::vector<Pair> run() && {
    pair_by_name();
    pair_by_position();
    std::vector<Pair> pairs;
    for (int index = 0; index < std::ssize(compressed_); ++index) {
      if (compressed_[index].is_fused()) continue;
      const auto same = std::find_if(pairs.begin(), pairs.end(), [&](const Pair& pair) {
        return pair.original == owner_[index];
      });
      (owner_[index] < 0 || same == pairs.end() ? pairs.emplace_back(Pair{owner_[index]}) : *same)
          .parts.push_back(index);
    }
    for (int index = 0; index < std::ssize(original_); ++index) {
      if (!taken_[index] && !original_[index].is_fused()) pairs.push_back({index});
    }
    return pairs;
  }

 private:
  /// Whether these layers, each feeding the next, do the original's job over the same field.
  bool replaces(std::span<const int> parts, int index) const {
    const LayerTiming& whole = original_[index];
    int height = 1;
    int width = 1;
    for (size_t k = 0; k < parts.size(); ++k) {
      const LayerTiming& part = compressed_[parts[k]];
      if (part.type != whole.type || (k > 0 && (part.after != parts[k - 1] || part.macs == 0)))
        return false;
      height += part.window.y.size - 1;
      width += part.window.x.size - 1;
    }
    return height == whole.window.y.size && width == whole.window.x.size;
  }

  /// Namesakes need not, since they may work at another resolution.
  bool give_same_size(int part, int index) const {
    const Shape& output = compressed_[part].output;
    return output.h == original_[index].output.h && output.w == original_[index].output.w;
  }

  void take(std::span<const int> parts, int index) {
    taken_[index] = true;
    for (const int part : parts) owner_[part] = index;
  }

  void pair_by_name() {
    std::vector<std::vector<int>> namesakes(original_.size());
    for (int part = 0; part < std::ssize(compressed_); ++part) {
      int best = -1;
      for (int index = 0; index < std::ssize(original_); ++index) {
        const LayerTiming& layer = original_[index];
        if (layer.is_fused() || layer.type != compressed_[part].type ||
            !is_named_after(compressed_[part].name, layer.name))
          continue;
        if (best < 0 || layer.name.size() > original_[best].name.size()) best = index;
      }
      if (best >= 0 && !compressed_[part].is_fused()) namesakes[best].push_back(part);
    }
    for (int index = 0; index < std::ssize(original_); ++index) {
      if (!namesakes[index].empty() && replaces(namesakes[index], index))
        take(namesakes[index], index);
    }
  }

  /// Aligns the two sequences of layers that are left, so as to pair the most.
  void pair_by_position() {
    std::vector<int> left;
    std::vector<int> right;
    for (int index = 0; index < std::ssize(original_); ++index) {
      if (!taken_[index] && !original_[index].is_fused()) left.push_back(index);
    }
    for (int part = 0; part < std::ssize(compressed_); ++part) {
      if (owner_[part] < 0 && !compressed_[part].is_fused()) right.push_back(part);
    }
    struct Move {
      int paired = 0;
      int originals = 0;
      int parts = 0;
    };
    const int rows = static_cast<int>(left.size());
    const int columns = static_cast<int>(right.size());
    std::vector best(rows + 1, std::vector<Move>(columns + 1));
    for (int i = rows - 1; i >= 0; --i) {
      for (int j = columns - 1; j >= 0; --j) {
        Move& move = best[i][j] = best[i + 1][j].paired > best[i][j + 1].paired
                                      ? Move{best[i + 1][j].paired, 1, 0}
                                      : Move{best[i][j + 1].paired, 0, 1};
        for (int count = 1; count <= std::min(kMostParts, columns - j); ++count) {
          const int paired = kMostParts + count + best[i + 1][j + count].paired;
          if (paired >= move.paired && give_same_size(right[j + count - 1], left[i]) &&
              replaces(std::span(right).subspan(j, count), left[i]))
            move = {paired, 1, count};
        }
      }
    }
    for (int i = 0, j = 0; i < rows && j < columns;) {
      const Move& move = best[i][j];
      if (move.originals > 0 && move.parts > 0)
        take(std::span(right).subspan(j, move.parts), left[i]);
      i += move.originals;
      j += move.parts;
    }
  }

  const std::vector<LayerTiming>& original_;
  const std::vector<LayerTiming>& compressed_;
  std::vector<bool> taken_;  ///< By original layer.
  std::vector<int> owner_;   ///< By compressed layer.
};

}  // namespace

std::vector<Pair> pair_layers(const std::vector<LayerTiming>& original,
                              const std::vector<LayerTiming>& compressed) {
  return Pairing(original, compressed).run();
}

}  // namespace prune
