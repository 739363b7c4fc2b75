#include "proto/caffe/layer_texts.h"

#include <cctype>

namespace prune::caffe {

std::vector<std::string> layer_texts(std::string_view prototxt) {
  const auto in_word = [&](size_t i) {
    return i < prototxt.size() &&
           (std::isalnum(static_cast<unsigned char>(prototxt[i])) != 0 || prototxt[i] == '_');
  };
  std::vector<std::string> texts;
  std::string_view field;
  int depth = 0;
  for (size_t i = 0; i < prototxt.size(); ++i) {
    const char letter = prototxt[i];
    if (letter == '#') {
      while (i < prototxt.size() && prototxt[i] != '\n') ++i;
    } else if (letter == '"' || letter == '\'') {
      for (++i; i < prototxt.size() && prototxt[i] != letter; ++i) i += prototxt[i] == '\\' ? 1 : 0;
    } else if (depth == 0 && in_word(i)) {
      const size_t begin = i;
      while (in_word(i + 1)) ++i;
      field = prototxt.substr(begin, i + 1 - begin);
    } else if (letter == '{' || letter == '<' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == '>' || letter == ']') {
      if (--depth == 0 && field == "layer")
        texts.emplace_back(field.data(), prototxt.data() + i + 1);
    }
  }
  return texts;
}

}  // namespace prune::caffe
