#include "proto/data/dataset.h"

#include "proto/data/arrays.h"
#include "proto/data/image_files.h"
#include "proto/data/image_list.h"
#include "proto/data/lmdb.h"
#include "proto/data/pictures.h"
#include "runtime/error.h"

namespace prune {
namespace {

std::unique_ptr<Dataset> open_by_kind(const Path& path, const Path& list_root) {
  if (is_directory(path)) {
    if (exists(path / "data.mdb")) return open_lmdb(path / "data.mdb");
    if (exists(path / "CURRENT") && exists(path / "LOCK")) {
      refuse("{}: this is a LevelDB; make an LMDB with Caffe's 'convert_imageset -backend lmdb'",
             path.string());
    }
    return open_image_folder(path);
  }
  if (path.extension() == ".mdb") return open_lmdb(path);
  if (MappedFile(path).bytes().starts_with("PK\3\4"))
    refuse(
        "{}: this is a zip archive; unpack it, or save an .npz's array as .npy, or a spreadsheet "
        "as CSV",
        path.string());
  if (is_image_file(path)) return open_image_files({{path.string(), kNoLabel}});
  if (is_array_file(path)) return open_image_array(path);
  return open_image_files(read_image_list(path, list_root));
}

template <class Action>
auto naming_image(const Dataset& dataset, int index, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    const std::string name = dataset.name(index);
    if (error.is_at(name)) throw;
    throw InputError(error.what(), name);
  }
}

}  // namespace

std::unique_ptr<Dataset> open_dataset(const Path& path, const Path& list_root) {
  try {
    auto dataset = open_by_kind(path, list_root);
    if (dataset->size() == 0) refuse("{}: there are no images in it", path.string());
    return dataset;
  } catch (const std::filesystem::filesystem_error& error) {
    refuse("{}: cannot be read: {}", (error.path1().empty() ? path : error.path1()).string(),
           error.code().message());
  }
}

int PreprocessedImages::label(int index) const {
  return naming_image(*dataset_, index, [&] { return dataset_->label(index); });
}

void PreprocessedImages::with_image(int index, const std::function<void(Image)>& use) const {
  gate_.pass([&] { return dataset_->name(index); },
             [&](const Admit& admit) {
               naming_image(*dataset_, index, [&] {
                 Image image = dataset_->image(index, admit);
                 {
                   const std::scoped_lock lock(noting_);
                   stored_shapes_[index] = image.shape;
                 }
                 use(std::move(image));
               });
             });
}

void PreprocessedImages::load_varied(int index, const Variation& variation,
                                     std::span<float> values) const {
  with_image(index, [&](Image image) { preprocessor_.apply(std::move(image), values, variation); });
}

Box PreprocessedImages::frame(int index) const {
  std::unique_lock lock(noting_);
  if (!stored_shapes_.contains(index)) {
    lock.unlock();
    with_image(index, [](const Image&) {});
    lock.lock();
  }
  return preprocessor_.frame(stored_shapes_.at(index));
}

std::unique_ptr<ImageSource> PreprocessedImages::letterboxed_at(const Shape& shape) const {
  const std::optional<Preprocessor> other = preprocessor_.letterboxed_at(shape);
  return other ? std::make_unique<PreprocessedImages>(dataset_, *other, memory_) : nullptr;
}

Tensor PreprocessedImages::picture(int index, int longest) const {
  Tensor result;
  with_image(index, [&](const Image& image) { result = thumbnail(image, longest); });
  return result;
}

void with_first_images(const Dataset& dataset, int count, int64_t memory,
                       const std::function<void(const Image&)>& use) {
  constexpr int kMostTried = 100;
  std::exception_ptr first_error;
  int used = 0;
  for (int index = 0; index < std::min(dataset.size(), kMostTried) && used < count; ++index) {
    try {
      DecodingGate(memory).pass(
          [&] { return dataset.name(index); },
          [&](const Admit& admit) {
            use(naming_image(dataset, index, [&] { return dataset.image(index, admit); }));
          });
      ++used;
    } catch (const InputError&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (used == 0) std::rethrow_exception(first_error);
}

}  // namespace prune
