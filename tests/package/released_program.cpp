// Written against the first release. It must go on compiling and running as it is.

#include <prune/prune.h>

#include <iostream>

int main() {
  prune::CompressOptions options;
  options.recipe = "prune2x.yaml";
  options.set = {"calibration.images=50", "calibration.positions=8"};
  options.out = "smaller";
  options.log = &std::cerr;
  try {
    std::cout << prune::compress(options).text;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
