// Usage: example MODEL.onnx PIXELS SMALLER.onnx
#include <prune/compress.h>

#include <algorithm>
#include <fstream>
#include <iostream>

std::string bytes_of(const char* file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto model = prune::Model::from_onnx(bytes_of(argv[1]));
  const std::string pixels = bytes_of(argv[2]);
  const prune::Shape shape = model.input_shape();
  const auto load = [&](int index, float* values) {
    const auto image = pixels.begin() + index * shape.size();
    std::transform(image, image + shape.size(), values, [](uint8_t byte) { return byte / 256.0F; });
  };
  const int count = static_cast<int>(pixels.size() / shape.size());
  const auto recipe = prune::Recipe::load("prune2x.yaml", {"timing=false"});
  const auto outcome =
      prune::compress(model, prune::Images::from_callback(count, shape, load), recipe);
  std::cout << "KL divergence from the original: " << outcome.quality.kl.value_or(0) << '\n';
  outcome.model.save(argv[3]);
}
