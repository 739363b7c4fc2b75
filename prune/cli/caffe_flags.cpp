#include "prune/cli/caffe_flags.h"

#include "runtime/error.h"
#include "runtime/graph/graph.h"

namespace prune {

bool translate_caffe_flags(std::vector<std::string>& arguments) {
  const std::vector<std::string> same{"-model", "-weights", "-iterations", "-solver", "-snapshot"};
  bool found = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    const std::string flag = arguments[i].substr(0, equals);
    if (contains(same, flag)) {
      arguments[i].insert(0, "-");
      found = true;
    } else if (flag == "-gpu" || flag == "--gpu") {
      if (equals == std::string::npos && i + 1 == arguments.size())
        refuse("-gpu needs a device number");
      const std::string number =
          equals == std::string::npos ? arguments[i + 1] : arguments[i].substr(equals + 1);
      if (equals == std::string::npos) arguments.erase(arguments.begin() + static_cast<int>(i) + 1);
      arguments[i] = "--device=cuda:" + number;
      found = true;
    }
  }
  return found;
}

}  // namespace prune
